package orchestrator

import (
	"math"

	"github.com/skein/skein/host"
)

const (
	bytesPerToken = 4  // an estimate, for what the provider has not counted yet
	fullPercent   = 85 // of the model's context

	mostDocs      = 5
	docCharacters = 500
	queryBytes    = 2000
)

// openContext is the context strategy. It lays out the first request:
// instructions, prior knowledge, the goal, and the thread so far. Later requests
// only add to it, so that providers' caches hit.
func openContext(r *run, in host.Input) {
	r.full = math.MaxInt
	if in.Settings.ContextTokens > 0 {
		r.full = in.Settings.ContextTokens * fullPercent / 100
	}

	add(r, host.System(instructions(in.Settings)))
	// A follow-up searches by the goal too, so that its prefix is that of the run before.
	if docs := r.host.RetrieveDocs(firstBytes(in.Goal, queryBytes), mostDocs); len(docs) > 0 {
		add(r, data(formatDocs(docs)))
	}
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
	r.tokens = sizeOf(r.messages) / bytesPerToken
}

// resume readies a history that ends in a reply, as that of a retry, a rescue
// or a fork may. The reply may have been cut, refused or wrong, so the model is
// asked for it again. Code is different: it may have had effects.
func resume(r *run) {
	last := len(r.messages) - 1
	if r.messages[last].Role != host.RoleAssistant {
		return
	}
	if r.settings.CodeSteps && replBlocks(r.messages[last].Text) != "" {
		tell(r, "That code was interrupted and may have run in part. Check before you repeat anything that has an effect.")
		return
	}
	r.messages = r.messages[:last]
	if r.messages[last-1].Role == host.RoleAssistant {
		tell(r, "Carry on, and end with your whole answer.")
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
