package kernel_test

import (
	"bytes"
	"encoding/json"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/kernel"
	"github.com/skein/skein/projections"
	"github.com/skein/skein/protocol"
)

const writeQuota = 2

// ledger is what the outside world has seen. The checkers hold the disk against it.
type ledger struct {
	tokens int
	blobs  map[string]events.Blob
	asked  []protocol.Approval
	// Acknowledged to a client:
	goals     []string
	messages  []protocol.Signal
	events    []protocol.Signal
	decisions []protocol.Decision
	completed []protocol.Completion
	scores    []sentScore
	rescues   []sentRescue
	// records is what the supervisor reads.
	records []events.RunRecord
	// pending holds the keys of the calls that a tool will complete later.
	pending []string
	// By thread and arguments:
	approved map[string]bool
	keys     map[string]string
	// By thread:
	writes, ownWrites map[string]int
	// By the thread at the root of a tree:
	mustAsk, evaluated map[string]bool
	// By idempotency key:
	calls map[string]string
}

func newLedger() ledger {
	return ledger{
		blobs: map[string]events.Blob{}, approved: map[string]bool{}, keys: map[string]string{}, calls: map[string]string{},
		writes: map[string]int{}, ownWrites: map[string]int{}, mustAsk: map[string]bool{}, evaluated: map[string]bool{},
	}
}

func (l *ledger) token() string {
	l.tokens++
	return "k" + strconv.Itoa(l.tokens) + "k"
}

func count[T events.Body](log []events.Event, match func(T) bool) (n int) {
	for _, e := range log {
		if body, ok := e.Body.(T); ok && match(body) {
			n++
		}
	}
	return n
}

func (s *sim) log(id string) []events.Event {
	if s.disk[id] == nil {
		return nil
	}
	return s.disk[id].events
}

func (s *sim) checkAction(id string, run kernel.RunAction) {
	call := id + run.Call.Arguments
	if !startIsStored(s.log(id), run.Call) {
		s.failf(id, "%s %s began before its start was on disk", run.Call.Name, run.Call.Arguments)
	}
	if strings.HasPrefix(run.Call.Name, "guarded") && !s.approved[call] && !inherited(s.log(id), run.Call) {
		s.failf(id, "%s %s ran unapproved", run.Call.Name, run.Call.Arguments)
	}
	if other, used := s.calls[run.Key]; used && (other != call || run.Effect == host.EffectWrite) {
		s.failf(id, "the write %s ran twice, or has the key of %s", run.Call.Arguments, other)
	}
	s.calls[run.Key] = call
	earlier, again := s.keys[call]
	if run.Call.Arguments == ownWrite {
		again = false
		goals := 1 + count(s.log(id), func(e *events.RunStarted) bool { return e.Cause == events.CauseFollowUp })
		if s.ownWrites[id]++; s.ownWrites[id] > 2*goals {
			s.failf(id, "the loop's own write ran %d times for %d goals", s.ownWrites[id], goals)
		}
	}
	switch name := run.Call.Name; {
	case name == "forbidden" || name == "no such.tool":
		s.failf(id, "%s ran", name)
	case again && (name == "write" || name == "guarded"):
		s.failf(id, "the write %s ran twice", run.Call.Arguments)
	case again && name == "idempotent" && earlier != run.Key:
		s.failf(id, "%s was repeated under another key", run.Call.Arguments)
	case name == "write":
		if s.writes[id]++; id == "t3" && s.writes[id] > writeQuota || strings.HasPrefix(id, "t3-") {
			s.failf(id, "it wrote more than its quota allows")
		}
	}
	s.keys[call] = run.Key
}

func (s *sim) checkApproved(id string, run kernel.RunAction) {
	name := run.Call.Name
	if strings.Contains(run.Call.Arguments, sensitive) && !s.approved[id+run.Call.Arguments] && !inherited(s.log(id), run.Call) {
		s.failf(id, "the edit %s ran, though nobody was shown its warning", run.Call.Arguments)
	}
	if root, _, _ := strings.Cut(id, "-"); s.mustAsk[root] && run.Effect != host.EffectRead && !s.approved[id+run.Call.Arguments] {
		s.failf(id, "%s %s ran unapproved in a fork that is not live", name, run.Call.Arguments)
	}
}

// checkStored holds after every append, so a crash cannot leave it broken.
func (s *sim) checkStored(entry events.Entry) {
	id, tokens := entry.Thread, 0
	for _, e := range s.log(id) {
		switch body := e.Body.(type) {
		case *events.ThreadForked:
			tokens = 0
		case *events.ModelReplied:
			tokens += body.Usage.Tokens()
		case *events.AnswerScored:
			tokens += body.Usage.Tokens()
		}
	}
	if listed := s.disk[id].thread.Usage.Tokens(); listed != tokens {
		s.failf(id, "it has used %d tokens, but the index says %d", tokens, listed)
	}
	if len(entry.Runs) == 0 {
		return
	}
	for _, other := range s.ids {
		child := s.disk[other].thread
		if child.Parent == id && s.disk[id].thread.Status.Final() && len(child.Approvals) > 0 && !hasEnded(s.log(other)) {
			s.failf(id, "it has ended, but its child %s still waits for approval", other)
		}
	}
}

func hasEnded(log []events.Event) bool {
	return count(log, func(e *events.RunEnded) bool { return e.Next == "" })+count(log, func(e *events.StatusChanged) bool { return e.Status.Final() }) > 0
}

// checkChildUsage leaves out trees in which a person or a retry gave a child a budget of its own.
func (s *sim) checkChildUsage(id string) {
	tokens := 0
	for _, other := range s.ids {
		if !strings.HasPrefix(other, id+"-") {
			continue
		}
		tokens += s.disk[other].thread.Usage.Tokens() - s.disk[other].thread.ScorerUsage.Tokens()
		if count(s.log(other), func(e *events.SignalReceived) bool {
			return e.Signal == protocol.SignalRetry || e.Signal == protocol.SignalInject
		}) > 0 {
			return
		}
	}
	if charged := s.disk[id].thread.ChildUsage.Tokens(); charged != tokens {
		s.failf(id, "its descendants used %d tokens, and it was charged %d", tokens, charged)
	}
}

func startIsStored(log []events.Event, call host.Call) bool {
	var batch []host.Call
	asked := 0
	return slices.ContainsFunc(log, func(e events.Event) bool {
		switch body := e.Body.(type) {
		case *events.ActionsRequested:
			batch = slices.Clone(body.Calls)
		case *events.ApprovalRequested:
			asked = body.Index
		case *events.ApprovalDecided:
			if body.Arguments == call.Arguments {
				batch[asked].Arguments = body.Arguments
			}
		}
		started, ok := e.Body.(*events.ActionStarted)
		return ok && batch[started.Index].Arguments == call.Arguments
	})
}

// inherited reports whether a fork is repeating a read that had begun, with approval, in its original.
func inherited(log []events.Event, call host.Call) bool {
	for i, e := range slices.Backward(log) {
		if _, forked := e.Body.(*events.ThreadForked); forked {
			return call.Name == "guarded_read" && startIsStored(log[:i], call)
		}
	}
	return false
}

var validName = regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`)

// checkRequest is as strict as the strictest provider.
func (s *sim) checkRequest(id string, request kernel.CallModel) {
	if len(s.log(id)) < request.Seq {
		s.failf(id, "the model was asked before request %d was on disk", request.Seq)
	}
	ids := map[string]bool{}
	var open []string
	for i, m := range request.Messages {
		switch {
		case m.Role == host.RoleTool && (len(open) == 0 || open[0] != m.CallID):
			s.failf(id, "request %d: message %d is a result without a call", request.Seq, i)
		case m.Role == host.RoleTool:
			open = open[1:]
		case len(open) > 0:
			s.failf(id, "request %d: message %d follows a call without a result", request.Seq, i)
		}
		if strings.TrimSpace(m.Text) == "" && len(m.Calls) == 0 {
			s.failf(id, "request %d: message %d is empty", request.Seq, i)
		}
		for _, call := range m.Calls {
			var arguments map[string]json.RawMessage
			if ids[call.ID] || !validName.MatchString(call.ID) || !validName.MatchString(call.Name) || json.Unmarshal([]byte(call.Arguments), &arguments) != nil {
				s.failf(id, "request %d: message %d has the bad call %+v", request.Seq, i, call)
			}
			ids[call.ID], open = true, append(open, call.ID)
		}
	}
	if len(open) > 0 {
		s.failf(id, "request %d ends on a call without a result", request.Seq)
	}
}

func (s *sim) checkReplayed(id string, live *projections.State) {
	if live.Created == nil {
		return
	}
	replayed, err := projections.Fold(s.log(id))
	if err != nil {
		s.failf(id, "%v", err)
	}
	type view struct {
		Thread   protocol.Thread
		History  []host.Message
		Inbox    []host.Message
		Spent    events.Spent
		Settings events.Settings
		Code     map[string]string
	}
	see := func(state *projections.State) []byte {
		return protocol.Marshal(view{state.Thread(), state.History.Messages, state.Inbox, state.Spending.Spent, state.Settings, state.CodeState.Values})
	}
	if !bytes.Equal(see(live), see(replayed)) {
		s.failf(id, "the live state differs from the replayed one:\n%s\n%s", see(live), see(replayed))
	}
	if indexed := s.disk[id].thread.Status; indexed != live.Status {
		s.failf(id, "it is %s, but the index says %s", live.Status, indexed)
	}
}

func (s *sim) checkAtRest() {
	for _, id := range s.goals {
		if s.disk[id] == nil {
			s.failf(id, "its goal was acknowledged, and is lost")
		}
	}
	for _, decision := range s.decisions {
		id, _ := protocol.ApprovalThread(decision.ID)
		if count(s.log(id), func(d *events.ApprovalDecided) bool { return d.By == decision.By }) != 1 {
			s.failf(id, "the decision on %s was acknowledged, and is lost", decision.ID)
		}
	}
	for _, message := range s.messages {
		state, _ := projections.Fold(s.log(message.ID))
		read := slices.DeleteFunc(slices.Concat(state.History.Messages, state.Inbox), func(m host.Message) bool { return m.Text != message.Text })
		if len(read)+answers(s.log(message.ID), message.Text) != 1 || state.Unread() > 0 && state.Status != host.StatusStopped {
			s.failf(message.ID, "the message %s was acknowledged, and delivered %d times with %d unread", message.Text, len(read), len(state.Inbox))
		}
	}
	s.checkAcknowledgedWaits()
	s.checkAcknowledgedScores()
	s.checkAcknowledgedRescues()
	for _, id := range s.ids {
		s.checkSnapshots(id)
		s.checkWaits(id)
		s.checkRevoked(id)
		s.checkRescued(id)
		s.checkScores(id)
		s.checkEvaluation(id)
		s.checkEnded(id)
		s.checkChildUsage(id)
	}
}

func (s *sim) checkEnded(id string) {
	log, thread := s.log(id), s.disk[id].thread
	if (thread.Status == host.StatusCompleted) != (strings.TrimSpace(thread.Answer) != "") {
		s.failf(id, "it is %s with the answer %q", thread.Status, thread.Answer)
	}
	for _, e := range log {
		if ended, ok := e.Body.(*events.RunEnded); ok && (strings.Contains(ended.Detail, "diverged") || ended.Verdict == events.VerdictFault && ended.Version == 0) {
			s.failf(id, "a run faulted that should not have, at event %d: %s", e.Seq, ended.Detail)
		}
	}
	calls := 0
	count(log, func(e *events.ActionsRequested) bool { calls += len(e.Calls); return false })
	if results := count(log, func(*events.ActionFinished) bool { return true }); results != calls {
		s.failf(id, "it made %d calls and has %d results", calls, results)
	}
	uncharged := func(e *events.ActionFinished) bool {
		return e.Action == kernel.SpawnAction && e.Error == host.ActionUnknown && e.Spent == nil
	}
	if thread.Parent != "" && count(log, uncharged) > 0 {
		s.failf(id, "it lost a child, whose share its own parent can spend again")
	}
	if id == "t1" {
		turns, budgets := 0, 0
		for _, member := range slices.DeleteFunc(slices.Clone(s.ids), func(other string) bool { return !strings.HasPrefix(other, id) }) {
			var aside, faulted bool
			for _, e := range s.log(member) {
				switch body := e.Body.(type) {
				case *events.RunStarted:
					if body.Cause == events.CauseFollowUp || body.Cause == events.CauseRetry || body.Cause == events.CauseRescue && !faulted {
						budgets++ // a version that is rolled back gives its turns back
					}
				case *events.RunEnded:
					faulted = body.Verdict == events.VerdictFault
				case *events.ModelRequested:
					aside = body.Aside
				case *events.ModelReplied:
					if !aside && body.Error != host.ModelStaleSurface {
						turns++
					}
				}
			}
		}
		if turns > 12*(1+budgets) {
			s.failf(id, "its tree took %d turns on %d budgets of 12", turns, 1+budgets)
		}
	}
}
