package orchestrator

import "github.com/skein/skein/host"

// Run makes the calls of the model's first reply, and then never returns.
func Run(h *host.Host, in host.Input) host.Outcome {
	reply := h.LLMComplete(host.Request{Messages: in.History, Actions: h.GetActions()})
	h.ExecuteActions(reply.Message.Calls)
	for {
	}
}
