// Package bench measures skein as users get it: a stock node with fsync on, the
// interpreted default loop in its worker, and clients on loopback NATS. Only the
// model and the tool are stand-ins, and they return at once, so the figures are the engine's.
package bench

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/skein/skein"
	"github.com/skein/skein/client"
	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/tuning"
	"github.com/skein/skein/natsconf"
)

// Workload is a run of Turns model replies that each call one tool, and a last reply.
type Workload struct {
	Turns       int
	ReplyBytes  int
	ResultBytes int
	// ToolName is "step" by default.
	ToolName string
	// Steps counts the model's and the tool's calls.
	Steps atomic.Int64
}

// Agent10 returns the workload that skein is compared with other runtimes on.
func Agent10() *Workload { return &Workload{Turns: 10, ReplyBytes: 400, ResultBytes: 200} }

// text is random, so that compression cannot make it vanish.
func text(n int) string {
	const alphabet = "etaoin shrdlu cmfwyp vbgkqj  xz "
	b := make([]byte, n)
	var bits uint64
	for i := range b {
		if i%12 == 0 {
			bits = rand.Uint64()
		}
		b[i], bits = alphabet[bits%32], bits/32
	}
	return string(b)
}

// Model calls the tool until the request holds Turns results. Its last reply
// starts with "done:" and the bytes of text that the run produced, as it found them in the request.
func (w *Workload) Model(_ context.Context, request skein.ModelRequest) (skein.ModelReply, error) {
	w.Steps.Add(1)
	turn := 0
	if last := request.Messages[len(request.Messages)-1]; last.Role == host.RoleTool {
		turn, _ = strconv.Atoi(strings.TrimPrefix(last.CallID, "call_"))
	}
	if turn < w.Turns {
		next := strconv.Itoa(turn + 1)
		return skein.ModelReply{Text: text(w.ReplyBytes), Calls: []host.Call{{ID: "call_" + next, Name: cmp.Or(w.ToolName, "step"), Arguments: `{"n":` + next + `}`}}}, nil
	}
	produced := w.ReplyBytes
	for _, m := range request.Messages {
		switch m.Role {
		case host.RoleAssistant:
			produced += len(m.Text)
		case host.RoleTool: // between the lines that mark it as data
			produced += strings.LastIndexByte(m.Text, '\n') - strings.IndexByte(m.Text, '\n') - 1
		default:
		}
	}
	answer := fmt.Sprintf("done:%d ", produced)
	return skein.ModelReply{Text: answer + text(w.ReplyBytes-len(answer))}, nil
}

// StepArguments are the tool's.
type StepArguments struct {
	N int `json:"n"`
}

// Tool returns the action that Model calls.
func (w *Workload) Tool() skein.Action {
	return skein.NewAction(cmp.Or(w.ToolName, "step"), "Take one step.", host.EffectRead, func(context.Context, skein.Invocation, StepArguments) (string, error) {
		w.Steps.Add(1)
		return text(w.ResultBytes), nil
	})
}

// Config returns the default configuration, with free ports and Model as the model.
func (w *Workload) Config(data string) skein.Config {
	return skein.Config{Data: data, Listen: "127.0.0.1:0", Console: new("127.0.0.1:0"), Model: skein.ModelConfig{Func: w.Model}}
}

// Rig is a node and a client of it.
type Rig struct {
	Node   *skein.Node
	Client *client.Client
}

// Start starts a node, and connects to it over loopback with a client's credentials.
func Start(ctx context.Context, config skein.Config, actions ...skein.Action) (Rig, error) {
	tuning.Apply() // as `skein node` does
	node, err := skein.Start(ctx, config, skein.WithActions(actions...))
	if err != nil {
		return Rig{}, err
	}
	c, err := client.Connect(natsconf.ContextPath(config.Data, natsconf.Client))
	if err != nil {
		return Rig{}, errors.Join(err, node.Stop(ctx))
	}
	return Rig{Node: node, Client: c}, nil
}

// Run does one run, and returns the first word of its answer.
func (r Rig) Run(ctx context.Context, id string) (string, error) {
	thread, err := r.Client.Run(ctx, client.Goal{ID: id, Text: "question"})
	if err == nil && thread.Status != host.StatusCompleted {
		err = fmt.Errorf("thread %s is %s: %s", thread.ID, thread.Status, thread.Detail)
	}
	word, _, _ := strings.Cut(thread.Answer, " ")
	return word, err
}

// Stop ends the client and the node.
func (r Rig) Stop(ctx context.Context) error {
	r.Client.Close()
	return r.Node.Stop(ctx)
}
