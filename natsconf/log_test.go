package natsconf

import (
	"errors"
	"log/slog"
	"strings"
	"testing"
	"time"
)

func TestPeersThatAreStillStartingAreNoError(t *testing.T) {
	for age, want := range map[time.Duration]int{-time.Hour: 1, meetingTime: 3} {
		var out strings.Builder
		log := serverLog{to: slog.New(slog.NewTextHandler(&out, nil)), started: time.Now().Add(-age)}
		log.Warnf("%s", "Waiting for routing to be established...")
		for _, cause := range []string{"connection refused", "no such host"} {
			log.Errorf("Error trying to connect to route (attempt %d): %v", 1, errors.New(cause))
		}
		if got := out.String(); strings.Count(got, "\n") != want || !strings.Contains(got, "no such host") {
			t.Errorf("%s after the start, want %d lines:\n%s", age, want, got)
		}
	}
}
