package models

import "sync"

// liveReply passes the pieces of one try on to watchers, with reasoning apart
// from text. It drops pieces that come after the try has ended.
type liveReply struct {
	set *Set
	// to holds the watchers' callbacks.
	to *Request
	// progress is called for each piece.
	progress func()

	mu   sync.Mutex
	tags tagStream
	// textBytes is how much has been shown as text, and shown whether anything has been shown.
	textBytes     int
	shown, closed bool
}

// newLiveReply takes unopened to mean that the model's replies begin inside reasoning.
func newLiveReply(set *Set, to *Request, unopened bool, progress func()) *liveReply {
	l := &liveReply{set: set, to: to, progress: progress}
	l.tags = tagStream{text: l.showText, reasoning: l.showReasoning}
	if unopened {
		l.tags.closing = thinkClose
	}
	return l
}

func (l *liveReply) text(piece string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.closed && piece != "" {
		l.progress()
		l.tags.write(piece)
	}
}

func (l *liveReply) reasoning(piece string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.closed && piece != "" {
		l.progress()
		l.showReasoning(piece)
	}
}

func (l *liveReply) showText(piece string) {
	l.textBytes += len(piece)
	l.show(l.to.Text, piece)
}

func (l *liveReply) showReasoning(piece string) { l.show(l.to.Reasoning, piece) }

func (l *liveReply) show(to func(string), piece string) {
	if to != nil && piece != "" {
		l.shown = true
		to(l.set.clean(piece))
	}
}

func (l *liveReply) close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.closed = true
}

// reset tells watchers to drop what they have been shown. It follows close.
func (l *liveReply) reset() {
	if l.shown && l.to.Reset != nil {
		l.to.Reset()
	}
}

// correct shows the reply again if the stream took text for reasoning, or the
// reverse, or showed a call as text. It follows close.
func (l *liveReply) correct(reply Reply, rewritten bool) {
	streamed := l.shown || l.tags.held != ""
	if streamed && (rewritten || !l.tags.plain) && l.textBytes != len(reply.Text) {
		l.reset()
		l.showReasoning(reply.Reasoning)
		l.showText(reply.Text)
	}
}
