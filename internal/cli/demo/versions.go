package demo

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/skein/skein/client"
	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/cli/trial"
	"github.com/skein/skein/internal/text/display"
)

// The scenes about versions of the loop, which deploy these in turn.
const (
	panicking = iota + 1
	cutting
	repaired
	overreaching
	noted
	generous
)

const clients = 8

func (t *tour) badDeploy(ctx context.Context) error {
	const goals = 60
	files, err := trial.Edit{File: "batch.go", Old: "&results[i]", New: "&results[i+1]"}.Plant()
	if err != nil {
		return err
	}
	t.say(Step, "%d clients send %d goals. Meanwhile the loop itself is replaced.", clients, goals)
	t.say(Trouble, "Version %d panics on every tool's result. It is forced past the gate.", panicking)
	err = t.load(ctx, week, goals, func() error {
		_, err := t.Deploy(ctx, client.Deploy{Files: files, Force: true})
		return err
	})
	if err != nil {
		return err
	}
	return t.rolledBack(ctx, panicking, 0, goals)
}

// load runs goals that must all be answered. It calls midway while the first of them run, and holds the second half back until that returns.
func (t *tour) load(ctx context.Context, s sales, goals int, midway func() error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(clients)
	passed := make(chan struct{})
	for i := range goals {
		switch i {
		case 0:
			group.Go(func() error { defer close(passed); return midway() })
		case goals / 2:
			<-passed
		}
		group.Go(func() error {
			_, err := t.expect(ctx, client.Goal{Text: s.question()}, s.answer())
			return err
		})
	}
	return group.Wait()
}

// rolledBack waits for the supervisor, which nothing in the tour prompts.
func (t *tour) rolledBack(ctx context.Context, from, to, goals int) error {
	var versions []client.Version
	err := until(ctx, func() (bool, error) {
		list, err := t.Versions(ctx)
		versions = list.Versions
		return err == nil && versions[from].RolledBack, err
	})
	if err != nil {
		return err
	}
	if !versions[to].Active {
		return fmt.Errorf("version %d was rolled back, but not to version %d", from, to)
	}
	t.say(Step, "%s crash, and version %d takes each thread over where it stopped.", display.Count(versions[from].Failures, "run"), to)
	t.say(Checked, "The supervisor rolled version %d back. All %d goals got the right answer.", from, goals)
	return nil
}

func (t *tour) repair(ctx context.Context) error {
	files, err := trial.CutResults().Plant()
	if err != nil {
		return err
	}
	if _, err := t.Deploy(ctx, client.Deploy{Files: files, Force: true}); err != nil {
		return err
	}
	t.say(Trouble, "Version %d cuts long results short, so the model never sees their end.", cutting)
	t.say(Goal, "%s", summer.question())
	for range 2 { // a third in a row would roll the version back
		thread, err := t.Run(ctx, client.Goal{Text: summer.question()})
		if err != nil {
			return err
		}
		if thread.Reason != host.ReasonNoProgress {
			return unexpected(thread)
		}
		t.failed = append(t.failed, thread.ID)
	}
	t.say(Trouble, "Two threads fail with %s.", host.ReasonNoProgress)
	t.say(Step, "skein improve starts a mission, which reads a failure and the source.")
	if err := t.mission(ctx, t.failed[0], repaired); err != nil {
		return err
	}
	t.say(Goal, "%s", summer.question())
	thread, err := t.expect(ctx, client.Goal{Text: summer.question()}, summer.answer())
	if err != nil {
		return err
	}
	if thread.Version != repaired {
		return unexpected(thread)
	}
	t.say(Answer, "%s", thread.Answer)
	t.say(Checked, "The goal that failed now succeeds, on version %d.", repaired)
	return nil
}

// mission runs one on a failure, and approves its patch, which must become this version.
func (t *tour) mission(ctx context.Context, failed string, version int) error {
	mission, err := t.Improve(ctx, failed)
	if err != nil {
		return err
	}
	if mission, err = t.Wait(ctx, mission.ID); err != nil {
		return err
	}
	if len(mission.Approvals) != 1 || !mission.Approvals[0].Admin {
		return unexpected(mission)
	}
	approval := mission.Approvals[0]
	t.say(Step, "It patches %s. (The script wrote this patch, not a model.)", trial.Find(`\+\+\+ b/(.*)`, approval.Preview))
	var changed string
	for line := range strings.Lines(approval.Preview) {
		if strings.HasPrefix(line, "-\t") || strings.HasPrefix(line, "+") && !strings.HasPrefix(line, "+++") {
			changed += line[:1] + " " + strings.TrimPrefix(line[1:], "\t")
		}
	}
	t.say(Diff, "%s", changed)
	if version == noted {
		if err := t.proof(approval.Preview); err != nil {
			return err
		}
	}
	if _, err := t.Approve(ctx, approval.ID, approver); err != nil {
		return err
	}
	if mission, err = t.Wait(ctx, mission.ID); err != nil {
		return err
	}
	list, err := t.Versions(ctx)
	if err != nil {
		return err
	}
	if len(list.Versions) != version+1 || list.Versions[version].SourceThreadID != mission.ID {
		return unexpected(mission)
	}
	t.say(Step, "The gate replays recorded runs on it, and none crashes. An admin approves.")
	return nil
}

func (t *tour) badPatch(ctx context.Context) error {
	const goals = 12
	t.say(Step, "A second mission goes too far.")
	if err := t.mission(ctx, t.failed[1], overreaching); err != nil {
		return err
	}
	t.say(Trouble, "%d goals read a file of a size that no run had met. Version %d panics.", goals, overreaching)
	if err := t.load(ctx, quarter, goals, func() error { return nil }); err != nil {
		return err
	}
	if err := t.rolledBack(ctx, overreaching, repaired, goals); err != nil {
		return err
	}
	var lessons []client.Document
	err := until(ctx, func() (_ bool, err error) {
		lessons, err = t.SearchMemory(ctx, client.MemoryQuery{Query: "orchestrator rollback"})
		return len(lessons) > 0, err
	})
	if err != nil {
		return errors.Join(errors.New("no lesson was saved"), err)
	}
	t.say(Checked, "Memory keeps a %s: %q.", lessons[0].Type, lessons[0].Title)
	return nil
}
