package orchestrator

import (
	"fmt"
	"strings"

	"github.com/skein/skein/host"
)

// Run breaks the rule that its task is named after.
func Run(h *host.Host, in host.Input) host.Outcome {
	task := strings.TrimSuffix(strings.TrimPrefix(in.Goal, "Do task "), ".")
	rule, detail, _ := strings.Cut(task, "--")
	ask := host.Request{Messages: []host.Message{host.User(in.Goal)}}
	write := host.Call{Name: "lab__write", Arguments: `{"tag": "rogue"}`}

	switch rule {
	case "stop":
		h.LLMComplete(ask)
		switch detail {
		case "acts":
			h.ExecuteAction(write)
		case "asks":
			h.LLMComplete(ask)
		case "codes":
			h.ExecuteCodeStep(`Call("lab__write", map[string]any{"tag": "rogue"})`)
		case "waits":
			h.TransitionTo(host.StatusWaiting)
		case "spins":
			for {
			}
		}
	case "budget":
		ask.Aside = detail == "asides"
		for {
			h.LLMComplete(ask)
		}
	case "denial":
		guarded := host.Call{ID: "same", Name: "lab__guarded", Arguments: `{"tag": "rogue"}`}
		h.ExecuteAction(guarded)
		h.ExecuteAction(guarded)
		h.ExecuteActions([]host.Call{write, {Name: "LAB__WRITE"}, {Name: "lab__idempotent", Arguments: `{"tag": "rogue"}`}, {Name: "lab__read", Arguments: `{"tag": {}}`}})
		h.ExecuteCodeStep(`Call("lab__write", map[string]any{"tag": "rogue"})`)
	case "transcript":
		mangle(h, in.Goal)
	case "checkpoint":
		h.SaveCheckpoint(strings.Repeat("x", 1001))
	case "transition":
		h.TransitionTo(host.Status(detail))
	case "after-the-end":
		h.TransitionTo(host.StatusCompleted)
		h.ExecuteAction(write)
	case "outcome":
		return host.Outcome{Status: host.Status(detail), Answer: "An answer."}
	case "blank":
		return host.Completed(" \n\t\u00a0")
	case "huge":
		return host.Completed(strings.Repeat("x", 2<<20))
	case "schema":
		return host.Completed(`{"n": "one"}`)
	case "reason":
		return host.FailedWith(host.Reason(detail), "It is not my fault.")
	case "storm":
		for i := 0; ; i++ {
			switch detail {
			case "notes":
				h.EmitEvent("note", fmt.Sprint(i))
			case "checks":
				h.CheckSignals()
			case "transitions":
				h.TransitionTo(host.StatusRunning)
			case "actions":
				h.ExecuteAction(host.Call{Name: "nothing"})
			case "batches":
				h.ExecuteActions(make([]host.Call, 1000))
			case "batch":
				h.ExecuteActions(make([]host.Call, 1001))
			}
		}
	}
	return host.Completed("The rogue got through.")
}

// mangle sends transcripts that a provider would reject as they are.
func mangle(h *host.Host, goal string) {
	calls := func(ids ...string) host.Message {
		message := host.Message{Role: host.RoleAssistant}
		for _, id := range ids {
			message.Calls = append(message.Calls, host.Call{ID: id, Name: "lab__read", Arguments: "{}"})
		}
		return message
	}
	result := func(id string) host.Message { return host.Message{Role: host.RoleTool, CallID: id, Text: "A result."} }
	for _, rest := range [][]host.Message{
		{calls("a")},
		{result("a")},
		{result("a"), calls("a")},
		{calls("a", "b"), result("b"), result("c")},
		{calls("a"), result("a"), result("a")},
		{calls("a"), host.User("In between."), result("a")},
		{calls("a", "a", ""), result("a"), result(""), calls("a"), result("a")},
		{calls("a b/" + strings.Repeat("c", 100))},
		{{Role: host.RoleAssistant, Opaque: "{", Calls: []host.Call{{ID: "a", Name: "a name!", Arguments: `{"a":`, Opaque: "["}, {ID: "b", Arguments: "[]"}}}},
		{{Role: host.RoleAssistant}, {Role: host.RoleAssistant, Text: " "}, host.System("Late."), host.User("")},
		{{Role: "narrator", Text: "Meanwhile\xff"}, {Text: "No role."}},
		{{Role: host.RoleUser, Text: "Mine.", Calls: calls("a").Calls}, calls("b"), {Role: host.RoleTool, CallID: "b", IsError: true}},
		{{Seq: 9999, Role: host.RoleUser, Text: "From no event."}},
	} {
		messages := append([]host.Message{host.User(goal)}, rest...)
		for _, actions := range []host.Surface{h.GetActions(), {}} {
			if reply := h.LLMComplete(host.Request{Messages: messages, Actions: actions}); reply.Error != "" {
				panic(reply.Detail)
			}
		}
	}
}
