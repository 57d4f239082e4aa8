package retry_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/skein/skein/internal/retry"
)

var errRefused = fmt.Errorf("no stream: %w", retry.Permanent(errors.New("raise max_streams")))

func TestOnlyAJobThatKeepsBeingRefusedIsGivenUp(t *testing.T) {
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
		if want := "the node cannot take goals: no stream: raise max_streams; then restart it"; refused != 3 || flaky != 61 || fmt.Sprint(jobs.Err()) != want {
			t.Errorf("the jobs ran %d and %d times, and the error is %v", refused, flaky, jobs.Err())
		}
		cancel()
		if synctest.Wait(); jobs.Err() != nil {
			t.Errorf("a job that the node no longer runs is reported: %v", jobs.Err())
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
