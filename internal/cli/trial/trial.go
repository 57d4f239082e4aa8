// Package trial measures how well a model does as the mission. It plants bugs in
// the default loop, one at a time, and judges each patch by running goals. Every
// node that it starts has a scratch data folder, and of the user's configuration
// it takes only the models and [improve].
package trial

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"

	"github.com/skein/skein"
	"github.com/skein/skein/client"
	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/models"
	"github.com/skein/skein/protocol"
)

// Each mission's limits, where [improve] sets none.
const (
	missionTokens = 300_000
	missionUSD    = 2.0
)

// scripted is play's name among the user's models.
const scripted = "skein-trial-script"

// Trial is ready to run.
type Trial struct {
	// Model is what the missions ask, and Budget what each may spend. Its USD is nil if the price is not known.
	Model  string
	Budget protocol.Budget
	config skein.Config
}

// New checks that the missions' model can be asked. It asks nothing.
func New(user skein.Config) (*Trial, error) {
	named := map[string]skein.ModelConfig{scripted: {Func: play}}
	maps.Copy(named, user.Models)
	all := maps.Clone(named)
	all[""] = user.Model
	set, err := models.New(all)
	if err != nil {
		return nil, err
	}
	model, err := set.Info(user.Improve.Model)
	if err != nil {
		return nil, err
	}
	budget := user.Improve.Budget
	budget.Tokens = cmp.Or(budget.Tokens, new(missionTokens))
	if model.Priced {
		budget.USD = cmp.Or(budget.USD, new(missionUSD))
	}
	return &Trial{Model: cmp.Or(model.Name, model.Provider), Budget: budget, config: skein.Config{
		Model: user.Model, Models: named,
		Agents:  map[string]skein.Agent{protocol.DefaultAgent: {Model: scripted, Actions: toolNames()}},
		Improve: skein.ImproveConfig{Model: user.Improve.Model, Budget: budget},
		// A rollback would fix the bug without the mission.
		Supervisor: skein.SupervisorConfig{Failures: math.MaxInt32},
	}}, nil
}

// Result is what came of one bug.
type Result struct {
	File    string `json:"file"`
	Symptom string `json:"symptom"`
	Fixed   bool   `json:"fixed"`
	// Detail says why it is not fixed.
	Detail string `json:"detail,omitzero"`
	// Patch is what the mission proposed, as the admin would see it.
	Patch string         `json:"patch,omitzero"`
	Usage protocol.Usage `json:"usage"`
}

// Try plants a bug and has the mission answer it. An error means that the mission could not be run.
func (t *Trial) Try(ctx context.Context, bug Bug, logger *slog.Logger) (result Result, err error) {
	config := t.config
	if config.Dir, err = os.MkdirTemp("", "skein-trial-"); err != nil {
		return result, err
	}
	defer os.RemoveAll(config.Dir)
	config.Data = filepath.Join(config.Dir, "data")
	node, err := skein.Start(ctx, config, skein.Temporary(), skein.WithActions(tools()...), skein.WithLogger(logger))
	if err != nil {
		return result, err
	}
	defer func() { err = errors.Join(err, node.Stop(ctx)) }()
	c, err := node.Client(ctx)
	if err != nil {
		return result, err
	}
	defer c.Close()

	failed, err := plant(ctx, c, bug)
	if err != nil {
		return result, err
	}
	result = Result{File: bug.File, Symptom: bug.Symptom}
	if err := runMission(ctx, c, failed, &result); err != nil || result.Detail != "" {
		return result, err
	}
	result.Detail, err = judge(ctx, c, bug)
	result.Fixed = err == nil && result.Detail == ""
	return result, err
}

// The goals before a patch have numbers below this, and those that judge it from here up.
const unseenNumbers = 500

// plant deploys a bug, and returns the thread that it fails. The other tasks give the gate runs that should stay the same.
func plant(ctx context.Context, c *client.Client, bug Bug) (failed string, err error) {
	files, err := bug.Plant()
	if err != nil {
		return "", err
	}
	if _, err := c.Deploy(ctx, client.Deploy{Files: files, Force: true}); err != nil {
		return "", err
	}
	for _, t := range tasks() {
		n := 100 + rand.IntN(unseenNumbers-100)
		thread, err := c.Run(ctx, t.goal(n))
		switch {
		case err != nil:
			return "", err
		case t.name == bug.task.name && thread.Reason == bug.Reason:
			failed = thread.ID
		case t.name == bug.task.name || thread.Answer != t.answer(n):
			return "", fmt.Errorf("the trial itself is broken: with the bug in %s, the goal %s", bug.File, outcome(thread))
		}
	}
	return failed, nil
}

// runMission approves what the mission proposes, as an admin who trusts the gate would.
func runMission(ctx context.Context, c *client.Client, failed string, result *Result) error {
	mission, err := c.Improve(ctx, failed)
	for err == nil {
		if mission, err = c.Wait(ctx, mission.ID); err != nil || len(mission.Approvals) == 0 {
			break
		}
		result.Patch = mission.Approvals[0].Preview
		_, err = c.Approve(ctx, mission.Approvals[0].ID, "the trial")
	}
	result.Usage = mission.Usage
	switch {
	case err != nil || result.Patch != "":
		return err
	case mission.Reason == host.ReasonModelAuth || mission.Reason == host.ReasonModelUnavailable:
		return fmt.Errorf("the mission's model could not be asked: %s", mission.Detail)
	case mission.Status == client.StatusCompleted:
		result.Detail = "no patch; the mission said: " + mission.Answer
	default:
		result.Detail = fmt.Sprintf("no patch; the mission ended with %s: %s", mission.Reason, mission.Detail)
	}
	return nil
}

// judge returns why the patch will not do, or "". A goal that had to be rescued from it does not count.
func judge(ctx context.Context, c *client.Client, bug Bug) (string, error) {
	const patched = 2 // 1 has the bug
	broken := ""
	for _, t := range tasks() {
		n := unseenNumbers + rand.IntN(unseenNumbers)
		thread, err := c.Run(ctx, t.goal(n))
		switch {
		case err != nil:
			return "", err
		case thread.Answer == t.answer(n) && thread.Version == patched:
		case t.name == bug.task.name:
			return "the patch does not help: " + outcome(thread), nil
		default:
			broken = "the patch breaks another goal: " + outcome(thread)
		}
	}
	return broken, nil
}

func outcome(thread client.Thread) string {
	if thread.Status == client.StatusCompleted {
		return fmt.Sprintf("%q got the answer %.100q from version %d", thread.Goal, thread.Answer, thread.Version)
	}
	return fmt.Sprintf("%q %s (%s)", thread.Goal, thread.Status, cmp.Or(string(thread.Reason), thread.Detail))
}
