// Package projections folds events into values: a thread's state, its history,
// and the request that its model saw. It is the only place where state is
// derived, for the kernel, the command line and the console alike. It has no
// clock and does no I/O, and it makes no decision: that is the kernel's job.
package projections

import (
	"fmt"
	"slices"
	"time"

	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/protocol"
)

// State is a thread after some of its events. The zero State is a thread that
// does not exist yet. Only Apply changes it.
type State struct {
	ID  string
	Seq int
	// Created is nil before the first event, and once the thread is deleted.
	Created   *events.ThreadCreated
	Forked    *events.ThreadForked
	Deleted   bool
	CreatedAt time.Time
	UpdatedAt time.Time
	// Settings has the grant as it is now, with what has been revoked.
	Settings events.Settings
	// GrantChanges counts the changes to Settings.Grant.
	GrantChanges int
	Nonce        string
	// Parent spawned the thread. Attached says that it still works for that parent, having never ended.
	Parent   string
	Attached bool

	Status host.Status
	// Ended is how the thread ended, while its status is final.
	Ended   events.RunEnded
	EndedAt time.Time
	// Due is the cause of a run that is to start, or "".
	Due events.Cause
	// Stop and Suspend are signals that are still in force.
	Stop    bool
	Suspend bool
	// Inbox holds the messages that no run has been given yet: those of users, replies made during a wait, and what approvers said.
	Inbox []host.Message

	// Run is the latest run, or nil before the first.
	Run        *Run
	Checkpoint string
	// Answers are oldest first.
	Answers []*Answer
	// AgentsMD is the workspace's AGENTS.md as it was last read.
	AgentsMD  string
	History   History
	Spending  Spending
	CodeState CodeState
	// Quotas are the goal's call quotas, with what has been used of each.
	Quotas []Quota
	// Decisions holds every approval asked for, by its event's seq. It is nil for one that was never decided.
	Decisions map[int]*events.ApprovalDecided

	signalKeys  map[string]bool
	identities  identities
	attachments attachments
	waits       waits
	always      []standingApproval
	// repliedTo is the seq of the last answered request for a reply during a wait.
	repliedTo int
}

// Quota is one of a goal's call quotas, and how much of it has been used.
type Quota struct {
	protocol.Lease
	Used    int
	Granted time.Time
}

// Fold returns the state after a thread's events.
func Fold(log []events.Event) (*State, error) { return new(State).fold(log) }

func (s *State) fold(log []events.Event) (*State, error) {
	for _, e := range log {
		if err := s.Apply(e); err != nil {
			return nil, err
		}
	}
	return s, nil
}

// Apply folds in the next event. It refuses one that the kernel could not have
// written here, as in an exported file that was cut or edited.
func (s *State) Apply(e events.Event) error {
	if _, deleted := e.Body.(*events.ThreadDeleted); deleted {
		*s = State{ID: e.Thread, Seq: e.Seq, Deleted: true}
		return nil
	}
	_, first := e.Body.(*events.ThreadCreated)
	hadEnded := s.Status.Final()
	if e.Seq != s.Seq+1 || first != (s.Created == nil) || !s.apply(e) {
		return fmt.Errorf("the log of thread %s is damaged: event %d (%s) cannot follow event %d", e.Thread, e.Seq, e.Body.Type(), s.Seq)
	}
	if s.waits.any {
		s.setStatus(s.Status, e.Time) // a short sleep stops the time budget's clock, and its end starts it again
	}
	if _, forked := e.Body.(*events.ThreadForked); s.Status.Final() && (!hadEnded || forked) {
		s.EndedAt = e.Time
	}
	s.attachments.add(e)
	s.Seq, s.UpdatedAt = e.Seq, e.Time
	return nil
}

func (s *State) apply(e events.Event) (fits bool) {
	switch body := e.Body.(type) {
	case *events.ThreadCreated:
		s.created(e, body)
	case *events.ThreadForked:
		s.forked(e, body)
	case *events.StatusChanged:
		s.statusChanged(e, body)
	case *events.SignalReceived:
		s.signalled(e, body)
	case *events.RunStarted:
		if s.Running() {
			return false
		}
		s.runStarted(e, body)
	case *events.AgentsMDRead:
		if !s.Running() || len(s.Run.Steps) > 0 {
			return false
		}
		s.AgentsMD, s.Run.Input.Environment.AgentsMD = body.Text, body.Text
	case *events.RunEnded:
		if !s.Running() {
			return false
		}
		s.runEnded(e, body)
	case *events.AnswerScored:
		return s.scored(body)
	default:
		return s.Running() && s.hostCall(e)
	}
	return true
}

// Running reports whether a run is open, even if it waits or is suspended.
func (s *State) Running() bool { return s.Run != nil && s.Run.Ended == nil }

// Suspended reports whether the thread is suspended, or will be once its calls in flight have finished.
func (s *State) Suspended() bool { return s.Suspend || s.Status == host.StatusSuspended }

// HasSignal reports whether a signal with this key has been taken.
func (s *State) HasSignal(key string) bool { return s.signalKeys[key] }

func (s *State) created(e events.Event, body *events.ThreadCreated) {
	s.ID, s.Created, s.CreatedAt = e.Thread, body, e.Time
	s.Settings, s.Nonce, s.Parent, s.Attached = body.Settings, body.Nonce, body.Parent, body.Parent != ""
	s.Status, s.Due = host.StatusCreated, events.CauseGoal
	for i, turn := range body.Goal.History {
		// They have no event of their own, so they count up to -1.
		s.History.add(host.Message{Seq: i - len(body.Goal.History), Role: turn.Role, Text: turn.Text})
	}
	s.History.add(host.Message{Seq: e.Seq, Role: host.RoleUser, Text: protocol.WithReferences(body.Goal.Text, body.Goal.Attachments)})
	for _, lease := range body.Goal.Leases {
		s.Quotas = append(s.Quotas, Quota{Lease: lease, Granted: e.Time})
	}
}

// forked makes the copied events this thread's own past: their cost is the
// original's, and so are their signals and approvals.
func (s *State) forked(e events.Event, body *events.ThreadForked) {
	otherModel := body.Settings.Model != s.Settings.Model // format 1 has no ModelPinned
	s.Forked, s.CreatedAt, s.Nonce, s.Settings = body, e.Time, body.Nonce, body.Settings
	s.Settings.ModelPinned = s.Settings.ModelPinned || otherModel
	s.Parent, s.Attached = "", false
	s.GrantChanges++
	s.Stop, s.Suspend, s.signalKeys, s.Decisions = false, false, nil, nil
	s.always, s.waits.completions = nil, nil
	s.Spending.forked(s.UpdatedAt)
	s.identities.forked()
	s.disownAnswers()
	if s.Status.Final() {
		return
	}
	s.Status = host.StatusCreated
	if !s.Running() {
		return
	}
	s.releaseTransition(host.StatusSuspended)
	s.Run.Counted, s.Run.Replying = false, 0
	s.Run.Usage = protocol.Usage{}
	if batch := s.Run.Batch(); batch != nil {
		batch.forked()
	}
}

func (s *State) setStatus(status host.Status, at time.Time) {
	s.Status = status
	s.Spending.clock(status == host.StatusRunning && s.working(), at)
}

func (s *State) statusChanged(e events.Event, body *events.StatusChanged) {
	if body.Recovered {
		s.Spending.clock(false, s.UpdatedAt)
	}
	s.setStatus(body.Status, e.Time)
	switch {
	case body.Status.Final() && s.Due == events.CauseReview && !s.Stop:
		ended := *s.Run.Ended
		ended.Next = ""
		s.finish(ended)
	case body.Status.Final():
		s.finish(events.RunEnded{Status: body.Status, Reason: body.Reason, Detail: body.Detail})
	case body.Status == host.StatusRunning:
		s.askChildrenAgain()
	case body.Status == host.StatusWaiting:
		s.showQuestion(e.Seq)
	}
}

func (s *State) askChildrenAgain() {
	if s.Running() {
		if batch := s.Run.Batch(); batch != nil {
			batch.forgetWaitingChildren()
		}
	}
}

func (s *State) finish(ended events.RunEnded) {
	s.Ended, s.Due, s.Stop, s.Suspend, s.Attached = ended, "", false, false, false
	// After a stop, messages are kept for whenever a person carries the thread on.
	if s.Unread() > 0 && ended.Status != host.StatusStopped {
		s.Due = events.CauseFollowUp
	}
}

func (s *State) signalled(e events.Event, body *events.SignalReceived) {
	if body.Key != "" {
		if s.signalKeys == nil {
			s.signalKeys = map[string]bool{}
		}
		s.signalKeys[body.Key] = true
	}
	switch body.Signal {
	case protocol.SignalStop:
		s.Stop = true
	case protocol.SignalSuspend:
		s.Suspend = true
	case protocol.SignalResume:
		s.Suspend = false
		s.askChildrenAgain()
		s.releaseTransition(host.StatusSuspended)
	case protocol.SignalRetry:
		s.Due = events.CauseRetry
	case protocol.SignalRevoke:
		s.Settings.Grant.Withhold = append(slices.Clip(s.Settings.Grant.Withhold), body.Text)
		s.GrantChanges++
	case protocol.SignalEvent:
		s.signalArrived(e, body)
	case protocol.SignalInject:
		s.signalArrived(e, body)
		s.Inbox = append(s.Inbox, host.Message{Seq: e.Seq, Role: host.RoleUser, Text: protocol.WithReferences(body.Text, body.Attachments)})
		s.releaseTransition(host.StatusWaiting)
		if s.Status.Final() && s.Due == "" {
			s.Due = events.CauseFollowUp
		}
	}
}

func (s *State) releaseTransition(status host.Status) {
	if !s.Running() {
		return
	}
	if step := s.Run.Pending(); step != nil {
		if asked, ok := step.Event.Body.(*events.TransitionRequested); ok && asked.Status == status {
			step.Done = true
		}
	}
}

func (s *State) runStarted(e events.Event, body *events.RunStarted) {
	switch body.Cause {
	case events.CauseGoal, events.CauseFollowUp, events.CauseRetry:
		s.Spending.renew()
	case events.CauseRescue:
		s.Checkpoint = ""
		// A version that was rolled back may have used every iteration in vain. Its tokens and cost stay spent.
		if s.Run != nil && (s.Run.Ended.Verdict == events.VerdictSuspect || s.Run.Ended.Verdict == events.VerdictNeutral) {
			s.Spending.Spent.Iterations = s.Run.iterationsBefore
		}
	case events.CauseFork, events.CauseEngine, events.CauseReview:
	}
	// A file that the model rejects must not fail every later message too.
	if body.Cause == events.CauseFollowUp && s.Run != nil && s.Run.ModelError == host.ModelInvalid {
		s.attachments.refusedAt = s.Run.EndedSeq
	}
	if body.Settings != nil {
		s.Settings = *body.Settings
		s.GrantChanges++
	}
	s.identities.runStarted(body.Cause, s.Checkpoint != "")
	s.waits.runStarted(body.Cause, s.Checkpoint != "")
	s.History.add(s.Inbox...)
	s.Inbox, s.Due, s.Ended = nil, "", events.RunEnded{}
	previous := s.Run
	if s.Run = newRun(e.Seq, body, s.input(body.Environment)); previous != nil {
		s.Run.requests.trusted = previous.requests.trusted
		if ended := previous.Ended; body.Cause == events.CauseRescue && ended != nil && ended.Verdict != events.VerdictNeutral {
			s.Run.Rescues = ended.Version
		}
	}
	s.Run.iterationsBefore = s.Spending.Spent.Iterations
	s.setStatus(host.StatusRunning, e.Time)
}

func (s *State) input(environment host.Environment) host.Input {
	if environment.Workspace != "" {
		environment.AgentsMD = s.AgentsMD
	}
	return host.Input{
		Environment: environment,
		Goal:        protocol.WithReferences(s.Created.Goal.Text, s.Created.Goal.Attachments), History: slices.Clip(s.History.Messages), Checkpoint: s.Checkpoint,
		Settings: host.Settings{
			Agent: s.Settings.Agent, Instructions: s.Settings.Instructions, ContextTokens: s.Settings.ContextTokens,
			OutputSchema: s.Settings.OutputSchema, CodeSteps: s.Settings.CodeSteps, CheckpointBytes: s.Settings.CheckpointBytes,
		},
	}
}

func (s *State) runEnded(e events.Event, body *events.RunEnded) {
	s.Run.Ended, s.Run.EndedSeq, s.Run.EndedAt = body, e.Seq, e.Time
	s.History.closeCalls()
	if body.Next != "" {
		s.Due = body.Next
		s.setStatus(s.Status, e.Time) // a review stops the time budget's clock
		return
	}
	s.addAnswer(e.Time)
	s.setStatus(body.Status, e.Time)
	s.finish(*body)
}
