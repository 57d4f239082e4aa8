package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/skein/skein/client"
	"github.com/skein/skein/e2e/rig"
	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/testsupport/standin"
)

func TestAThreadKeepsItsAgentsSettings(t *testing.T) {
	t.Parallel()
	s := newSite(t, standin.Anthropic, "")
	agents := func(instructions, rest string) string {
		return fmt.Sprintf("[models.small]\n%s[agents.support]\nmodel = 'small'\ninstructions = %q\n%s\n", s.modelKeys("small-one"), instructions, rest)
	}
	s.Write("desk/README.md", "This is the desk.\n")
	s.configure(agents("Be kind.", "actions = ['lab__*', 'read_file']\npermissions = { lab__write = 'ask', lab__read = 'deny' }\nworkspace = 'desk'\nbudget = { iterations = 3 }"))
	s.up()
	equal(t, "the default agent's status", s.run("plain").Status, client.StatusCompleted)
	equal(t, "the default agent's model", s.model.Requests()[0].Model, "standin")

	th := s.submit(client.Goal{ID: "a", Agent: "support", Budget: client.Budget{Iterations: new(50)}})
	first := th.asked()
	equal(t, "the model", first.Model, "small-one")
	equal(t, "the tools", fmt.Sprint(first.Tools), "[lab__guarded lab__idempotent lab__write read_file]")
	contains(t, first.text("system"), "Be kind.")
	readme := standin.Call{Name: "read_file", Arguments: `{"path": "README.md"}`}
	first.call(tool("write", "asked"), readme)
	approval := th.approval()

	s.configure(agents("Be curt.", "output_schema = '{\"type\": \"number\"}'\ncode_steps = false\nworkspace = 'desk'"))
	s.crash()
	s.replays()
	s.ok(s.c.Approve(s.ctx, approval.ID, "the test"))
	second := th.asked()
	equal(t, "the instructions after the edit", second.text("system"), first.text("system"))
	equal(t, "the tools after the edit", fmt.Sprint(second.Tools), fmt.Sprint(first.Tools))
	contains(t, second.text("tool"), "This is the desk.")
	second.call(tool("idempotent", "two"))
	th.asked().call(tool("idempotent", "three"))
	equal(t, "the agent", th.fails(host.ReasonIterationLimit).Agent, "support")
	equal(t, "runs", runs(th.log()), "0:goal")
	contains(t, s.submit(client.Goal{ID: "b", Agent: "support"}).asked().text("system"), "Be curt.")

	// With the agent and its model gone, old threads still replay, and the one in flight says what it lacks.
	s.configure("")
	s.crash()
	contains(t, s.play("b").settles(client.StatusFailed).Detail, "small")
	s.replays()
}

func TestAnOutputSchema(t *testing.T) {
	eachAPI(t, func(t *testing.T, api standin.API) {
		s := newSite(t, api, `[agents.default]
output_schema = '{"type": "object", "required": ["sheep"], "properties": {"sheep": {"type": "integer"}}}'`)
		s.up()
		for id, third := range map[string]string{"corrected": `{"sheep": 3}`, "stubborn": `{}`} {
			th := s.begin(id)
			th.asked().say("Three sheep.")
			th.asked().say(`{"sheep": "three"}`)
			th.asked()
			s.crash()
			last := th.asked()
			contains(t, last.Last().Text, "sheep", "integer")
			if last.say(third); id == "stubborn" {
				equal(t, "the output", string(th.fails(host.ReasonInvalidOutput).Output), "")
			} else {
				equal(t, "the output", strings.ReplaceAll(string(th.settles(client.StatusCompleted).Output), " ", ""), `{"sheep":3}`)
			}
		}
		s.replays()
	})
}

func tooLong(api standin.API) standin.Reply {
	if api == standin.Anthropic {
		return standin.Error(400, "invalid_request_error", "prompt is too long: 210000 tokens > 200000 maximum")
	}
	return standin.Error(400, "context_length_exceeded", "This model's maximum context length is 128000 tokens.")
}

func TestCompaction(t *testing.T) {
	eachAPI(t, func(t *testing.T, api standin.API) {
		const window, turns, output = 8000, 24, 1500
		s := newSite(t, api, fmt.Sprintf("context_tokens = %d\n[agents.default]\ninstructions = 'Be kind.'\nactions = ['lab__read']", window))
		s.up()
		th := s.begin("a")
		s.threads.Store(summaries, th)
		summarized, refused, previous := 0, false, []standin.Message(nil)
		for n := 0; n < turns; {
			asked := th.asked()
			if size := len(asked.Body) / 4; size > window {
				t.Errorf("a request has %d tokens", size)
			}
			if taskOf(asked.Request) == summaries {
				if summarized++; summarized == 1 {
					s.crash()
					asked = th.asked()
				}
				asked.say(fmt.Sprintf("Summary number %d.", summarized))
				previous = nil
				continue
			}
			contains(t, asked.text("system"), "Be kind.")
			if summarized > 0 {
				contains(t, asked.text("user"), fmt.Sprintf("Summary number %d.", summarized))
			}
			if n > 0 {
				contains(t, asked.text("tool"), fmt.Sprintf("did a%d.", n-1), fmt.Sprintf("did b%d.", n-1))
			}
			equal(t, "a request only adds to the one before", fmt.Sprint(asked.Messages[:len(previous)]) == fmt.Sprint(previous), true)
			if previous = asked.Messages; n == turns-2 && !refused {
				asked.reply(tooLong(api))
				refused = true
				continue
			}
			read := func(tag string) standin.Call { return labArguments{Tag: fmt.Sprint(tag, n), Pad: output}.to("read") }
			asked.reply(standin.Reply{Reasoning: fmt.Sprint("Thought ", n), Calls: []standin.Call{read("a"), read("b")}})
			n++
		}
		last := th.asked()
		for ; taskOf(last.Request) == summaries; last = th.asked() {
			last.say("Summary number 0.")
		}
		last.say("Done.")
		th.settles(client.StatusCompleted)
		if summarized < 3 {
			t.Errorf("%d summaries", summarized)
		}
		finished := bodies[events.ActionFinished](th.log())
		equal(t, "results in the log", len(finished), 2*turns)
		equal(t, "the first result's length", len(finished[0].Output), len("did a0")+output)

		s.crash()
		s.ok(s.c.Send(s.ctx, th.id, "More."))
		contains(t, th.finish().text("user"), task("a"), "Summary number", "More.")
		s.replays()
	})
}

func TestCompactionAimsAtTheWindowThatTheServerNames(t *testing.T) {
	s := start(t, "[agents.default]\nactions = ['lab__read']")
	const window = 4000
	th, refusals := s.begin("a"), 0
	s.threads.Store(summaries, th)
	for n := 0; n < 20; {
		switch asked := th.asked(); {
		case len(asked.Body)/4 > window:
			refusals++
			asked.reply(standin.Error(400, "exceed_context_size_error", fmt.Sprintf("request exceeds the available context size (%d tokens)", window)))
		case taskOf(asked.Request) == summaries:
			asked.say("A summary.")
		default:
			n++
			asked.call(tool("read", fmt.Sprint(n, strings.Repeat(" sheep", 150))))
		}
	}
	equal(t, "refused requests", refusals, 1)
}

func TestOpaqueDataSurvivesARestart(t *testing.T) {
	eachAPI(t, func(t *testing.T, api standin.API) {
		const thought = "Hm: \"naïve\" <b>\u2028 \\ 羊"
		s := newSite(t, api, "")
		s.up()
		th := s.begin("a")
		th.asked().reply(standin.Reply{Reasoning: thought, Calls: []standin.Call{tool("guarded", "one")}})
		approval := th.approval()
		s.crash()
		s.ok(s.c.Approve(s.ctx, approval.ID, "the test"))
		second, signature := th.asked(), standin.Sign(thought)
		equal(t, "the reasoning", second.Messages[2].Reasoning, thought)
		if api == standin.OpenAI {
			signature = "c2lnbmVk+/=="
			second.reply(standin.Reply{Chunks: standin.Data(`{"choices": [{"delta": {"tool_calls": [{"id": "g", "function": {"name": "lab__read", "arguments": "{\"tag\": \"two\"}"}, `+
				`"extra_content": {"google": {"thought_signature": "`+signature+`"}}}]}, "finish_reason": "stop"}]}`, "[DONE]")})
			second = th.asked()
		}
		second.say("Done.")
		th.settles(client.StatusCompleted)

		s.crash()
		s.ok(s.c.Send(s.ctx, th.id, "More."))
		last := th.finish()
		equal(t, "the reasoning in a follow-up", last.Messages[2].Reasoning, thought)
		contains(t, string(last.Body), signature)
	})
}

// brokenOff is a stream that sends some text and then loses its connection.
func brokenOff(api standin.API, text string) standin.Reply {
	chunks := standin.Data(fmt.Sprintf(`{"choices": [{"index": 0, "delta": {"role": "assistant", "content": %q}}]}`, text))
	if api == standin.Anthropic {
		chunks = nil
		for _, event := range [][2]string{
			{"message_start", `"message": {"id": "m", "type": "message", "role": "assistant", "content": [], "usage": {"input_tokens": 1, "output_tokens": 1}}`},
			{"content_block_start", `"index": 0, "content_block": {"type": "text", "text": ""}`},
			{"content_block_delta", fmt.Sprintf(`"index": 0, "delta": {"type": "text_delta", "text": %q}`, text)},
		} {
			chunks = append(chunks, fmt.Sprintf("event: %[1]s\ndata: {\"type\": %[1]q, %s}\n\n", event[0], event[1]))
		}
	}
	return standin.Reply{Chunks: chunks, Break: true}
}

func TestReasoningThroughTheResponsesAPI(t *testing.T) {
	t.Parallel()
	s := newSite(t, standin.Responses, "")
	s.up()
	th, pieces := s.play("a"), rig.Must(s.c.Text(s.ctx, "a"))
	answer := s.background("run", "--id", "a", task("a"))
	readme := standin.Call{Name: "read_file", Arguments: `{"path": "README.md"}`}
	th.asked().reply(standin.Reply{Reasoning: "Where?", Calls: []standin.Call{readme}})
	piece := <-pieces
	equal(t, "the streamed piece", piece.Reasoning+"|"+piece.Text, "Where?|")
	th.asked()
	s.crash()
	second := th.asked()
	equal(t, "the reasoning sent back after a crash", second.Messages[len(second.Messages)-2].Reasoning, "Where?")
	second.say(`<tool_call>{"name": "read_file", "arguments": {"path": "README.md"}}</tool_call>`)
	third := th.asked()
	contains(t, third.Last().Text, "counts sheep")
	third.say("<think>\n```repl\nFINAL(\"drafted\")\n```\n</think>It counts sheep.")
	equal(t, "the answer", answer(), "It counts sheep.\n")
	contains(t, s.background("show", "a")(), "reasoning: Where?", "price unknown")
	s.replays()
}

func TestLiveTextIsResetWhenACallIsRetried(t *testing.T) {
	eachAPI(t, func(t *testing.T, api standin.API) {
		s := newSite(t, api, "")
		s.keepPort()
		s.up()
		watcher := s.Client()
		th, pieces, shown := s.play("a"), rig.Must(watcher.Text(s.ctx, "a")), ""
		awaitShown := func(want string) {
			t.Helper()
			for !strings.HasSuffix(shown, want) {
				piece, open := <-pieces
				if !open {
					t.Fatalf("a watcher shows %q, want %q", shown, want)
				}
				if piece.Reset {
					shown = ""
				}
				shown += piece.Text
			}
			equal(t, "what a watcher shows", shown, want)
		}
		answer := s.background("run", "--id", "a", task("a"))
		falseStart := func(text string) (breakOff chan struct{}) {
			reply, breakOff := brokenOff(api, text), make(chan struct{})
			reply.Hold, reply.HoldAfter = breakOff, len(reply.Chunks)
			th.asked().reply(reply)
			awaitShown(text)
			return breakOff
		}
		close(falseStart("A false start"))
		falseStart("Another false start")

		// The watcher is back later than the thread is.
		s.crash()
		last := th.asked()
		s.ok(watcher.Thread(s.ctx, th.id))
		last.say("The whole answer.")
		awaitShown("The whole answer.")
		equal(t, "what the command prints", answer(), "The whole answer.\n")
		s.leaks("false start")
	})
}

func TestKeysReachOnlyTheirServer(t *testing.T) {
	eachAPI(t, func(t *testing.T, api standin.API) {
		const key, token = "Hx4Jd9Wq2Zr7Tn5Vb8Kc", "Pm6Ys3Fg1Lu0Ea2Qo9Ni"
		s := newSite(t, api, "api_key_env = 'MY_KEY'\nretry_for = '1s'\nheaders = { X-Gateway-Token = '"+token+"' }")
		s.Env = []string{"MY_KEY=" + key, "SKEIN_LOG_LEVEL=debug"}
		s.up()
		pieces, echo := rig.Must(s.Conn().SubscribeSync("skein.text.*")), "You sent "+key+" and "+token+" to us."
		for id, reply := range map[string]standin.Reply{
			"auth":    standin.Error(401, "authentication_error", echo),
			"invalid": standin.Error(400, "invalid_request_error", echo),
			"outage":  standin.Error(502, "api_error", echo),
			"garbled": {Chunks: standin.Data("{" + echo)},
			"text":    {Text: echo},
		} {
			th := s.begin(id)
			th.answerAll(reply)
			if ended := rig.Must(s.c.Thread(s.ctx, id)); id != "garbled" {
				contains(t, ended.Answer+ended.Detail, "You sent")
			}
		}
		contains(t, fmt.Sprint(s.model.Requests()[0].Header), key, token)
		s.leaks(key, token)
		for message, err := pieces.NextMsg(0); err == nil; message, err = pieces.NextMsg(0) {
			if text := string(message.Data); strings.Contains(text, key) || strings.Contains(text, token) {
				t.Errorf("a watcher got %s", text)
			}
		}
	})
}
