// Package demo is the tour that needs no key. It runs a real node in a second
// process, on a scratch folder, with a scripted model, and checks each thing
// before it says that it happened. It prints nothing itself, and reads none of
// the user's files or settings.
package demo

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/skein/skein/client"
	"github.com/skein/skein/internal/retry"
)

// Kind says what a Line is, and so how it is shown.
type Kind string

// The kinds.
const (
	// Heading starts a scene.
	Heading Kind = "heading"
	// Goal is what a user asks for, and Answer what the thread says.
	Goal   Kind = "goal"
	Answer Kind = "answer"
	// Step is something that happens on the way, and Trouble something that goes wrong on purpose.
	Step    Kind = "step"
	Trouble Kind = "trouble"
	// Diff holds the changed lines of a patch.
	Diff Kind = "diff"
	// Checked is a claim that has been verified.
	Checked Kind = "checked"
)

// Line is one thing that the tour says.
type Line struct {
	Kind Kind   `json:"kind"`
	Text string `json:"text"`
}

// timeLimit only keeps a broken tour from hanging.
const timeLimit = 5 * time.Minute

// Run gives the tour, and returns an error if anything that it would claim did
// not happen. Binary is skein, and `skein demo --serve DIR` must call Serve.
func Run(ctx context.Context, binary string, say func(Line)) error {
	ctx, cancel := context.WithTimeoutCause(ctx, timeLimit, fmt.Errorf("it was still waiting after %s", timeLimit))
	defer cancel()
	dir, err := os.MkdirTemp("", "skein-demo-")
	if err != nil {
		return fmt.Errorf("the demo needs a scratch folder; set TMPDIR to one that you can write: %w", err)
	}
	defer os.RemoveAll(dir)
	if dir, err = filepath.Abs(dir); err != nil {
		return err
	}
	if err := stock(dir); err != nil {
		return err
	}
	t := &tour{process: process{binary: binary, dir: dir}, tell: say}
	if err := t.start(ctx); err != nil {
		return err
	}
	defer t.kill()
	for i, scene := range []struct {
		title string
		play  func(context.Context) error
	}{
		{"A goal becomes a thread", t.readFiles},
		{"An effect waits for a person", t.approval},
		{"A crash repeats nothing", t.crash},
		{"A bad deploy loses no goal", t.badDeploy},
		{"The loop gets a bug, and a mission repairs it", t.repair},
		{"A bad patch is taken back", t.badPatch},
		{"A wrong answer becomes a proven fix", t.wrongAnswer},
		{"A version that answers worse is taken back", t.worseVersion},
	} {
		t.say(Heading, "%d. %s", i+1, scene.title)
		if err := scene.play(ctx); err != nil {
			return fmt.Errorf("the demo failed at %q: %w", scene.title, errors.Join(err, context.Cause(ctx), t.complaints()))
		}
	}
	return nil
}

type tour struct {
	process
	tell func(Line)
	// failed holds the threads that the planted bug has failed.
	failed []string
}

func (t *tour) say(kind Kind, format string, args ...any) {
	t.tell(Line{kind, fmt.Sprintf(format, args...)})
}

// expect runs a goal, which must end with this answer.
func (t *tour) expect(ctx context.Context, goal client.Goal, answer string) (client.Thread, error) {
	thread, err := t.Run(ctx, goal)
	if err == nil && thread.Answer != answer {
		err = unexpected(thread)
	}
	return thread, err
}

func unexpected(thread client.Thread) error {
	return fmt.Errorf("thread %s is %s on version %d: %s%s", thread.ID, thread.Status, thread.Version, thread.Answer, thread.Detail)
}

// until waits for a condition that no event announces.
func until(ctx context.Context, holds func() (bool, error)) error {
	for {
		if ok, err := holds(); ok || err != nil {
			return err
		}
		if err := retry.Sleep(ctx, 10*time.Millisecond); err != nil {
			return err
		}
	}
}
