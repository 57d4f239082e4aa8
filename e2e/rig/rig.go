// Package rig builds the skein binary and runs it as real processes, for
// end-to-end tests. It reaches a node only as a user can: through files,
// signals, the command line and NATS. The product never imports it.
package rig

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"
)

const (
	// Patience is far more than anything needs on an idle machine.
	Patience = 3 * time.Minute
	// BinaryVariable names a file called skein that is built already, so that Main builds none.
	BinaryVariable = "SKEIN_TEST_BINARY"
)

// Main builds skein and runs the tests. Call it from TestMain.
func Main(m *testing.M) {
	if Binary() == "" {
		dir := Must(os.MkdirTemp("", "skein-e2e-"))
		defer os.RemoveAll(dir)
		_ = os.Setenv(BinaryVariable, Build(dir, "github.com/skein/skein/cmd/skein")) // the name is valid
	}
	m.Run()
}

// Binary returns the path of the skein under test.
func Binary() string { return os.Getenv(BinaryVariable) }

// Build compiles a program into an empty folder, and returns its path.
func Build(dir, pkg string, flags ...string) string {
	args := append(append([]string{"build", "-ldflags=-s -w", "-o", dir + "/"}, flags...), pkg)
	if output, err := exec.Command("go", args...).CombinedOutput(); err != nil {
		panic(fmt.Sprintf("%v: %s", err, output))
	}
	return filepath.Join(dir, Must(os.ReadDir(dir))[0].Name())
}

// Installed returns a cached folder, in which install has run unless the file made was there.
func Installed(tb testing.TB, name, made string, install func(dir string) *exec.Cmd) string {
	dir := filepath.Join(Must(os.UserCacheDir()), "skein-ci", name)
	if _, err := os.Stat(filepath.Join(dir, made)); err != nil {
		Check(tb, os.MkdirAll(dir, 0o700))
		if output, err := install(dir).CombinedOutput(); err != nil {
			tb.Fatalf("installing %s: %v\n%s", name, err, output)
		}
	}
	return dir
}

// Must returns value, or panics with err.
func Must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// Check ends the test if there is an error.
func Check(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

// Unless returns an error if a condition does not hold.
func Unless(holds bool, format string, args ...any) error {
	if holds {
		return nil
	}
	return fmt.Errorf(format, args...)
}

// Patient returns a context that only keeps a broken test from hanging.
func Patient(tb testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(tb.Context(), Patience)
	tb.Cleanup(cancel)
	return ctx
}

// Eventually calls try until it succeeds, or ends the test with its last error.
func Eventually(tb testing.TB, try func() error) {
	tb.Helper()
	Check(tb, poll(try))
}

func poll(try func() error) error {
	for start, pause := time.Now(), time.Millisecond; ; pause = min(2*pause, 50*time.Millisecond) {
		if err := try(); err == nil || time.Since(start) > Patience {
			return err
		}
		time.Sleep(pause)
	}
}
