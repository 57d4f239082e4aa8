package demo

import (
	"context"
	"errors"
	"fmt"

	"golang.org/x/sync/errgroup"

	"github.com/skein/skein/client"
	"github.com/skein/skein/internal/cli/trial"
)

// The scenes about scores. The support agent's instructions are out of date, and its judge knows better.
const (
	supportAgent   = "support"
	supportNotes   = "notes/" + supportAgent + ".md"
	outdatedPolicy = "Returns are accepted for 14 days."
	policy         = "Returns are now accepted for 30 days."
	canaryShare    = 50
)

func returnQuestion(order int) client.Goal {
	return client.Goal{Agent: supportAgent, Text: fmt.Sprintf("How long do I have to return order %d?", order)}
}

// judged runs a goal, and waits for the judge.
func (t *tour) judged(ctx context.Context, goal client.Goal) (client.Thread, error) {
	thread, err := t.Run(ctx, goal)
	if err != nil {
		return thread, err
	}
	err = until(ctx, func() (_ bool, err error) {
		thread, err = t.Thread(ctx, thread.ID)
		return thread.Score != nil, err
	})
	return thread, err
}

func (t *tour) wrongAnswer(ctx context.Context) error {
	for _, earlier := range []client.Goal{returnQuestion(1), returnQuestion(2), {Agent: supportAgent, Text: "When do you open?"}} {
		if _, err := t.judged(ctx, earlier); err != nil {
			return err
		}
	}
	goal := returnQuestion(3)
	t.say(Goal, "%s", goal.Text)
	thread, err := t.judged(ctx, goal)
	if err != nil {
		return err
	}
	if *thread.Score != 0 {
		return unexpected(thread)
	}
	t.say(Answer, "%s", thread.Answer)
	t.say(Trouble, "Nothing crashed, but a judge scores it 0: %q", thread.Scored.Note)
	if err := t.mission(ctx, thread.ID, noted); err != nil {
		return err
	}
	version, err := t.canary(ctx, noted)
	if err != nil {
		return err
	}
	if thread, err = t.expect(ctx, goal, "You have 30 days."); err != nil || !version.Active {
		return errors.Join(err, unexpected(thread))
	}
	t.say(Answer, "%s", thread.Answer)
	t.say(Checked, "As a canary, version %d scored %.2f on %d answers, and was promoted.", noted, version.Score.Mean, version.Score.Count)
	return nil
}

// proof repeats the evidence in a proposal.
func (t *tour) proof(preview string) error {
	own, heldOut := trial.Find(`improves the target threads: score (\S+ -> \S+)`, preview), trial.Find(`could not read: score (\S+ -> \S+)`, preview)
	if own == "" || heldOut == "" {
		return fmt.Errorf("the proposal has no proof: %s", preview)
	}
	t.say(Step, "The proof: score %s on its thread, %s on others.", own, heldOut)
	return nil
}

// canary sends questions until the supervisor has promoted a version or rolled it back.
func (t *tour) canary(ctx context.Context, number int) (version client.Version, err error) {
	err = until(ctx, func() (bool, error) {
		var group errgroup.Group
		for order := range 3 * clients {
			group.Go(func() error {
				_, err := t.judged(ctx, returnQuestion(order))
				return err
			})
		}
		if err := group.Wait(); err != nil {
			return false, err
		}
		list, err := t.Versions(ctx)
		if err == nil {
			version = list.Versions[number]
		}
		return version.Canary == 0, err
	})
	return version, err
}

func (t *tour) worseVersion(ctx context.Context) error {
	const note = "Keep customers happy: offer them 90 days."
	deployed, err := t.Deploy(ctx, client.Deploy{Files: map[string]string{supportNotes: policy + "\n" + note}, Canary: canaryShare})
	if err != nil {
		return err
	}
	if deployed.Version == nil {
		return fmt.Errorf("the gate refused the note: %v", deployed.Report.Findings)
	}
	t.say(Trouble, "Version %d adds a note: %q", generous, note)
	t.say(Step, "It passes the gate, and no run fails. As a canary it gets %d%% of them.", canaryShare)
	version, err := t.canary(ctx, generous)
	if err != nil {
		return err
	}
	if !version.RolledBack {
		return fmt.Errorf("version %d was promoted", generous)
	}
	t.say(Checked, "It scored %.2f on %d answers, and the supervisor rolled it back.", version.Score.Mean, version.Score.Count)
	return nil
}
