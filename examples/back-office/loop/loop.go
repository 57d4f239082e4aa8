// Package orchestrator is a loop that sends an email, waits for the reply or three days, and then follows up.
package orchestrator

import (
	"encoding/json"
	"time"

	"github.com/skein/skein/host"
)

const patience = 3 * 24 * time.Hour

// Run reads as one sitting, though it may span a week and any number of restarts.
func Run(h *host.Host, in host.Input) host.Outcome {
	if !h.GetActions().Has("send_email") {
		return host.Completed("I sent nothing, because this agent has no action send_email.")
	}
	messages := []host.Message{host.System(in.Settings.Instructions), host.User("Write the email for this, and nothing else: " + in.Goal)}
	draft := h.LLMComplete(host.Request{Messages: messages})
	if draft.Error != "" {
		return host.FailedWith(host.ReasonModelError, draft.Detail)
	}
	messages = append(messages, draft.Message)

	for _, text := range []string{draft.Message.Text, "A reminder of my last email:\n\n" + draft.Message.Text} {
		arguments, _ := json.Marshal(map[string]string{"text": text}) // strings cannot fail
		if sent := h.ExecuteAction(host.Call{Name: "send_email", Arguments: string(arguments)}); sent.Error != "" {
			return host.FailedWith(host.ReasonActionErrors, "The email may not have been sent: "+sent.Output)
		}
		if woken := h.Wait(host.Wait{Event: "reply", After: patience}); woken.By != host.ByTime {
			return conclude(h, messages, woken)
		}
	}
	// A late reply still counts.
	return conclude(h, messages, h.Wait(host.Wait{Event: "reply", Question: "There is no reply to two emails. How shall I close this?"}))
}

// conclude has the model sum up the reply, or the user's decision.
func conclude(h *host.Host, messages []host.Message, woken host.Woken) host.Outcome {
	if woken.By == host.ByStop {
		return host.Stopped()
	}
	summary := h.LLMComplete(host.Request{Messages: append(messages, woken.Message, host.User("Say in one sentence how the matter stands."))})
	if summary.Error != "" {
		return host.FailedWith(host.ReasonModelError, summary.Detail)
	}
	return host.Completed(summary.Message.Text)
}
