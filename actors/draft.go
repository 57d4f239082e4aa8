package actors

import (
	"fmt"
	"sync"
	"time"

	"github.com/skein/skein/protocol"
)

// Draft is the sum of the protocol.TextPiece messages of the call in flight, for a watcher who arrives midway. It is never stored.
type Draft struct {
	// Seq is the model_requested event that the reply answers. It is 0 for an action's call.
	Seq       int    `json:"seq,omitzero"`
	Text      string `json:"text,omitzero"`
	Reasoning string `json:"reasoning,omitzero"`
	// Notice says why the call is late, and NextTry when it is tried again, if that is known.
	Notice  string    `json:"notice,omitzero"`
	NextTry time.Time `json:"next_try,omitzero"`
	// Progress is the latest report from the calls that were last requested, and Action is whose it is.
	Action   string `json:"action,omitzero"`
	Progress string `json:"progress,omitzero"`
}

// draftWriter publishes one call's pieces from the call's goroutine, and keeps their sum for the actor to read.
type draftWriter struct {
	publish func(thread string, piece protocol.TextPiece)
	thread  string
	seq     int

	mu              sync.Mutex
	text, reasoning []byte
	notice          string
	nextTry         time.Time
}

func (t *thread) startDraft(seq int) *draftWriter {
	t.draft = &draftWriter{publish: t.engine.config.Text, thread: t.slot.thread, seq: seq}
	return t.draft
}

// add changes the sum before it publishes the piece, so that a watcher who subscribes and then reads misses nothing.
func (d *draftWriter) add(piece protocol.TextPiece) {
	d.mu.Lock()
	if piece.Reset {
		d.text, d.reasoning = nil, nil
	} else {
		d.notice, d.nextTry = "", time.Time{}
	}
	if piece.Seq, piece.Offset = d.seq, len(d.text); piece.Reasoning != "" {
		piece.Offset = len(d.reasoning)
	}
	d.text, d.reasoning = append(d.text, piece.Text...), append(d.reasoning, piece.Reasoning...)
	d.mu.Unlock()
	d.publish(d.thread, piece)
}

// late says why the call waits. Wait is 0 if it is not known for how long.
func (d *draftWriter) late(wait time.Duration, why string) {
	d.mu.Lock()
	if d.notice, d.nextTry = why, (time.Time{}); wait > 0 {
		d.nextTry = time.Now().Add(wait)
		why = fmt.Sprintf("%s (trying again in %s)", why, wait.Round(100*time.Millisecond))
	}
	d.mu.Unlock()
	d.publish(d.thread, protocol.TextPiece{Seq: d.seq, Notice: why})
}

func (t *thread) readDraft() (draft Draft) {
	if t.draft != nil {
		draft = t.draft.read()
	}
	if piece, run := t.progress.Load(), t.kernel.State().Run; piece != nil && run != nil && run.Batch() != nil && run.Batch().Seq == piece.Seq {
		draft.Action, draft.Progress = piece.Action, piece.Progress
	}
	return draft
}

func (d *draftWriter) read() Draft {
	d.mu.Lock()
	defer d.mu.Unlock()
	return Draft{Seq: d.seq, Text: string(d.text), Reasoning: string(d.reasoning), Notice: d.notice, NextTry: d.nextTry}
}
