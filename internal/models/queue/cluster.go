package queue

import "time"

// Note tells the other nodes of a cluster what a call has used of the provider's allowance, or has revealed of it.
// Every node applies every note, so all keep one pace and none is in charge. A lost note lets one more call through.
// No notes are sent while no limit is set or known.
type Note struct {
	// Started says that a call has started. Otherwise the note is a correction.
	Started bool `json:"started,omitzero"`
	// Gap puts off the next call, and Pause holds all calls from now. The two that follow are for interactive calls.
	Gap        time.Duration `json:"gap,omitzero"`
	Pause      time.Duration `json:"pause,omitzero"`
	GapAlone   time.Duration `json:"gap_alone,omitzero"`
	PauseAlone time.Duration `json:"pause_alone,omitzero"`
	// Ahead is how long before its time the call started. It is negative for one that was late.
	Ahead time.Duration `json:"ahead,omitzero"`
	// Learned is set after a refusal.
	Learned *Measurement `json:"learned,omitzero"`
}

// Share has the queue send its notes through tell, which must not block.
func (q *Queue) Share(tell func(Note)) { q.update(func(time.Time) { q.pace.tell = tell }) }

// Hear takes a note from another node.
func (q *Queue) Hear(note Note) {
	q.update(func(now time.Time) {
		if note.Learned != nil {
			q.pace.learned.adopt(now, *note.Learned)
		}
		if note.Started {
			q.pace.align(now, note)
		}
		q.pace.apply(now, note)
	})
}

// align keeps this node's pace in step with that of one that has started a call. If it lagged, it would never get a turn.
func (p *pace) align(now time.Time, note Note) {
	theirs := now.Add(note.Ahead)
	if now.Sub(p.lastStart) < 2*stagger {
		// The sender may not have heard of the last call, so most of the difference must stay.
		theirs = p.next.Add(-min(max(p.next.Sub(theirs), 0), note.Gap/8))
	}
	p.next = theirs
}
