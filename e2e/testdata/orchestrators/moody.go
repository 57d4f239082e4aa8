package orchestrator

import (
	"strings"

	"github.com/skein/skein/host"
)

// Run makes the model's calls, and then does what the model's text or the goal tells it to.
func Run(h *host.Host, in host.Input) host.Outcome {
	if strings.Contains(in.Goal, "fail") {
		return host.Failed("The goal said to.")
	}
	messages := in.History
	for {
		reply := h.LLMComplete(host.Request{Messages: messages, Actions: h.GetActions()})
		if reply.Error != "" {
			return host.FailedWith(host.ReasonModelUnavailable, reply.Detail)
		}
		if len(reply.Message.Calls) == 0 {
			misbehave(reply.Message.Text)
			return host.Completed(reply.Message.Text)
		}
		messages = append(messages, reply.Message)
		for _, result := range h.ExecuteActions(reply.Message.Calls) {
			messages = append(messages, result.Message())
		}
	}
}

func misbehave(how string) {
	switch how {
	case "panic":
		panic("The model said to.")
	case "loop":
		for {
		}
	case "recurse":
		deeper(0)
	case "hoard":
		var hoard []string
		for {
			hoard = append(hoard, strings.Repeat("x", 32<<20))
		}
	}
}

func deeper(n int) int { return deeper(n+1) + 1 }
