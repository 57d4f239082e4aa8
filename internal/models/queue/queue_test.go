package queue_test

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/skein/skein/internal/models/queue"
)

// These tests run on synctest's clock, against providers that count in each of the usual ways.

// limiter takes units from an allowance, or says how long until it can. It also returns what is left.
type limiter func(units float64) (wait time.Duration, left float64)

func bucket(size float64, window time.Duration) limiter {
	left, last := size, time.Now()
	return func(units float64) (time.Duration, float64) {
		left, last = min(size, left+size*float64(time.Since(last))/float64(window)), time.Now()
		if left < units {
			return time.Duration((units-left)/size*float64(window)) + 1, left
		}
		left -= units
		return 0, left
	}
}

func fixedWindow(size float64, window time.Duration) limiter {
	var left float64
	var end time.Time
	return func(units float64) (time.Duration, float64) {
		if !time.Now().Before(end) {
			left, end = size, time.Now().Truncate(window).Add(window)
		}
		if left < units {
			return time.Until(end), left
		}
		left -= units
		return 0, left
	}
}

func slidingWindow(size float64, window time.Duration) limiter {
	var accepted []time.Time
	return func(units float64) (time.Duration, float64) {
		accepted = slices.DeleteFunc(accepted, func(t time.Time) bool { return time.Since(t) >= window })
		if float64(len(accepted)+1)*units > size {
			return window - time.Since(accepted[0]), 0
		}
		accepted = append(accepted, time.Now())
		return 0, size - float64(len(accepted))*units
	}
}

// site is a provider and the nodes that call it.
type site struct {
	nodes []*queue.Queue
	limit limiter
	size  float64
	// window is set if the provider sends headers, and tokens if it counts those.
	window       time.Duration
	tokens       int
	noRetryAfter bool
	latency      time.Duration

	mutex             sync.Mutex
	requests, refused int
}

func newSite(nodes int, limits queue.Limits, limit limiter) *site {
	s := &site{limit: limit, latency: 200 * time.Millisecond}
	limits.SlowStart, limits.Patience = true, 15*time.Minute
	if limits.Concurrent == 0 {
		limits.Concurrent = 64
	}
	for range nodes {
		s.nodes = append(s.nodes, queue.New(limits))
	}
	if nodes == 1 {
		return s
	}
	for _, from := range s.nodes {
		from.Share(func(note queue.Note) {
			for _, to := range s.nodes {
				if to != from {
					time.AfterFunc(time.Millisecond, func() { to.Hear(note) })
				}
			}
		})
	}
	return s
}

func (s *site) request(q *queue.Queue) queue.Outcome {
	time.Sleep(10 * time.Millisecond)
	s.mutex.Lock()
	wait, left := s.limit(float64(max(s.tokens, 1)))
	if s.requests++; wait > 0 {
		s.refused++
	}
	s.mutex.Unlock()
	time.Sleep(10 * time.Millisecond)
	if unit := map[bool]string{true: "tokens", false: "requests"}[s.tokens > 0]; s.window > 0 {
		header := http.Header{}
		header.Set("x-ratelimit-limit-"+unit, fmt.Sprint(int(s.size)))
		header.Set("x-ratelimit-remaining-"+unit, fmt.Sprint(int(left)))
		header.Set("x-ratelimit-reset-"+unit, time.Duration((1-left/s.size)*float64(s.window)).String())
		q.ReadHeaders(header, func() int { return s.tokens })
	}
	switch {
	case wait == 0:
		time.Sleep(s.latency - 20*time.Millisecond)
		return queue.Outcome{Tokens: max(s.tokens, 1)}
	case s.noRetryAfter:
		return queue.Outcome{Refused: true}
	}
	return queue.Outcome{Refused: true, RetryAfter: time.Duration(math.Ceil(wait.Seconds())) * time.Second}
}

// goal makes a thread's calls on a node, and returns how much longer they took than they would alone.
func (s *site) goal(node, turns int, batch bool) time.Duration {
	q, began := s.nodes[node%len(s.nodes)], time.Now()
	for turn, fresh := 0, true; turn < turns; fresh = false {
		ticket, _ := q.Enter(context.Background(), nil, queue.Call{Batch: batch, Fresh: fresh, Tokens: s.tokens / 2})
		outcome := s.request(q)
		outcome.Continues = turn < turns-1
		if q.Leave(ticket, outcome); outcome.Refused {
			time.Sleep(max(outcome.RetryAfter, 500*time.Millisecond))
		} else {
			turn++
			time.Sleep(time.Millisecond)
		}
	}
	return time.Since(began) - time.Duration(turns)*s.latency
}

// backlog starts goals of one turn.
func (s *site) backlog(goals int, batch bool) *sync.WaitGroup {
	var all sync.WaitGroup
	for i := range goals {
		all.Go(func() { s.goal(i, 1, batch) })
	}
	return &all
}

// trial is a backlog against a provider that allows 10 calls a second.
type trial struct {
	counts string
	window time.Duration
	// known is what tells of the limit.
	known string
	nodes int
}

func TestABacklogKeepsToTheProvidersRate(t *testing.T) {
	for _, counts := range []string{"bucket", "fixed", "sliding"} {
		for _, window := range []time.Duration{time.Second, 10 * time.Second} {
			for _, known := range []string{"requests", "tokens", "headers", "token headers", "retry-after", "429 alone"} {
				for _, nodes := range []int{1, 3} {
					t.Run(fmt.Sprint(counts, "/", window, "/", known, "/", nodes), func(t *testing.T) {
						synctest.Test(t, trial{counts, window, known, nodes}.check)
					})
				}
			}
		}
	}
}

func (c trial) check(t *testing.T) {
	const goals, liveGoals, perSecond = 500, 10, 10
	tokens := map[string]int{"tokens": 1000, "token headers": 1000}[c.known]
	size := perSecond * c.window.Seconds() * float64(max(tokens, 1))
	limits, configured := map[string]queue.Limits{"requests": {RequestsPerMinute: 60 * perSecond}, "tokens": {TokensPerMinute: 60 * perSecond * tokens}}[c.known]
	provider := map[string]func(float64, time.Duration) limiter{"bucket": bucket, "fixed": fixedWindow, "sliding": slidingWindow}[c.counts]
	s := newSite(c.nodes, limits, provider(size, c.window))
	s.size, s.tokens, s.noRetryAfter = size, tokens, c.known == "429 alone"
	if c.known == "headers" || c.known == "token headers" {
		s.window = c.window
	}
	began, all, waits := time.Now(), s.backlog(goals, true), make([]time.Duration, liveGoals)
	for i := range waits {
		time.Sleep(3700 * time.Millisecond)
		all.Go(func() { waits[i] = s.goal(i, 1, false) })
	}
	all.Wait()
	slices.Sort(waits)
	perGoal, rate := float64(s.requests)/(goals+liveGoals), (goals+liveGoals)/time.Since(began).Seconds()/perSecond

	mostPerGoal, leastRate, wait := 1.2, 0.9, waits[liveGoals-1]
	switch {
	case configured && (c.counts == "bucket" || c.nodes == 1):
	case configured:
		leastRate, wait = 0.8, waits[liveGoals-3]
	case c.counts == "bucket":
		wait = waits[liveGoals-3] // learning takes refusals, and now and then a live goal gets one
	case c.window == time.Second:
		leastRate, wait = 0.75, waits[liveGoals-4]
	default:
		// The first calls use up a long window before its size is known, and then everyone must wait.
		mostPerGoal, leastRate, wait = 1.6, 0.5, 0
	}
	t.Logf("%.2f requests a goal, %.0f%% of the rate, live goals wait %v (median) to %v", perGoal, 100*rate, waits[liveGoals/2], waits[liveGoals-1])
	if perGoal > mostPerGoal || rate < leastRate || wait >= time.Second {
		t.Fail()
	}
}

func TestInteractiveCallsGoFirst(t *testing.T) {
	for _, slots := range []int{1, 2, 64} {
		synctest.Test(t, func(t *testing.T) {
			s := newSite(1, queue.Limits{Concurrent: slots}, bucket(1e6, time.Second))
			if slots == 64 {
				s.latency = time.Minute // a spare slot is free at once
			}
			all := s.backlog(500, true)
			time.Sleep(5 * time.Second)
			if wait := s.goal(0, 8, false); wait > 250*time.Millisecond {
				t.Errorf("with %d slots, 8 turns waited %v", slots, wait)
			}
			all.Wait()
		})
	}
}

func TestASlowRateDoesNotHoldUpAnInteractiveCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSite(1, queue.Limits{RequestsPerMinute: 6}, bucket(6, time.Minute))
		all := s.backlog(20, true)
		time.Sleep(time.Second)
		if wait := s.goal(0, 1, false); wait >= time.Second {
			t.Errorf("it waited %v", wait)
		}
		if all.Wait(); s.refused > 0 {
			t.Errorf("%d calls were refused", s.refused)
		}
	})
}

func TestBatchCallsAreNotStarved(t *testing.T) {
	for _, limits := range []queue.Limits{{Concurrent: 2}, {RequestsPerMinute: 600}} {
		for _, nodes := range []int{1, 3} {
			synctest.Test(t, func(t *testing.T) {
				s := newSite(nodes, limits, bucket(1e6, time.Second))
				live := s.backlog(1000, false)
				synctest.Wait()
				s.backlog(30, true).Wait()
				s.mutex.Lock()
				if s.requests < 200 || s.requests > 500 {
					t.Errorf("%+v on %d nodes: 30 batch calls ended after %d requests", limits, nodes, s.requests)
				}
				s.mutex.Unlock()
				live.Wait()
			})
		}
	}
}

func TestAFloodOfInteractiveCallsKeepsToTheRate(t *testing.T) {
	for _, limits := range []queue.Limits{{}, {RequestsPerMinute: 600}} {
		synctest.Test(t, func(t *testing.T) {
			s, began := newSite(1, limits, bucket(10, time.Second)), time.Now()
			if s.backlog(500, false).Wait(); s.requests > 600 || time.Since(began) > 55*time.Second {
				t.Errorf("%+v: %d requests in %v", limits, s.requests, time.Since(began))
			}
		})
	}
}

func TestRefusalsThatNoRateCuresDoNotSlowCallsToACrawl(t *testing.T) {
	for _, share := range []float64{0.01, 0.05, 0.2} {
		synctest.Test(t, func(t *testing.T) {
			random := rand.New(rand.NewPCG(1, 2))
			s := newSite(1, queue.Limits{}, func(float64) (time.Duration, float64) {
				if random.Float64() < share {
					return time.Second, 0
				}
				return 0, 0
			})
			began := time.Now()
			if s.backlog(2000, true).Wait(); time.Since(began) > 3*time.Minute {
				t.Errorf("with %v refused, 2,000 goals took %v", share, time.Since(began))
			}
		})
	}
}

func TestALimitThatIsLiftedIsForgotten(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limit, began := bucket(10, time.Second), time.Now()
		s := newSite(1, queue.Limits{}, func(units float64) (time.Duration, float64) {
			if time.Since(began) > 20*time.Second {
				return 0, 0
			}
			return limit(units)
		})
		if s.backlog(5000, true).Wait(); time.Since(began) > 100*time.Second {
			t.Errorf("it took %v", time.Since(began))
		}
	})
}

func TestACallThatStopsWaitingTakesNoSlot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q, abandon := queue.New(queue.Limits{Concurrent: 1}), make(chan struct{})
		first, _ := q.Enter(t.Context(), nil, queue.Call{})
		var entered atomic.Int32
		for _, ends := range []chan struct{}{abandon, abandon, nil} {
			go func() {
				if _, ok := q.Enter(t.Context(), ends, queue.Call{Fresh: true}); ok {
					entered.Add(1)
				}
			}()
			synctest.Wait()
		}
		close(abandon)
		synctest.Wait()
		q.Leave(first, queue.Outcome{})
		if synctest.Wait(); entered.Load() != 1 {
			t.Errorf("%d calls entered", entered.Load())
		}
	})
}

func TestNoLimitCostsNothing(t *testing.T) {
	q := queue.New(queue.Limits{Concurrent: 64})
	q.Share(func(note queue.Note) { t.Errorf("it sent %+v", note) })
	if allocations := testing.AllocsPerRun(100, func() {
		ticket, _ := q.Enter(context.Background(), nil, queue.Call{Fresh: true, Batch: true})
		q.ReadHeaders(nil, nil)
		q.Leave(ticket, queue.Outcome{Tokens: 100})
	}); allocations > 0 {
		t.Errorf("a call allocates %v times", allocations)
	}
}

func TestALongWaitIsReportedOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q, reports := queue.New(queue.Limits{Concurrent: 4, RequestsPerMinute: 6}), 0
		for range 2 {
			q.Enter(t.Context(), nil, queue.Call{Delayed: func() { reports++ }})
		}
		if reports != 1 {
			t.Errorf("the wait of the second call was reported %d times", reports)
		}
	})
}
