package projections

import (
	"fmt"
	"slices"

	"github.com/skein/skein/host"
	"github.com/skein/skein/protocol"
)

// previewBytes is how much of a call's arguments, or of its output to a code step, the history keeps.
const previewBytes = 500

// History is the conversation as it happened, whatever an orchestrator sent to the model. The next run starts
// from it, so every effect must show in it.
type History struct {
	// Messages only ever grows, so a run's input can share it.
	Messages []host.Message
	open     []string // the last reply's calls that have no result yet
	callIDs  map[string]bool
}

// HasCall reports whether a reply has used this call id.
func (h *History) HasCall(id string) bool { return h.callIDs[id] }

func (h *History) add(messages ...host.Message) { h.Messages = append(h.Messages, messages...) }

func (h *History) reply(message host.Message) {
	h.closeCalls()
	h.add(message)
	for _, call := range message.Calls {
		if h.callIDs == nil {
			h.callIDs = map[string]bool{}
		}
		h.callIDs[call.ID] = true
		h.open = append(h.open, call.ID)
	}
}

func (h *History) result(call host.Call, result host.Result) {
	if i := slices.Index(h.open, call.ID); i >= 0 {
		h.open = slices.Delete(h.open, i, i+1)
		h.add(result.Message())
		return
	}
	h.add(host.Message{
		Seq: result.Seq, Role: host.RoleUser, Untrusted: true,
		Text: "The loop called " + describeCall(call, result, protocol.MaxShownBytes),
	})
}

func describeCall(call host.Call, result host.Result, limit int) string {
	outcome := "returned"
	if result.Error != "" {
		outcome = "ended with " + string(result.Error)
	}
	return fmt.Sprintf("%s(%s), which %s: %s", call.Name, protocol.Cut(call.Arguments, previewBytes), outcome, protocol.Cut(result.Output, limit))
}

func (h *History) closeCalls() {
	for _, id := range h.open {
		h.add(host.Message{Role: host.RoleTool, CallID: id, IsError: true, Text: "This call was not run. Make it again if it is still needed."})
	}
	h.open = h.open[:0]
}
