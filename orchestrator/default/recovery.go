package orchestrator

import (
	"fmt"
	"strings"

	"github.com/skein/skein/host"
)

// What to do when the model, or its calls, go wrong.
const (
	mostRetries  = 3 // in a row, of all kinds together
	warnAtErrors = 5
	failAtErrors = 7
)

// retry spends from the retry budget, or ends the run if that is empty.
func retry(r *run, reason host.Reason, detail string) bool {
	if r.retries >= mostRetries {
		end(r, host.FailedWith(reason, detail))
		return false
	}
	r.retries++
	return true
}

// recoverFromError handles a model call that gave no reply. The kernel has
// already waited out an outage for as long as the model's settings allow.
func recoverFromError(r *run, reply host.Reply) {
	switch reply.Error {
	case host.ModelStopped:
		end(r, host.Stopped())
	case host.ModelAuth:
		end(r, host.FailedWith(host.ReasonModelAuth, reply.Detail))
	case host.ModelUnavailable:
		end(r, host.FailedWith(host.ReasonModelUnavailable, reply.Detail))
	case host.ModelStaleSurface:
		retry(r, host.ReasonModelUnavailable, "The actions kept changing, so the model could not be asked.")
	case host.ModelContextTooLong:
		if reply.ContextTokens > 0 && reply.ContextTokens < r.settings.ContextTokens {
			r.settings.ContextTokens = reply.ContextTokens
			r.full = reply.ContextTokens * fullPercent / 100
		}
		detail := "The request does not fit the model's context and cannot be made shorter. " + reply.Detail
		if retry(r, host.ReasonModelError, detail) && !compact(r, true) && !r.ended {
			end(r, host.FailedWith(host.ReasonModelError, detail))
		}
	default:
		end(r, host.FailedWith(host.ReasonModelError, reply.Detail))
	}
}

// recoverFromRefusal fails the run: a model that has refused is not asked again.
func recoverFromRefusal(r *run, text string) {
	end(r, host.FailedWith(host.ReasonModelError, strings.TrimSpace("The model refused to answer. "+preview(text, 300))))
}

// recoverFromCut asks for the whole reply again. Asked to go on instead, a
// model may repeat or skip words, and nothing shows where to join the pieces.
func recoverFromCut(r *run) {
	if retry(r, host.ReasonModelError, "The model's replies kept being cut off at its output limit.") {
		fillBlankReply(r)
		tell(r, "Your reply was cut off at the output limit and cannot be used. Write it again from the start, shorter.")
	}
}

func recoverFromBlank(r *run) {
	if retry(r, host.ReasonModelError, "The model kept replying with nothing.") {
		fillBlankReply(r)
		tell(r, "Your reply held no answer. Call a tool, or give your answer.")
	}
}

// fillBlankReply gives an empty reply some text, since providers reject a message without content.
func fillBlankReply(r *run) {
	last := len(r.messages) - 1
	if strings.TrimSpace(r.messages[last].Text) == "" {
		r.messages[last].Text = "(no reply)"
	}
}

// recoverFromActionErrors keeps the streak of failed calls. One batch cannot end
// a run that has had no warning.
// A poll may fail until what it waits for is there, so its failures do not count.
func recoverFromActionErrors(r *run, results []host.Result, polling bool) {
	warned := r.actionErrors >= warnAtErrors
	for _, result := range results {
		if result.Error == "" {
			r.actionErrors = 0
			warned = false
		} else if !notAllowed(result) && !polling {
			r.actionErrors++
		}
	}
	if r.actionErrors >= failAtErrors && warned {
		end(r, host.FailedWith(host.ReasonActionErrors, fmt.Sprintf("%d calls in a row failed.", r.actionErrors)))
	} else if r.actionErrors >= warnAtErrors {
		tell(r, fmt.Sprintf("Warning: %d calls in a row have failed, and more will end your work. "+
			"Read the errors and try another way, or answer with what you have.", r.actionErrors))
	}
}
