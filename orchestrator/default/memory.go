package orchestrator

import "github.com/skein/skein/host"

const (
	mostDocs    = 5    // for one message
	mostQueries = 5    // when a run starts with several unanswered messages
	queryBytes  = 2000 // of a message, to search with
)

// recall searches memory with a user's message, and adds the documents that the model has not been shown.
func recall(r *run, text string) {
	var fresh []host.Doc
	for _, doc := range r.host.RetrieveDocs(firstBytes(text, queryBytes), mostDocs) {
		if !r.recalled[doc] {
			r.recalled[doc] = true
			fresh = append(fresh, doc)
		}
	}
	if len(fresh) > 0 {
		add(r, data(formatDocs(fresh)))
	}
}

// recallForLatest searches memory for the user's latest messages in the history,
// and puts what it finds before them. Earlier messages have had their answers.
func recallForLatest(r *run) {
	to := len(r.messages)
	for to > r.head && !isRequest(r.messages[to-1]) {
		to--
	}
	from := to
	for from > max(r.head, to-mostQueries) && isRequest(r.messages[from-1]) {
		from--
	}
	var rest []host.Message
	rest = append(rest, r.messages[from:]...)
	r.messages = r.messages[:from]
	for _, message := range rest[:to-from] {
		recall(r, message.Text)
	}
	r.messages = append(r.messages, rest...)
}
