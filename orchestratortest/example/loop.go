// Package orchestrator is a whole loop in one function, to show how one is tested.
package orchestrator

import (
	"strings"

	"github.com/skein/skein/host"
)

// Run asks the model, and runs its calls, until it replies without one.
func Run(h *host.Host, in host.Input) host.Outcome {
	messages := append([]host.Message{host.System(in.Settings.Instructions)}, in.History...)
	for {
		messages = append(messages, h.CheckSignals().Messages...)
		reply := h.LLMComplete(host.Request{Messages: messages, Actions: h.GetActions()})
		switch {
		case reply.Error != "":
			return host.FailedWith(host.ReasonModelError, reply.Detail)
		case len(reply.Message.Calls) > 0:
		case reply.Finish != host.FinishDone || strings.TrimSpace(reply.Message.Text) == "":
			return host.Failed("The model gave no whole answer.")
		default:
			return host.Completed(reply.Message.Text)
		}
		messages = append(messages, reply.Message)
		for _, result := range h.ExecuteActions(reply.Message.Calls) {
			messages = append(messages, result.Message())
		}
	}
}
