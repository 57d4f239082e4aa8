//go:build ci

package console_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/skein/skein"
	"github.com/skein/skein/client"
	"github.com/skein/skein/host"
	"github.com/skein/skein/protocol"
)

// shopReplies are a stand-in's, by thread. They give the pages something of each kind to show.
func shopReplies() map[string][]skein.ModelReply {
	call := func(text, name, arguments string) skein.ModelReply {
		return skein.ModelReply{Text: text, Calls: []host.Call{{Name: name, Arguments: arguments}}}
	}
	return map[string][]skein.ModelReply{
		"order-1042": {
			call("I will start with the order and its payments.", "find_order", `{"order":1042}`),
			call("There are two charges of $84.00, a second apart. The gateway will say whether both settled.", "check_gateway", `{"order":0}`),
			call("That timed out, so I will ask for this order alone.", "check_gateway", `{"order":1042}`),
			call("Both settled. I will refund the second.", "refund", `{"order":1042}`),
			{Text: "Order 1042 was **charged twice**, and the second charge has been refunded.\n\n" +
				"| charge | amount | now |\n|---|--:|---|\n| `ch_81` | $84.00 | settled |\n| `ch_82` | $84.00 | refunded |"},
		},
		"prices": {
			call("I will have the supplier's list checked first.", "spawn_thread", `{"goal":"Check the supplier's price for kettles"}`),
			call("The list is out of date.", "write_file", `{"path":"prices.csv","content":"item,price\nkettle,34.00\nteapot,19.50\n"}`),
		},
	}
}

func startShop(t *testing.T) *site {
	config := newConfig(t)
	if err := os.WriteFile(filepath.Join(config.Workspace, "prices.csv"), []byte("item,price\nkettle,29.00\nteapot,19.50\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	config.Agents = map[string]skein.Agent{"support": {Description: "Answers customers about their orders.", Instructions: "Be brief.", Actions: []string{"find_order"}}}
	config.Schedules = []skein.ScheduleConfig{{Name: "digest", Cron: "0 8 29 2 *", Zone: "Europe/Berlin", Goal: "Sum up yesterday's tickets", Agent: "support"}}
	config.Model.Func = func(ctx context.Context, r skein.ModelRequest) (skein.ModelReply, error) {
		replies, turn := shopReplies()[r.Thread], (len(r.Messages)-1)/2
		switch {
		case r.Thread == "no-key":
			return model(ctx, r)
		case replies == nil:
			return skein.ModelReply{Text: "It left the warehouse on Tuesday.", Usage: protocol.Usage{InputTokens: 900, OutputTokens: 40, USD: 0.0015}}, nil
		}
		reply := replies[min(turn, len(replies)-1)]
		time.Sleep(time.Duration(len(reply.Text)) * 5 * time.Millisecond) // for the timeline to draw
		reply.Usage = protocol.Usage{InputTokens: 1400 + 650*turn, OutputTokens: len(reply.Text), USD: 0.002 + 0.0011*float64(turn)}
		return reply, nil
	}
	type order struct {
		Order int `json:"order"`
	}
	action := func(name string, effect host.Effect, output string) skein.Action {
		return skein.NewAction(name, "An action of the shop.", effect, func(_ context.Context, _ skein.Invocation, in order) (string, error) {
			if time.Sleep(200 * time.Millisecond); in.Order == 0 {
				return "", errors.New("the gateway did not answer in time")
			}
			return output, nil
		})
	}
	return start(t, config, action("find_order", host.EffectRead, `{"total":84.00,"charges":["ch_81","ch_82"]}`),
		action("check_gateway", host.EffectRead, "ch_81 settled\nch_82 settled"), action("refund", host.EffectWrite, "ch_82 refunded"))
}

func (s *site) fillShop() {
	ask := func(times int) {
		for i := range times {
			if thread := s.run("", fmt.Sprint("Where is order ", 1000+7*i, "?")); thread.Status == client.StatusCompleted {
				must(s.Score(s.Context(), client.Score{ID: thread.ID, Value: new(1 - 0.25*float64(i))}))
			}
		}
	}
	files := must(s.Source(s.Context(), must(s.Versions(s.Context())).Versions[0]))
	patch := func(note string) {
		for name, source := range files {
			files[name] = strings.Replace(source, "\nfunc Run(", "\n// "+note+"\nfunc Run(", 1)
		}
		must(s.Deploy(s.Context(), client.Deploy{Files: files, Note: note, Force: true}))
	}
	patch("Shorten old results sooner.")
	ask(2)
	s.deploy("Answer without the model.", `return host.Failed("there is nothing to go on")`)
	ask(3)
	for !must(s.Versions(s.Context())).Versions[2].RolledBack {
		time.Sleep(20 * time.Millisecond)
	}
	patch("Warn of a repeated call.")
	ask(2)
	s.run("no-key", "fail")
	refund := must(s.Run(s.Context(), client.Goal{
		ID: "order-1042", Text: "Order 1042 seems to have been charged twice. Find out, and put it right.", Labels: map[string]string{"customer": "c42"},
	}))
	time.Sleep(250 * time.Millisecond) // for the timeline to draw
	must(s.Approve(s.Context(), refund.Approvals[0].ID, "approver"))
	must(s.Wait(s.Context(), refund.ID))
	s.run("prices", "Bring the price list up to date")
}
