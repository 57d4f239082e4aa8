package e2e

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/skein/skein/client"
	"github.com/skein/skein/e2e/rig"
	"github.com/skein/skein/events"
	"github.com/skein/skein/internal/testsupport/standin"
)

var seeds = flag.Int("seeds", 3, "how many random threads TestEveryRequestIsValid runs for each provider")

// The stand-in fails the test if it has to reject a request, and each thread must still be able to complete.
func TestEveryRequestIsValid(t *testing.T) {
	eachAPI(t, func(t *testing.T, api standin.API) {
		s := newSite(t, api, "context_tokens = 4000\n[agents.default]\nactions = ['lab__*']")
		s.up()
		met := map[string]bool{}
		for seed := range *seeds {
			s.ctx = rig.Patient(t)
			m := mischief{thread: s.begin(fmt.Sprint("seed", seed)), Rand: rand.New(rand.NewPCG(uint64(seed), uint64(len(api)))), met: met}
			s.threads.Store(summaries, m.thread)
			for range 80 {
				m.step()
			}
			m.calm()
			if t.Failed() {
				t.Fatalf("seed %d:\n%s", seed, s.Skein("show", m.id))
			}
		}
		equal(t, "what the threads met", fmt.Sprint(slices.Sorted(maps.Keys(met))), "[approval crash denial steering stop summary suspension]")
		s.replays()
	})
}

// mischief plays one thread's model and people at random. It acts only while the thread can do nothing, so a seed repeats.
type mischief struct {
	*thread
	*rand.Rand
	met   map[string]bool
	calls int
}

// next waits for a request, a call that is held, or else for the thread to settle.
func (m *mischief) next() (asked *turn, held *labCall, now client.Thread) {
	rig.Eventually(m.s.t, func() (err error) {
		select {
		case asked = <-m.turns:
		case held = <-m.s.lab.holding:
		default:
			now, err = m.s.c.Thread(m.s.ctx, m.id)
			return errors.Join(err, rig.Unless(now.Settled(), "the thread is stuck: %+v", now))
		}
		return nil
	})
	return asked, held, now
}

func (m *mischief) step() {
	s := m.s
	switch asked, held, now := m.next(); {
	case asked != nil:
		if taskOf(asked.Request) == summaries {
			m.met["summary"] = true
		}
		if !m.interrupt(true) {
			asked.reply(m.oddReply())
		}
	case held != nil:
		m.interrupt(true)
		held.release()
	case now.Status == client.StatusSuspended:
		if !m.interrupt(false) {
			s.ok(s.c.Resume(s.ctx, m.id))
		}
	case now.Status == client.StatusWaiting && m.interrupt(false):
	case now.Status == client.StatusWaiting && m.IntN(2) == 0:
		m.met["approval"] = true
		s.ok(s.c.Approve(s.ctx, now.Approvals[0].ID, "the test"))
	case now.Status == client.StatusWaiting:
		m.met["denial"] = true
		s.ok(s.c.Deny(s.ctx, now.Approvals[0].ID, "the test", "No."))
	case now.Status != client.StatusCompleted && m.IntN(2) == 0:
		s.ok(s.c.Retry(s.ctx, m.id))
	default:
		s.ok(s.c.Send(s.ctx, m.id, "Go on."))
	}
}

// interrupt may disturb the thread, and reports whether that cut off what it was doing.
func (m *mischief) interrupt(running bool) bool {
	s := m.s
	switch n := m.IntN(20); {
	case n < 2:
		m.met["stop"] = true
		s.ok(s.c.Stop(s.ctx, m.id))
		return true
	case n == 2:
		m.met["crash"] = true
		s.crash()
		return true
	case n == 3 && running:
		m.met["steering"] = true
		s.ok(s.c.Send(s.ctx, m.id, "Mind the gap."))
	case n == 4 && running:
		m.met["suspension"] = true
		s.ok(s.c.Suspend(s.ctx, m.id))
	}
	return false
}

func pick[T any](r *rand.Rand, options ...T) T { return options[r.IntN(len(options))] }

func (m *mischief) oddReply() standin.Reply {
	switch m.IntN(24) {
	case 0:
		return tooLong(m.s.api)
	case 1:
		reply := standin.Error(429, "rate_limit_error", "Slow down.")
		reply.Header = http.Header{"Retry-After-Ms": {"1"}}
		return reply
	case 2:
		return standin.Error(401, "authentication_error", "Who?")
	case 3:
		if m.IntN(3) == 0 { // its retry waits
			return brokenOff(m.s.api, "Half a")
		}
	}
	reply := standin.Reply{
		Text: pick(m.Rand, "", "", " \n", "An answer.", "I'll search for that now.", "FINAL(done)", strings.Repeat("Wordy. ", 400),
			"```repl\nCall(\"lab__guarded\", map[string]any{\"tag\": \"code\"})\nCall(\"lab__write\", map[string]any{\"tag\": \"code\", \"hold\": true})\n```", "```repl\nbroken(\n```"),
		Reasoning: pick(m.Rand, "", "", "Let me think.", " "),
		Finish:    pick(m.Rand, "", "", "", "", "", "stop", "stop", "length", "length", "refusal"),
	}
	for range pick(m.Rand, 0, 1, 1, 2, 4) {
		reply.Calls = append(reply.Calls, m.oddCall())
	}
	return reply
}

func (m *mischief) oddCall() standin.Call {
	m.calls++
	name := pick(m.Rand, "read", "write", "write", "guarded")
	call := labArguments{Tag: fmt.Sprint(m.id, "-", m.calls), Pad: pick(m.Rand, 0, 2000, 9000), Hold: name == "write"}.to(name)
	call.ID = pick(m.Rand, "", "", "c0", "c0", " ", "functions.lab:0", strings.Repeat("long", 30))
	switch m.IntN(8) {
	case 0:
		call.Name = pick(m.Rand, "", "lab--read", "no such tool!", "FINAL", strings.Repeat("n", 100))
	case 1:
		call.Arguments = pick(m.Rand, "", `{"tag":"a`, "null", "[1]", `"text"`, `{"tag": "a", "tag": "b"}`, `{"tag": "\ud800"}`, "{}{}")
	}
	return call
}

// calm stops the mischief, after which a follow-up must complete.
func (m *mischief) calm() {
	s := m.s
	m.next()
	s.ok(s.c.Stop(s.ctx, m.id))
	s.ok(s.c.Send(s.ctx, m.id, "Sum up."))
	for {
		asked, _, now := m.next()
		if asked == nil {
			equal(s.t, "the answer after "+now.Detail, now.Answer, "All is well.")
			break
		}
		asked.say("All is well.")
	}
	for _, ended := range bodies[events.RunEnded](m.log()) {
		if ended.Verdict == events.VerdictFault {
			s.t.Errorf("the default loop faulted: %s", ended.Detail)
		}
	}
	for n := 1; n <= m.calls; n++ {
		if tag := fmt.Sprint(m.id, "-", n); s.lab.count(tag) > 1 {
			s.t.Errorf("call %s was made twice", tag)
		}
	}
}
