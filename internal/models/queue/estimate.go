package queue

import (
	"cmp"
	"math"
	"time"
)

const (
	// backOff is the part of a measured rate at which sending resumes, and peakBackOff the part of a rate that was refused.
	backOff, peakBackOff = 0.96, 0.92
	// A rough rate grows by this factor each second.
	roughGrowth = 1.15
	// A refusal yields a new rate only after fewestToMeasure calls have been accepted, over at least a second.
	// After a pause, a rate from fewer than fewestToTrust is rough.
	fewestToMeasure, fewestToTrust = 4, 20
	// If mostFailedCuts cuts in a row do not end the refusals, the rate is not what causes them.
	mostFailedCuts = 4
	// After refusalsToPause refusals in a row all calls pause, for defaultPause unless the provider names a time.
	refusalsToPause, defaultPause = 5, 500 * time.Millisecond
	// The first guess is at least lowestGuess calls a second. A rate past highestRate is no limit.
	lowestGuess, highestRate = 4, 10_000
	// forgetAfter is how long a rate is kept with no call.
	forgetAfter = 5 * time.Minute
)

// estimate learns a provider's rate from its refusals. At each refusal the provider's allowance is empty, so the calls
// that it accepted between two refusals show how fast it refills. Sending resumes just under that rate, and
// speeds up, slowly at first, to find out whether the limit has risen.
type estimate struct {
	Measurement
	// changed is when the rate was last cut or calls were paused. A call that started earlier says nothing new.
	changed     time.Time
	pausedUntil time.Time
	// recent counts the calls since second began, for the first guess.
	recent int
	second time.Time
}

// Measurement is what the nodes of a cluster share of an estimate.
type Measurement struct {
	// Rate is in calls a second, or 0 while no limit is known.
	Rate float64 `json:"rate"`
	// Rough says that Rate may be far too low, so it rises quickly.
	Rough bool `json:"rough"`
	// Since Rate was set: the calls accepted and refused, and the seconds spent sending and paused. Idle time does not count.
	Accepted int     `json:"accepted"`
	Refused  int     `json:"refused"`
	Sending  float64 `json:"sending"`
	Paused   float64 `json:"paused"`
	// InARow counts the latest refusals, and Mark is what Accepted was at the last of them.
	InARow int `json:"in_a_row"`
	Mark   int `json:"mark"`
	// FailedCuts counts the latest cuts after which a call was refused all the same. Before is the rate before them.
	FailedCuts int     `json:"failed_cuts"`
	Before     float64 `json:"before"`
	// Changed says that the refusal cut the rate or paused the calls.
	Changed bool `json:"changed"`
}

func (e *estimate) forget() { e.Measurement = Measurement{} }

func (e *estimate) adopt(now time.Time, m Measurement) {
	if e.Measurement, e.second = m, now; m.Changed {
		e.changed = now
	}
}

func (e *estimate) countRecent(now time.Time) {
	if idle := now.Sub(e.second); idle >= time.Second {
		if e.recent, e.second = 0, now; idle > forgetAfter {
			e.forget()
		}
	}
	e.recent++
}

// current is the rate at which to send now.
func (e *estimate) current() float64 {
	if e.Rough {
		return e.Rate * math.Pow(roughGrowth, min(e.Sending, float64(e.Accepted)/4))
	}
	// Probing goes by time, but at a low rate by calls, so that few of them are refused.
	t := min(e.Sending, float64(e.Accepted)/5)
	return e.Rate * (1 + t/100 + math.Pow(t/20, 4))
}

func (e *estimate) gap() time.Duration {
	if e.Rate == 0 {
		return 0
	}
	return time.Duration(float64(time.Second) / e.current())
}

// started counts a call as accepted, until it is refused.
func (e *estimate) started(gap time.Duration) {
	if e.Rate == 0 {
		return
	}
	e.Accepted++
	if e.Sending += gap.Seconds(); e.current() > highestRate {
		e.forget()
	}
}

// refused takes the refusal of a call, and returns how long all calls should pause.
func (e *estimate) refused(now time.Time, ticket Ticket, retryAfter time.Duration) (pause time.Duration) {
	if e.Changed = false; e.Rate > 0 && !ticket.started.After(e.changed) {
		return 0
	}
	unpaced := e.Rate == 0 && ticket.gap == 0
	switch {
	case unpaced:
		e.Measurement = Measurement{Rate: float64(max(e.recent-1, lowestGuess)), Rough: true}
	case e.Rate == 0:
		e.Measurement = Measurement{Rate: 1 / ticket.gap.Seconds(), Rough: true}
	default:
		e.Refused++
		if e.Accepted--; e.Accepted > e.Mark {
			e.InARow = 0
		}
	}
	if e.InARow++; e.Accepted >= fewestToMeasure && e.Sending+e.Paused >= 1 {
		e.measure()
	}
	// A Retry-After of one second is often a shorter wait rounded up, so alone it holds only the call that got it.
	if e.Mark = e.Accepted; unpaced || e.InARow >= refusalsToPause || retryAfter > time.Second {
		pause = cmp.Or(retryAfter, defaultPause)
		e.Paused, e.Changed = e.Paused+max(now.Add(pause).Sub(later(now, e.pausedUntil)), 0).Seconds(), true
	}
	if e.Changed {
		e.changed = now
	}
	return pause
}

// measure sets the rate from the calls since it was last set.
func (e *estimate) measure() {
	next := Measurement{InARow: e.InARow, Changed: true, Rate: backOff * float64(e.Accepted+1) / e.Sending}
	if peak := e.current(); e.Refused == 1 && peak < 2*next.Rate {
		// A provider that counts in windows saves nothing up, so its rate is nearer the peak than the average.
		next.Rate = max(next.Rate, peakBackOff*peak)
	}
	switch {
	case e.Paused > 3*e.Sending:
		// The calls used what the pause had saved up, of which the provider may have kept only a part.
		next.Rate, next.Rough = float64(e.Accepted)/(e.Paused+e.Sending), e.Accepted < fewestToTrust
	case e.Rough || e.current() > e.Rate/backOff:
		// The rate had been rising to find the limit, so a refusal was to be expected.
	case e.FailedCuts < mostFailedCuts-1:
		next.FailedCuts, next.Before = e.FailedCuts+1, max(e.Before, e.Rate)
	default:
		next.Rate, next.Rough = 2*e.Before, true
	}
	e.Measurement = next
}
