package models_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/models"
	"github.com/skein/skein/protocol"
)

// These tests run on synctest's clock, so the default waits cost no time.

func answer(text string) models.Func {
	return func(context.Context, models.Request) (models.Reply, error) { return models.Reply{Text: text}, nil }
}

func TestOutageIsWaitedOutOnceThenTheFallbackAnswers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tries, down := 0, true
		set, err := models.New(map[string]models.Config{
			"": {Name: "first", Fallback: "spare", USDPerMillionInput: new(1.0), Func: func(context.Context, models.Request) (models.Reply, error) {
				if tries++; down {
					return models.Reply{}, fmt.Errorf("wrapped: %w", &models.Error{Detail: "down", Passing: true})
				}
				return models.Reply{Text: "Back.", Usage: protocol.Usage{InputTokens: 90, OutputTokens: 1}}, nil
			}},
			"spare": {Name: "second", Func: answer("Spare.")},
		})
		if err != nil {
			t.Fatal(err)
		}
		info, _ := set.Info("")
		equal(t, "priced, with a fallback that is not", info.Priced, false)

		began := time.Now()
		var whys []string
		replied := set.Complete(t.Context(), "", models.Request{Retrying: func(_ time.Duration, why string) { whys = append(whys, why) }})
		equal(t, "reply", replied.Model+" "+replied.Text, "second Spare.")
		equal(t, "time", time.Since(began), 15*time.Minute)
		if tries < 20 || tries > 70 || len(whys) != tries {
			t.Errorf("%d tries, %d notices", tries, len(whys))
		}
		contains(t, whys[len(whys)-1], "model first: wrapped: down", "turning to [models.spare]")

		equal(t, "next reply", set.Complete(t.Context(), "", models.Request{}).Text, "Spare.")
		equal(t, "time", time.Since(began), 15*time.Minute)
		down = false
		equal(t, "after the outage", set.Complete(t.Context(), "", models.Request{}).Text, "Back.")
		equal(t, "another thread, last counted by the fallback", set.Complete(t.Context(), "", models.Request{PreviousTokens: 100}).Text, "Back.")
	})
}

func TestFallbackIsOnlyForUnavailability(t *testing.T) {
	for class, want := range map[host.ModelError]host.ModelError{
		host.ModelUnavailable: "", host.ModelStaleSurface: "",
		host.ModelAuth: host.ModelAuth, host.ModelInvalid: host.ModelInvalid, host.ModelContextTooLong: host.ModelContextTooLong,
	} {
		set, err := models.New(map[string]models.Config{
			"": {Fallback: "spare", Func: func(context.Context, models.Request) (models.Reply, error) {
				return models.Reply{}, &models.Error{Class: class}
			}},
			"spare": {Func: answer("Spare.")},
		})
		if err != nil {
			t.Fatal(err)
		}
		equal(t, string(class), set.Complete(t.Context(), "", models.Request{}).Error, want)
	}
}

func TestRetryAfterIsWaited(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		tries := 0
		set := newSet(t, models.Config{Func: func(context.Context, models.Request) (models.Reply, error) {
			if tries++; time.Since(began) < time.Minute {
				return models.Reply{}, &models.Error{Passing: true, RetryAfter: time.Minute}
			}
			return models.Reply{Text: "Now."}, nil
		}})
		equal(t, "text", set.Complete(t.Context(), "", models.Request{}).Text, "Now.")
		equal(t, "tries", tries, 2)
	})
}

func TestQueue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var answered atomic.Int32
		set := newSet(t, models.Config{MaxConcurrent: 2, Func: func(context.Context, models.Request) (models.Reply, error) {
			time.Sleep(6 * time.Minute)
			return models.Reply{Text: "Hi"}, nil
		}})
		began := time.Now()
		var calls sync.WaitGroup
		for range 6 {
			calls.Go(func() {
				if set.Complete(t.Context(), "", models.Request{}).Error == "" {
					answered.Add(1)
				}
			})
		}
		synctest.Wait()
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		equal(t, "stopped in the queue", set.Complete(ctx, "", models.Request{}).Error, host.ModelStopped)
		equal(t, "time", time.Since(began), time.Second)
		calls.Wait()
		equal(t, "answers, as time in the queue is not timed out", answered.Load(), 6)
		equal(t, "time", time.Since(began), 18*time.Minute)
	})
}

func TestABacklogIsWorkedOffAFewThreadsAtATime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const threads, turns, atOnce = 300, 5, 4
		set := newSet(t, models.Config{MaxConcurrent: atOnce, Func: func(context.Context, models.Request) (models.Reply, error) {
			time.Sleep(time.Second)
			return models.Reply{Text: "Hi"}, nil
		}})
		var underWay atomic.Int32
		var all sync.WaitGroup
		began := time.Now()
		for range threads {
			all.Go(func() {
				for turn := range turns {
					equal(t, "error", set.Complete(t.Context(), "", models.Request{Fresh: turn == 0}).Error, "")
					if turn == 0 && underWay.Add(1) > 4*(atOnce+turns) {
						t.Errorf("%d threads are under way at once", underWay.Load())
					}
				}
				underWay.Add(-1)
			})
		}
		all.Wait()
		if idle := time.Since(began) - threads*turns/atOnce*time.Second; idle > turns*time.Second {
			t.Errorf("the model was idle for %v", idle)
		}
	})
}

func TestTimeInTheQueueIsNoPartOfAnOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var refusals atomic.Int32
		set := newSet(t, models.Config{MaxConcurrent: 1, RetryFor: duration(time.Minute), Func: func(_ context.Context, r models.Request) (models.Reply, error) {
			if r.Thread == "unlucky" && refusals.Add(1) <= 2 {
				return models.Reply{}, &models.Error{Class: host.ModelUnavailable, Passing: true}
			}
			time.Sleep(5 * time.Minute)
			return models.Reply{Text: "Hi"}, nil
		}})
		var calls sync.WaitGroup
		for _, thread := range []string{"unlucky", "other"} {
			calls.Go(func() { equal(t, "error", set.Complete(t.Context(), "", models.Request{Thread: thread}).Error, "") })
			synctest.Wait()
		}
		calls.Wait()
	})
}

func TestFuncThatIgnoresItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		release := make(chan struct{})
		set := newSet(t, models.Config{RetryFor: duration(0), Func: func(_ context.Context, r models.Request) (models.Reply, error) {
			<-release
			r.Text("late")
			return models.Reply{}, nil
		}})
		replied := set.Complete(t.Context(), "", models.Request{Text: func(piece string) { t.Errorf("got %q after the end", piece) }})
		equal(t, "class", replied.Error, host.ModelUnavailable)
		contains(t, replied.Detail, "within 10m", "timeout")
		close(release)
		synctest.Wait()
	})
}

func TestFuncFaults(t *testing.T) {
	for says, fault := range map[string]func() error{
		"no GPU":         func() error { return errors.New("no GPU") },
		"panicked: oops": func() error { panic("oops") },
		"panicked":       func() error { runtime.Goexit(); return nil },
		"nil":            func() error { return (*models.Error)(nil) },
	} {
		set := newSet(t, models.Config{Func: func(context.Context, models.Request) (models.Reply, error) { return models.Reply{}, fault() }})
		class, _, why := firstWait(t, set)
		equal(t, says, class, host.ModelUnavailable)
		contains(t, why, says)
	}
}

func TestFuncReplyIsFitForTheLog(t *testing.T) {
	calls := []host.Call{{Name: "f\xff"}}
	set := newSet(t, models.Config{USDPerMillionOutput: new(1e6), Func: func(context.Context, models.Request) (models.Reply, error) {
		return models.Reply{Text: "a\xff", Calls: calls, Finish: "odd", Usage: protocol.Usage{InputTokens: 3, OutputTokens: 2, CachedTokens: -1, USD: math.NaN()}}, nil
	}})
	equal(t, "event", set.Complete(t.Context(), "", models.Request{}), events.ModelReplied{
		Model: "func", Text: "a\ufffd", Calls: []host.Call{{Name: "f\ufffd", Arguments: "{}"}}, Finish: host.FinishDone,
		Usage: protocol.Usage{InputTokens: 3, OutputTokens: 2, USD: 2},
	})
	equal(t, "the Func's own calls", calls, []host.Call{{Name: "f\xff"}})
}

func TestTokensPerMinuteCountsWhatCallsUsed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		set := newSet(t, models.Config{TokensPerMinute: 10_000, Func: func(context.Context, models.Request) (models.Reply, error) {
			return models.Reply{Text: "Hi", Usage: protocol.Usage{InputTokens: 600, OutputTokens: 400}}, nil
		}})
		began := time.Now()
		for range 21 {
			equal(t, "error", set.Complete(t.Context(), "", models.Request{Messages: hello()}).Error, "")
		}
		equal(t, "time for 20,000 tokens", time.Since(began).Round(time.Second), 125*time.Second)
	})
}
