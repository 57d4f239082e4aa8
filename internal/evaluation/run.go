package evaluation

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/skein/skein/actors"
	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/protocol"
)

const (
	// endKey marks the stop of a run that still waits after the case's last message.
	endKey = "evaluation-end"
	// maxResumes bounds how often a run that suspends itself is resumed.
	maxResumes = 100
)

// testCase is a goal, its follow-ups, and what was expected of each answer.
type testCase struct {
	name      string
	goal      protocol.Goal
	followUps []protocol.Signal
	// expects has one text for the goal, and one for each follow-up.
	expects []string
	// key tells the case from all others.
	key string
	// stored is the thread that it was made from, or nil.
	stored *recording
}

func (c *comparison) loadCase(ctx context.Context, name string) (*testCase, error) {
	if cases := c.request.Cases; len(cases) > 0 {
		position, err := strconv.Atoi(name)
		if err != nil || position < 1 || position > len(cases) {
			return nil, protocol.ErrInvalid.Errorf("the cursor belongs to other cases; send the same request at each step")
		}
		line, repeats := cases[position-1], 0
		for _, earlier := range cases[:position-1] {
			if earlier.Text == line.Text { // a goal that is given twice is two tries
				repeats++
			}
		}
		name, line.ID = cmp.Or(line.ID, name), ""
		return &testCase{name: name, goal: line.Goal, expects: []string{line.Expect}, key: digest(line.Goal, repeats)}, nil
	}
	stored, err := c.read(ctx, name)
	if err != nil {
		return nil, err
	}
	t := &testCase{name: name, goal: stored.state.Created.Goal, followUps: stored.followUps, stored: stored}
	t.key = digest(name, stored.state.Nonce, len(t.followUps), c.reusesStoredReplies())
	if t.goal.Attachments, err = c.Engine.LoadAttachments(ctx, name, t.goal.Attachments); err != nil {
		return nil, err
	}
	for i := range t.followUps {
		if t.followUps[i].Attachments, err = c.Engine.LoadAttachments(ctx, name, t.followUps[i].Attachments); err != nil {
			return nil, err
		}
	}
	t.expects = make([]string, len(stored.ends))
	for turn, seq := range stored.ends {
		if answer := stored.state.AnswerAt(seq); answer != nil {
			t.expects[turn] = answer.Expect
		}
	}
	return t, nil
}

// pair is the two runs of one case.
type pair struct {
	protocol.CaseResult
	// paid is what this evaluation has paid for the case, at this step or before a restart.
	paid               protocol.Usage
	overBudget, outage bool
}

// runPair runs the baseline and then the candidate, which reuses the baseline's replies for as long as it makes the same requests.
func (c *comparison) runPair(ctx context.Context, name string, allowance protocol.Budget) (pair, error) {
	p := pair{CaseResult: protocol.CaseResult{Case: name}}
	err := c.compare(ctx, &p, allowance)
	if errors.Is(err, protocol.ErrNotFound) || errors.Is(err, protocol.ErrDamaged) {
		// Its thread has been deleted or lost since the plan was made.
		p, err = pair{CaseResult: protocol.CaseResult{Case: name, Baseline: protocol.CaseRun{Note: err.Error()}}, paid: p.paid}, nil
	}
	p.decide()
	return p, err
}

// decide sets what follows from the two runs.
func (p *pair) decide() {
	p.Simulated = len(p.Baseline.Simulated)+len(p.Candidate.Simulated) > 0
	switch before, after := p.Baseline.Score, p.Candidate.Score; {
	case before == nil || after == nil:
		p.Outcome = protocol.Unscored
	case *after > *before:
		p.Outcome = protocol.Better
	case *after < *before:
		p.Outcome = protocol.Worse
	default:
		p.Outcome = protocol.Same
	}
}

func (c *comparison) compare(ctx context.Context, p *pair, allowance protocol.Budget) error {
	t, err := c.loadCase(ctx, p.Case)
	if err != nil {
		return err
	}
	t.goal.Priority = protocol.PriorityBatch
	p.Case, p.Goal, p.Expect = t.name, shown(t.goal.Text), shown(t.expects[len(t.expects)-1])
	mark, key := events.Evaluation{ID: c.Report.ID}, t.key
	if t.stored != nil {
		mark.Recordings, mark.Dates = t.stored.asRecordings(c.reusesStoredReplies()), t.stored.dates
	}
	if c.request.Fresh {
		key += c.Report.ID
	}
	scores := &scorer{comparison: c, testCase: t, pair: p, allowance: allowance, known: map[string]rating{}}
	for i, s := range []side{c.baseline, c.candidate} {
		mark.Code, mark.Config = s.code, s.Blob
		run, err := c.run(ctx, t, s, key, mark, allowance, &p.paid)
		if err != nil {
			return err
		}
		result := []*protocol.CaseRun{&p.Baseline, &p.Candidate}[i]
		*result = describe(run, len(t.followUps))
		if !run.conclusive() {
			p.overBudget, p.outage, result.Note = run.overBudget, !run.overBudget, run.outage
			return nil
		}
		if err := scores.score(ctx, run, result); err != nil || p.overBudget {
			return err
		}
		// The candidate's run depends on the baseline's.
		key, mark.Dates = run.state.ID, run.dates
		mark.Recordings = slices.Concat(mark.Recordings, run.asRecordings(true))
	}
	return nil
}

// run returns one side's run of a case, and adds what this evaluation has paid for it. It finds the thread if there
// is one. An earlier attempt that was cut short is followed by another, which reuses its replies.
func (c *comparison) run(ctx context.Context, t *testCase, s side, key string, mark events.Evaluation, allowance protocol.Budget, paid *protocol.Usage) (*recording, error) {
	settings, err := s.Settings(t.goal)
	if err != nil {
		return nil, fmt.Errorf("case %s: %w", t.name, err)
	}
	var awaited []protocol.Signal
	if t.stored != nil {
		awaited = t.stored.awaited
		settings.Grant.Allow = slices.Concat(settings.Grant.Allow, t.stored.state.Created.Inherited)
	}
	key = digest(key, s.Digest, s.code, c.Engine.Surroundings(ctx, settings))
	for attempt := 1; ; attempt++ {
		mark.Allowance = allowance.Less(*paid)
		settings.Evaluation = new(mark)
		id := fmt.Sprintf("eval-%s-%d", key, attempt)
		created := events.ThreadCreated{Goal: t.goal, Settings: settings, Nonce: protocol.NewID()}
		created.Goal.Priority = protocol.PriorityBatch
		reply, err := c.Engine.DoWithRetry(ctx, actors.Command{Op: actors.OpSubmit, Thread: id, Created: &created, Events: awaited, Wait: true})
		if errors.Is(err, protocol.ErrConflict) || err == nil && reply.Thread.Evaluation == nil {
			continue // the id is that of a deleted thread, or of somebody else's
		}
		if err == nil {
			err = c.converse(ctx, reply.Thread, t.followUps)
		}
		if err != nil {
			return nil, err
		}
		run, err := c.read(ctx, id)
		if err != nil {
			return nil, err
		}
		if run.state.Settings.Evaluation.ID == c.Report.ID {
			*paid = paid.Add(run.paid)
		}
		if run.conclusive() || run.state.Nonce == created.Nonce {
			return run, nil
		}
		mark.Recordings = slices.Concat(mark.Recordings, run.asRecordings(true))
		if len(mark.Dates) == 0 {
			mark.Dates = run.dates
		}
	}
}

// converse sends each follow-up once the thread has settled, and leaves the thread ended. Signals with a key are idempotent.
func (c *comparison) converse(ctx context.Context, thread protocol.Thread, followUps []protocol.Signal) error {
	for sent, resumes := 0, 0; ; {
		signal := protocol.Signal{ID: thread.ID}
		switch {
		case thread.Status == host.StatusSuspended && resumes < maxResumes:
			signal.Signal = protocol.SignalResume
			resumes++
		case sent < len(followUps) && thread.Status != host.StatusSuspended && !isOutage(thread.Reason):
			signal = followUps[sent]
			signal.ID, signal.Key = thread.ID, fmt.Sprint("evaluation-", sent)
			sent++
		case !thread.Status.Final():
			signal.Signal, signal.Key = protocol.SignalStop, endKey
		default:
			return nil
		}
		reply, err := c.Engine.DoWithRetry(ctx, actors.Command{Op: actors.OpSignal, Thread: thread.ID, Signal: &signal, Wait: true})
		if thread = reply.Thread; err != nil || signal.Key == endKey {
			return err
		}
	}
}

// describe reports a run's last answer and its cost.
func describe(run *recording, lastTurn int) protocol.CaseRun {
	_, ended := run.endOf(lastTurn)
	note := ended.Detail
	switch waiting := run.stranded; {
	case waiting.Question != "":
		note = shown("The case has no reply to its question: " + waiting.Question)
	case waiting.WaitingFor != "":
		note = strings.TrimSpace(fmt.Sprint("The case does not have what it waited for: ", waiting.WaitingFor, " ", waiting.Event))
	}
	return protocol.CaseRun{
		Thread: run.state.ID, Status: ended.Status, Reason: ended.Reason, Answer: shown(ended.Answer), Note: note,
		Simulated: run.simulated, RunCost: run.cost,
	}
}

func shown(text string) string { return protocol.Cut(text, protocol.MaxShownAnswerBytes) }
