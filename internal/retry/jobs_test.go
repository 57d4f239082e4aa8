package retry_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/skein/skein/internal/retry"
)

var errRefused = fmt.Errorf("no stream: %w", retry.Permanent(errors.New("raise max_streams")))

func TestOnlyAJobThatKeepsBeingRefusedIsReportedAndSlowed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		var jobs retry.Jobs
		refused, flaky := 0, 0
		logger := slog.New(slog.DiscardHandler)
		go jobs.Run(ctx, logger, "take goals", func(context.Context) error { refused++; return errRefused })
		go jobs.Run(ctx, logger, "score answers", func(context.Context) error {
			if flaky++; flaky%2 == 0 {
				return errRefused
			}
			return errors.New("no quorum")
		})
		time.Sleep(time.Minute + time.Millisecond)
		if want := "the node cannot take goals: no stream: raise max_streams"; refused != 8 || flaky != 61 || fmt.Sprint(jobs.Err()) != want {
			t.Errorf("the jobs ran %d and %d times, and the error is %v", refused, flaky, jobs.Err())
		}
		cancel()
		if synctest.Wait(); jobs.Err() != nil {
			t.Errorf("a job that the node no longer runs is reported: %v", jobs.Err())
		}
	})
}

func TestARefusedJobResumesOnceTheCauseIsCorrected(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var jobs retry.Jobs
		var raised, working atomic.Bool
		go jobs.Run(t.Context(), slog.New(slog.DiscardHandler), "take goals", func(ctx context.Context) error {
			if !raised.Load() {
				return errRefused
			}
			working.Store(true)
			<-ctx.Done()
			return nil
		})
		if time.Sleep(time.Hour); jobs.Err() == nil {
			t.Error("the refusal is not reported")
		}
		raised.Store(true)
		if time.Sleep(16 * time.Second); !working.Load() || jobs.Err() != nil {
			t.Errorf("working is %t, and the error is %v", working.Load(), jobs.Err())
		}
	})
}

func TestDoReturnsAPermanentErrorAtOnce(t *testing.T) {
	tries := 0
	_, err := retry.Do(t.Context(), func() (int, error) { tries++; return 0, errRefused })
	if tries != 1 || !strings.Contains(fmt.Sprint(err), "raise max_streams") {
		t.Errorf("after %d tries: %v", tries, err)
	}
}

func TestDoUntilCorrectedOutlastsAPermanentError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		corrected := time.Now().Add(time.Minute)
		got, err := retry.DoUntilCorrected(t.Context(), func() (string, error) {
			if time.Now().Before(corrected) {
				return "", errRefused
			}
			return "delivered", nil
		})
		if got != "delivered" || err != nil {
			t.Errorf("got %q and %v", got, err)
		}
	})
}
