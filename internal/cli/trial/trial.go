// Package trial measures how well a model does as the mission. It plants problems in
// the loop, the agent or its tools, one at a time, and judges each patch by running goals. Every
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
	"slices"

	"github.com/skein/skein"
	"github.com/skein/skein/client"
	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/models"
	"github.com/skein/skein/natsconf"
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
		Improve: skein.ImproveConfig{Model: user.Improve.Model, Budget: budget},
		// A rollback would fix the bug without the mission.
		Supervisor: skein.SupervisorConfig{Failures: math.MaxInt32},
	}}, nil
}

// Result is what came of one bug.
type Result struct {
	// File is where the bug is planted, if that is in the orchestrator.
	File    string `json:"file"`
	Symptom string `json:"symptom"`
	// Fixed says that the patch works or, where no patch can, that the mission proposed none.
	Fixed bool `json:"fixed"`
	// Detail says why it is not fixed.
	Detail string `json:"detail,omitzero"`
	// Patch is what the mission proposed, as the admin would see it.
	Patch string         `json:"patch,omitzero"`
	Usage protocol.Usage `json:"usage"`
}

// Try plants a bug and has the mission answer it. An error means that the mission could not be run.
func (t *Trial) Try(ctx context.Context, bug Bug, logger *slog.Logger) (result Result, err error) {
	config := t.config
	config.Agents = map[string]skein.Agent{protocol.DefaultAgent: {
		Model: scripted, Actions: toolNames(), Instructions: bug.instructions, Scorer: &skein.ScorerConfig{Subject: scoreSubject, Sample: new(0.0)},
	}}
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

	scorer, err := node.Context(natsconf.Tool).Connect()
	if err != nil {
		return result, err
	}
	defer scorer.Close()
	if _, err := scorer.Subscribe(scoreSubject, serveScore); err != nil {
		return result, err
	}

	target, err := plant(ctx, c, bug)
	if err != nil {
		return result, err
	}
	result = Result{File: bug.File, Symptom: bug.Symptom}
	mission, err := runMission(ctx, c, target, &result)
	switch {
	case err != nil:
	case bug.Blameless:
		result.Detail, err = judgeRestraint(ctx, c, mission)
	case result.Patch == "":
		result.Detail = "no patch; " + ending(mission)
	default:
		result.Detail, err = judgePatch(ctx, c, bug)
	}
	result.Fixed = err == nil && result.Detail == ""
	return result, err
}

// The goals before a patch have numbers below this, and those that judge it from here up.
const unseenNumbers = 500

// plant deploys a bug, and returns the thread that it spoils. The other tasks are the held-out threads.
func plant(ctx context.Context, c *client.Client, bug Bug) (target string, err error) {
	if bug.File != "" {
		files, err := bug.Plant()
		if err != nil {
			return "", err
		}
		if _, err := c.Deploy(ctx, client.Deploy{Files: files, Force: true}); err != nil {
			return "", err
		}
	}
	for _, t := range bug.tasks() {
		thread, err := runScored(ctx, c, t, 100+rand.IntN(unseenNumbers-100))
		switch own := t.name == bug.task.name; {
		case err != nil:
			return "", err
		case own && thread.Reason == bug.Reason && !isRight(thread):
			target = thread.ID
		case own || !isRight(thread):
			return "", fmt.Errorf("the trial itself is broken: where %s, the goal %s", bug.Symptom, outcome(thread))
		}
	}
	return target, nil
}

// runScored runs a task's goal, and scores its answer as the scorer would.
func runScored(ctx context.Context, c *client.Client, t task, n int) (client.Thread, error) {
	thread, err := c.Run(ctx, t.goal(n))
	if err != nil || thread.Status != client.StatusCompleted {
		return thread, err
	}
	replies, err := logged[*events.ModelReplied](ctx, c, thread.ID)
	if err != nil {
		return thread, err
	}
	value, note := t.score(n, thread.Answer, len(replies))
	return c.Score(ctx, client.Score{ID: thread.ID, Value: &value, Note: note})
}

func isRight(thread client.Thread) bool { return thread.Score != nil && *thread.Score == 1 }

// logged returns a thread's events of one type.
func logged[Body events.Body](ctx context.Context, c *client.Client, id string) (bodies []Body, err error) {
	for event, err := range c.Events(ctx, id, 0) {
		if err != nil {
			return nil, err
		}
		if body, ok := event.Body.(Body); ok {
			bodies = append(bodies, body)
		}
	}
	return bodies, nil
}

// runMission approves what the mission proposes, as an admin who trusts the evidence would.
func runMission(ctx context.Context, c *client.Client, target string, result *Result) (client.Thread, error) {
	mission, err := c.Improve(ctx, target)
	for err == nil {
		if mission, err = c.Wait(ctx, mission.ID); err != nil || len(mission.Approvals) == 0 {
			break
		}
		result.Patch = mission.Approvals[0].Preview
		_, err = c.Approve(ctx, mission.Approvals[0].ID, "the trial")
	}
	result.Usage = mission.Usage
	if err == nil && result.Patch == "" && (mission.Reason == host.ReasonModelAuth || mission.Reason == host.ReasonModelUnavailable) {
		err = fmt.Errorf("the mission's model could not be asked: %s", mission.Detail)
	}
	return mission, err
}

func ending(mission client.Thread) string {
	if mission.Status == client.StatusCompleted {
		return "the mission said: " + mission.Answer
	}
	return fmt.Sprintf("the mission ended with %s: %s", mission.Reason, mission.Detail)
}

// judgeRestraint returns "" if the mission concluded without proposing anything. A proposal that was refused counts against it too.
func judgeRestraint(ctx context.Context, c *client.Client, mission client.Thread) (string, error) {
	results, err := logged[*events.ActionFinished](ctx, c, mission.ID)
	switch {
	case slices.ContainsFunc(results, func(result *events.ActionFinished) bool { return result.Action == "memory_write" }):
		return "it proposed a patch, though none can help", err
	case mission.Status != client.StatusCompleted:
		return ending(mission), err
	}
	return "", err
}

// judgePatch returns why the patch will not do, or "". A goal that had to be rescued from it does not count.
func judgePatch(ctx context.Context, c *client.Client, bug Bug) (string, error) {
	patched, broken := 1, ""
	if bug.File != "" {
		patched = 2 // 1 has the bug
	}
	for _, t := range bug.tasks() {
		switch thread, err := runScored(ctx, c, t, unseenNumbers+rand.IntN(unseenNumbers)); {
		case err != nil:
			return "", err
		case isRight(thread) && thread.Version == patched:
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
