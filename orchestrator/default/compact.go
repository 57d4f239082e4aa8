package orchestrator

import "github.com/skein/skein/host"

const leastBytes = 2000 // nothing is cut or split to less than this

// compact shortens the context, because it is nearly full or the provider has
// refused it, and reports whether it could. The head, the user's latest request
// and the recent turns stay. The log keeps everything.
func compact(r *run, refused bool) bool {
	before := sizeOf(r.messages)
	capacity := capacityFor(r, before, refused)
	share := max(capacity/3, leastBytes)

	from := recentStart(r, capacity/3)
	var recent []host.Message
	recent = append(recent, r.messages[from:]...)
	if clipResults(recent, share) {
		copy(r.messages[from:], recent)
	} else if recent[0].Role == host.RoleAssistant {
		from = len(r.messages) // the reply itself is too long, and its calls cannot be cut
	}
	summarized := false
	// A summary of next to nothing would cost a model call in every turn.
	if old := r.messages[r.head:from]; len(old) > 0 && (refused || sizeOf(old) > before/10) {
		summary := summarize(r, formatTranscript(old), capacity)
		if r.ended {
			return false
		}
		if !refused { // the files may be what did not fit
			summary = keepAttachments(summary, old)
		}
		saveSummary(r, summary, from)
		replaceOld(r, summary, from)
		summarized = true
	}
	after := sizeOf(r.messages)
	r.tokens = after / bytesPerToken
	return summarized || after < before
}

// capacityFor returns about how many bytes of messages the model takes, given their size now.
func capacityFor(r *run, size int, refused bool) int {
	window := r.settings.ContextTokens
	if window == 0 {
		return size
	}
	if refused {
		return min(size, window*bytesPerToken)
	}
	return min(size*window/max(r.tokens, 1), window*bytesPerToken)
}

// recentStart returns where the turns that fit in limit bytes begin, or the last
// turn if none do. A turn begins at a reply or a user's message, so a call and
// its result are never separated.
func recentStart(r *run, limit int) int {
	from, size := len(r.messages), 0
	for i := len(r.messages) - 1; i >= r.head; i-- {
		size += sizeOf(r.messages[i : i+1])
		if size > limit && from < len(r.messages) {
			break
		}
		if r.messages[i].Role == host.RoleAssistant || isRequest(r.messages[i]) {
			from = i
		}
	}
	return from
}

// isRequest reports whether a person wrote the message.
func isRequest(message host.Message) bool {
	return message.Role == host.RoleUser && message.Seq != 0 && !message.Untrusted
}

// clipResults cuts the longest results in messages until all fit in about limit
// bytes, and reports whether that could be done.
func clipResults(messages []host.Message, limit int) bool {
	for each := limit; sizeOf(messages) > limit; each = each * 3 / 4 {
		if each < leastBytes/10 {
			return false
		}
		for i := range messages {
			if messages[i].Role == host.RoleTool || messages[i].Untrusted {
				messages[i].Text = bothEnds(messages[i].Text, each)
			}
		}
	}
	return true
}

// replaceOld puts a summary in place of the messages between the head and from.
func replaceOld(r *run, summary string, from int) {
	var messages []host.Message
	messages = append(messages, r.messages[:r.head]...)
	// The summary retells what tools said, so it is data too.
	messages = append(messages, data(summaryHeading+summary))
	for i := len(r.messages) - 1; i >= r.head; i-- {
		if isRequest(r.messages[i]) {
			if i < from {
				messages = append(messages, r.messages[i])
			}
			break
		}
	}
	r.scanned = len(messages)
	clear(r.recalled)
	messages = append(messages, r.messages[from:]...)
	r.messages = messages
}
