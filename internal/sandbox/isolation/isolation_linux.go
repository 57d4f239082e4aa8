package isolation

import (
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"syscall"

	"github.com/landlock-lsm/go-landlock/landlock"
	kernel "github.com/landlock-lsm/go-landlock/landlock/syscall"
)

func limitData(n uint64) error {
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		return errors.New("the race detector maps more than it would allow")
	}
	return limit(syscall.RLIMIT_DATA, n)
}

func restrictAccess() error {
	// Best effort succeeds even where there is no Landlock at all.
	if _, err := kernel.LandlockGetABIVersion(); err != nil {
		return fmt.Errorf("it needs Linux 5.13 with Landlock enabled: %w", err)
	}
	return landlock.V11.BestEffort().Restrict()
}
