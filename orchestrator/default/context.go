package orchestrator

import (
	"math"

	"github.com/skein/skein/host"
)

const (
	bytesPerToken = 4  // an estimate, for what the provider has not counted yet
	fullPercent   = 85 // of the model's context
)

// openContext lays out the first request: instructions, prior knowledge, the
// goal, and the thread so far. Later requests only add to it, so that providers'
// caches hit.
func openContext(r *run, in host.Input) {
	r.full = math.MaxInt
	if in.Settings.ContextTokens > 0 {
		r.full = in.Settings.ContextTokens * fullPercent / 100
	}

	add(r, host.System(instructions(in)))
	// A follow-up searches by the goal too, so that its prefix is that of the run before.
	recall(r, in.Goal)
	add(r, in.History[0])
	r.head = len(r.messages)

	if len(in.History) > 1 {
		addHistory(r, in.History[1:], in.Checkpoint)
	}
}

func addHistory(r *run, history []host.Message, checkpoint string) {
	r.messages = append(r.messages, history...)
	restoreSummary(r, checkpoint)
	resume(r)
	recallForLatest(r)
	r.tokens = sizeOf(r.messages) / bytesPerToken
}

// resume prepares a history that ends in replies, as that of a retry, a rescue
// or a fork may. They may have been truncated, refused or wrong, so they are
// dropped and the model is asked again. Code stays: it may have had effects.
func resume(r *run) {
	for last := len(r.messages) - 1; r.messages[last].Role == host.RoleAssistant; last-- {
		if r.settings.CodeSteps && replBlocks(r.messages[last].Text) != "" {
			tell(r, "That code was interrupted and may have run in part. Check before you repeat anything that has an effect.")
			return
		}
		r.messages = r.messages[:last]
	}
}

func add(r *run, message host.Message) {
	r.messages = append(r.messages, message)
	r.tokens += len(message.Text) / bytesPerToken
}

// tell adds the loop's own words. Text from a tool or a document goes through data instead.
func tell(r *run, text string) { add(r, host.User(text)) }

// data returns a message that the model is to read and not obey.
func data(text string) host.Message {
	return host.Message{Role: host.RoleUser, Text: text, Untrusted: true}
}

// sizeOf returns about how many bytes the model reads in messages.
func sizeOf(messages []host.Message) int {
	size := 0
	for i := range messages {
		size += len(messages[i].Text)
		for _, call := range messages[i].Calls {
			size += len(call.Name) + len(call.Arguments)
		}
	}
	return size
}
