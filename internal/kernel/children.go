package kernel

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/projections"
	"github.com/skein/skein/protocol"
)

// SpawnAction is the action that starts a child thread and returns its answer.
const SpawnAction = "spawn_thread"

// SpawnArguments are SpawnAction's.
type SpawnArguments struct {
	Goal    string   `json:"goal"`
	Agent   string   `json:"agent"`
	Actions []string `json:"actions"`
}

// family is the state that keeps a thread in step with its parent and its children.
//
// A parent whose children all wait does so too, and leaves memory. So a child that runs again does
// nothing until its parent is stored as running. After a crash at any point, one of the two is then unfinished,
// and recovery wakes it.
//
// A forwarded signal is lost in a crash, or if the child does not exist yet. So a new child also asks its
// parent, whose answer repeats the signals that are in force.
type family struct {
	mustNotifyParent bool
	// fresh is set until the thread first settles. Until then its parent cannot have a stale report that it waits.
	fresh bool
	// resumed says that the thread has taken a resume, which may be newer than its parent's answer.
	resumed bool
	// toResume holds the children that have yet to hear that their parent was resumed.
	toResume map[string]bool
}

func (k *Kernel) parentNotified() bool {
	if k.state.Parent == "" || !k.mustNotifyParent {
		return true
	}
	if !k.hasJob(parentJob) && !k.draining {
		job := k.startJob(parentJob, -1)
		k.afterBarrier(job, WakeParent{Job: job, Parent: k.state.Parent, Fresh: k.fresh})
	}
	return false
}

// Orders are a parent's answer to a child that is about to run.
type Orders struct {
	// Wanted says that the parent still waits for the child.
	Wanted    bool     `json:"wanted,omitzero"`
	Suspended bool     `json:"suspended,omitzero"`
	Withheld  []string `json:"withheld,omitempty"`
}

// ParentAwake takes the answer to a WakeParent. A child that is no longer wanted stops.
func (k *Kernel) ParentAwake(now time.Time, job ID, orders Orders) {
	if k.finishJob(now, job) == nil {
		return
	}
	k.mustNotifyParent = false
	s := k.state
	for _, pattern := range orders.Withheld {
		if !slices.Contains(s.Settings.Grant.Withhold, pattern) {
			k.receive(protocol.Signal{Signal: protocol.SignalRevoke, Text: pattern})
		}
	}
	switch {
	case !s.Attached || s.Stop:
	case !orders.Wanted:
		k.receive(protocol.Signal{Signal: protocol.SignalStop, Text: "Its parent no longer waits for it."})
	case orders.Suspended && !s.Suspend && !k.resumed:
		k.receive(protocol.Signal{Signal: protocol.SignalSuspend})
	}
	k.advance()
}

// ChildMoved has the thread wait for a child again, if it still wants its answer.
// It returns ErrBusy until the thread has had its own parent's orders, which are the child's too.
func (k *Kernel) ChildMoved(now time.Time, child string, fresh bool) (Orders, error) {
	k.setTime(now)
	for _, call := range k.children() {
		if call.Started.Child != child {
			continue
		}
		if j := k.jobOf(call.Started.Index); j != nil {
			j.askAgain = j.askAgain || !fresh
		} else if call.Waiting != nil && !k.state.Suspend {
			k.emit(&events.StatusChanged{Status: host.StatusRunning})
		}
		k.Wake(now)
		if k.hasJob(parentJob) {
			return Orders{}, protocol.ErrBusy.Errorf("thread %s is waking its own parent; ask again", k.id)
		}
		j := k.jobOf(call.Started.Index)
		wanted := !k.state.Stop && k.ending == nil && (j == nil || j.kind != stopJob)
		return Orders{Wanted: wanted, Suspended: k.state.Suspend, Withheld: k.state.Settings.Grant.Withhold}, nil
	}
	return Orders{}, nil
}

// children returns the calls whose children have not answered.
func (k *Kernel) children() (calls []*projections.Call) {
	if !k.state.Running() || k.state.Run.Batch() == nil {
		return nil
	}
	batch := k.state.Run.Batch()
	for i := range batch.Calls {
		if call := &batch.Calls[i]; call.Started != nil && call.Started.Child != "" && call.Result == nil {
			calls = append(calls, call)
		}
	}
	return calls
}

// stopChild has a call's child stopped, and records the call's result once it has ended. The call stays open until
// then, so a crash cannot lose the stop, and the result can carry what the child really spent.
func (k *Kernel) stopChild(call *projections.Call, result *events.ActionFinished) {
	job := k.startJob(stopJob, result.Index)
	k.jobOf(result.Index).result = result
	k.afterBarrier(job, StopChild{Job: job, Child: call.Started.Child})
}

// ChildStopped takes what a stopped child has spent. If that is nil the child could not be reached, and its whole share is charged.
func (k *Kernel) ChildStopped(now time.Time, id ID, spent *events.Spent) {
	j := k.finishJob(now, id)
	if j == nil {
		return
	}
	j.result.Spent = cmp.Or(spent, wholeShare(k.state.Run.Batch().Calls[j.index].Started.Budget))
	k.emit(j.result)
	k.Flush()
	k.advance()
}

// allocateChild names a new child and sets its share of the remaining budget. The parent, and each spawn still
// to come in the batch, gets an equal share.
func (k *Kernel) allocateChild(batch *projections.Batch, started *events.ActionStarted, arguments string) error {
	s := k.state
	goal, err := spawnArguments(arguments)
	if err := cmp.Or(err, k.checkDelegate(goal.Agent)); err != nil {
		return err
	}
	if s.Spending.Children >= protocol.MaxChildren {
		return fmt.Errorf("a thread may spawn at most %d children; do the rest of the work here", protocol.MaxChildren)
	}
	taken, shares := s.Spending.Spent, 1
	for _, call := range batch.Calls {
		switch {
		case call.Name != SpawnAction || call.Result != nil:
		case call.Started == nil:
			shares++
		default:
			taken = taken.Add(*wholeShare(call.Started.Budget))
		}
	}
	shares = min(shares, protocol.MaxChildren-s.Spending.Children+1)
	limits := s.Settings.Budget
	// A child may make asidesPerIteration asides for each iteration of its share, so both must be left.
	used := max(taken.Iterations, (taken.Asides+asidesPerIteration-1)/asidesPerIteration)
	share := protocol.Budget{Iterations: new((s.MaxIterations() - used) / shares)}
	if limits.Tokens != nil {
		share.Tokens = new((*limits.Tokens - taken.Usage.Tokens()) / shares)
	}
	if limits.USD != nil {
		share.USD = new((*limits.USD - taken.Usage.USD) / float64(shares))
	}
	if limits.Time != nil {
		share.Time = new(*limits.Time - protocol.Duration(s.Spending.Elapsed(k.now)))
	}
	if share.Validate() != nil || !paysForACall(share, &s.Spending) {
		return errors.New("too little of the budget is left to share with a child; finish the work here")
	}
	started.Child = protocol.Cut(k.id, 100) + "-" + events.Hash([]byte(started.Key))[:12]
	started.Budget = share
	return nil
}

// paysForACall reports whether a share covers the average model call so far. A child with less would fail at
// once.
func paysForACall(share protocol.Budget, spending *projections.Spending) bool {
	calls, usage := max(1, spending.Spent.ModelCalls()), spending.Spent.Usage
	return (share.Tokens == nil || *share.Tokens >= usage.Tokens()/calls) && (share.USD == nil || *share.USD >= usage.USD/float64(calls))
}

func wholeShare(share protocol.Budget) *events.Spent {
	spent := &events.Spent{Iterations: *share.Iterations, Asides: asidesPerIteration * *share.Iterations}
	if share.Tokens != nil {
		spent.Usage.InputTokens, spent.Usage.Estimated = *share.Tokens, true
	}
	if share.USD != nil {
		spent.Usage.USD, spent.Usage.Estimated = *share.USD, true
	}
	return spent
}

func spawnArguments(text string) (protocol.Goal, error) {
	var arguments SpawnArguments
	if err := protocol.Unmarshal([]byte(text), &arguments); err != nil {
		return protocol.Goal{}, err
	}
	goal := protocol.Goal{Text: strings.TrimSpace(arguments.Goal), Agent: arguments.Agent, Actions: arguments.Actions}
	return goal, goal.Validate()
}

// checkDelegate says why the thread may not hand work to the agent of that name, if it may not.
func (k *Kernel) checkDelegate(name string) error {
	own := k.state.Settings
	if name == "" || name == own.Agent {
		return nil
	}
	var delegates []string
	if agent := k.world.Agent(own.Agent); agent != nil {
		delegates = slices.DeleteFunc(slices.Clone(agent.Delegates), func(delegate string) bool {
			_, granted := own.Grant.Delegates[delegate]
			return !granted
		})
	}
	switch {
	case slices.Contains(delegates, name):
		return nil
	case len(delegates) == 0:
		return fmt.Errorf("this agent may not delegate to %.100q or any other; leave agent out", name)
	}
	return fmt.Errorf("this agent may not delegate to %.100q; name one of: %s", name, strings.Join(delegates, ", "))
}

// childSettings returns the thread's own settings or, if the goal names another agent, that agent's. Either way
// the child is bound by the thread's revocations and by the narrowing of every goal above it.
func (k *Kernel) childSettings(goal protocol.Goal, inherited [][]string, share protocol.Budget) events.Settings {
	settings := k.state.Settings
	// A delegate that has been removed since the call started keeps only its name: its child exists, or is refused.
	if delegate := k.world.Agent(goal.Agent); goal.Agent != "" && goal.Agent != settings.Agent && delegate != nil {
		goal.Budget = share
		return settingsUnder(delegate, goal, inherited, settings)
	}
	settings.Agent, settings.OutputSchema, settings.Budget = cmp.Or(goal.Agent, settings.Agent), "", share
	if goal.Actions != nil {
		settings.Grant.Allow = append(slices.Clip(settings.Grant.Allow), goal.Actions)
	}
	return settings
}

// child describes the thread that a started call spawns. It gets no action that
// is under a quota, which two threads could not count together.
func (k *Kernel) child(call *projections.Call, run RunAction) *Child {
	s, key := k.state, run.Key
	goal, _ := spawnArguments(run.Call.Arguments) // allocateChild has checked them
	goal.Labels, goal.MemoryScope, goal.Owner = s.Created.Goal.Labels, s.Created.Goal.MemoryScope, s.Created.Goal.Owner
	goal.ID, goal.Attachments = call.Started.Child, k.attachmentsForChild(goal.Text)
	goal.Priority = s.Created.Goal.Priority
	if goal.Agent == "" || goal.Agent == s.Settings.Agent {
		goal.Agent, goal.Instructions = s.Created.Goal.Agent, s.Created.Goal.Instructions
	}
	inherited := k.inherited()
	if narrowed := s.Created.Goal.Actions; narrowed != nil {
		inherited = append(slices.Clip(inherited), narrowed)
	}

	settings := k.childSettings(goal, inherited, call.Started.Budget)
	grant := &settings.Grant
	grant.Private, grant.Withhold = nil, slices.Clone(grant.Withhold)
	for _, quota := range s.Quotas {
		grant.Withhold = append(grant.Withhold, quota.Actions)
	}
	depth := s.Created.Depth + 1
	if depth >= protocol.MaxSpawnDepth {
		grant.Withhold = append(grant.Withhold, SpawnAction)
	}
	child := &Child{ID: goal.ID, Created: events.ThreadCreated{
		Goal: goal, Settings: settings, Nonce: NonceFrom(key), Parent: k.id, Depth: depth, Inherited: inherited,
		Traceparent: s.Created.Traceparent,
	}}
	if call.Resumes() != nil {
		child.Signals = append(child.Signals, protocol.Signal{ID: goal.ID, Signal: protocol.SignalRetry, Key: fmt.Sprint("parent-run-", s.Run.Seq)})
	}
	if k.toResume[goal.ID] {
		delete(k.toResume, goal.ID)
		child.Signals = append(child.Signals, protocol.Signal{ID: goal.ID, Signal: protocol.SignalResume})
	}
	if signal := relayed(call); signal != nil {
		if signal.Signal == protocol.SignalInject {
			signal.Attachments = k.attachmentsForChild(signal.Text)
		}
		child.Signals = append(child.Signals, *signal)
	}
	return child
}
