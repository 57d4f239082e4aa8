package queue

import (
	"math/rand/v2"
	"time"
)

const (
	// margin is the part of a configured rate that is used. Requests do not arrive as evenly as they are sent.
	margin = 0.96
	// lateness is how late a call may start without putting off the calls after it.
	lateness = 40 * time.Millisecond
	// In a cluster, a node delays an interactive call by up to stagger and a batch call by up to three times that,
	// and by less the longer it has waited. So nodes take turns, and one's note arrives before the next one starts.
	stagger = 8 * time.Millisecond
	// mostBehindBatch is how long an interactive call waits for the allowance that batch calls have used.
	mostBehindBatch = 500 * time.Millisecond

	slowStartCalls, slowStartGap = 64, 5 * time.Millisecond
)

// pace spaces calls evenly, which satisfies a provider whatever window it counts in.
// Each call puts off the next by the time that the strictest limit allows for it.
type pace struct {
	Limits
	// next is when a call may start. nextAlone is when it could if there were no batch calls.
	next, nextAlone time.Time
	// lastStart is when a call last started, and lastBatch when a batch call did.
	lastStart, lastBatch time.Time
	learned              estimate
	announced            spacing
	// extraTokens is the average by which calls have used more than the estimate of their input.
	extraTokens int
	// slowCalls is how much is left of the slow start.
	slowCalls int
	// refusingSince is when the provider began to refuse every call, or zero. lastAccepted is when it last answered one.
	refusingSince, lastAccepted time.Time

	// tell sends a note to the other nodes. It is nil unless the node is one of a cluster.
	tell func(Note)
	// delay is this node's part of stagger.
	delay time.Duration
}

func newPace(limits Limits) pace {
	p := pace{Limits: limits}
	if limits.SlowStart {
		p.slowCalls = slowStartCalls
	}
	return p
}

// nextBatch is when a batch call may start, if it is not owed a turn.
func (p *pace) nextBatch() time.Time {
	if p.tell == nil {
		return p.next
	}
	return p.next.Add(stagger + 2*p.delay)
}

// nextInteractive lets a call run ahead of the pace, unless it was already waiting when a batch call was owed a turn.
func (p *pace) nextInteractive(arrived time.Time) time.Time {
	at := p.next
	if latest := arrived.Add(mostBehindBatch); at.After(latest) && arrived.After(p.lastBatch) {
		at = later(latest, p.nextAlone)
	}
	return at.Add(p.delay)
}

// leaveRoom skips one call's turn before an interactive goal. A learned rate is at times above the
// provider's, and this keeps that goal from being the one that is refused.
func (p *pace) leaveRoom(now time.Time) {
	if gap := p.learned.gap(); gap > 0 && gap < mostBehindBatch/2 {
		p.share(now, Note{Gap: gap})
	}
}

// started charges for a call.
func (p *pace) started(now time.Time, call Call) Ticket {
	p.learned.countRecent(now)
	tokens := max(call.Tokens+p.extraTokens, 0)
	alone := max(p.callTime(tokens), p.learned.gap(), p.announced.interactive)
	note := Note{Started: true, Ahead: unlessIdle(p.next, now).Sub(now), Gap: max(alone, p.announced.batch)}
	if !call.Batch {
		note.GapAlone = alone
	}
	if note.Gap > 0 {
		p.share(now, note)
	}
	if call.Batch && p.slowCalls > 0 {
		p.slowCalls--
		p.next = later(p.next, now.Add(slowStartGap))
	}
	return Ticket{Call: call, charged: tokens, started: now, gap: note.Gap}
}

// callTime is the time that the configured rates allow for a call.
func (p *pace) callTime(tokens int) time.Duration {
	return max(timeFor(1, p.RequestsPerMinute), timeFor(tokens, p.TokensPerMinute))
}

func timeFor(units, perMinute int) time.Duration {
	if perMinute == 0 {
		return 0
	}
	// The bound keeps an absurd count from a server from overflowing.
	return time.Duration(min(float64(units)/(margin*float64(perMinute)), 24*60) * float64(time.Minute))
}

// ended corrects the charge for a call, and learns from a refusal.
func (p *pace) ended(now time.Time, ticket Ticket, outcome Outcome) {
	var note Note
	if p.TokensPerMinute > 0 {
		note.Gap = p.callTime(outcome.Tokens) - p.callTime(ticket.charged)
		if !ticket.Batch {
			note.GapAlone = note.Gap
		}
		if outcome.Tokens > 0 {
			p.extraTokens += (outcome.Tokens - ticket.Tokens - p.extraTokens) / 2
		}
	}
	if outcome.Refused {
		p.refused(now, ticket, outcome.RetryAfter, &note)
	} else if outcome.Tokens > 0 {
		p.refusingSince, p.lastAccepted = time.Time{}, now
	}
	if note != (Note{}) {
		p.share(now, note)
	}
}

func (p *pace) refused(now time.Time, ticket Ticket, retryAfter time.Duration, note *Note) {
	if p.refusingSince.IsZero() {
		p.refusingSince = now
	}
	learned := p.learned
	if now.Sub(p.refusingSince)+retryAfter >= p.Patience {
		learned.forget()
	} else if note.Pause = learned.refused(now, ticket, retryAfter); !ticket.Batch {
		note.PauseAlone = note.Pause
	}
	note.Learned = &learned.Measurement
	p.learned = learned
}

func (p *pace) refusedAllSince(t time.Time) bool {
	return !p.refusingSince.IsZero() && p.lastAccepted.Before(t)
}

// share applies a note on this node and all others.
func (p *pace) share(now time.Time, note Note) {
	if p.apply(now, note); p.tell != nil {
		p.tell(note)
		if note.Started {
			p.delay = stagger - rand.N(stagger/4) // the random part parts nodes that have started together
		}
	}
}

func (p *pace) apply(now time.Time, note Note) {
	if note.Started {
		p.learned.started(note.Gap)
		p.next, p.nextAlone = unlessIdle(p.next, now), unlessIdle(p.nextAlone, now)
		if p.lastStart, p.delay = now, p.delay/2; note.GapAlone == 0 {
			p.lastBatch = now
		}
	}
	p.next, p.nextAlone = p.next.Add(note.Gap), p.nextAlone.Add(note.GapAlone)
	if note.Pause > 0 {
		p.learned.pausedUntil = later(p.learned.pausedUntil, now.Add(note.Pause))
		p.next, p.nextAlone = later(p.next, now.Add(note.Pause)), later(p.nextAlone, now.Add(note.PauseAlone))
	}
}

// unlessIdle returns now if due is long past: an allowance that went unused is not saved up.
func unlessIdle(due, now time.Time) time.Time {
	if now.Sub(due) > lateness {
		return now
	}
	return due
}
