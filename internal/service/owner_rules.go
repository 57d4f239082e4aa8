package service

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/skein/skein/events"
	"github.com/skein/skein/internal/store"
	"github.com/skein/skein/projections"
	"github.com/skein/skein/protocol"
)

// A rule runs before its operation if the caller is limited to an owner or to agents. It refuses the
// request, or narrows it to what the caller reaches. An operation without a rule is closed to such callers.
type rule[Request any] func(*Service, context.Context, Caller, *Request) error

// limitedBy gives a row its rule.
func (t Typed[Request, Reply]) limitedBy(r rule[Request]) Typed[Request, Reply] {
	t.limit, t.hasRule = r, true
	t.Serve = t.serve // a method value holds a copy of t, which must have the rule
	return t
}

// ofThread is the rule for a request that only reads or waits for the thread with an id.
func (t Typed[Request, Reply]) ofThread(id func(*Request) *string) Typed[Request, Reply] {
	return t.limitedBy(func(s *Service, ctx context.Context, caller Caller, r *Request) error {
		return s.resolve(ctx, caller, id(r))
	})
}

func threadID(r *protocol.ThreadRequest) *string { return &r.ID }

func forbidden(what string) error {
	return protocol.ErrForbidden.Errorf("permission denied: a token, or a key with an owner, may not %s; do it from your backend, with a key that has no owner", what)
}

// forbidFields refuses an owner's request that sets any of these fields.
func forbidFields(isSet map[string]bool) error {
	var names []string
	for name, set := range isSet {
		if set {
			names = append(names, name)
		}
	}
	if slices.Sort(names); len(names) > 0 {
		return forbidden("set " + strings.Join(names, " or "))
	}
	return nil
}

func (c Caller) checkAgent(name string) error {
	if !c.mayUse(name) {
		return protocol.ErrForbidden.Errorf("permission denied: this key may not use the agent %.80q; set agent to one of: %s", name, strings.Join(c.Agents, ", "))
	}
	return nil
}

func (s *Service) limitGoal(ctx context.Context, caller Caller, goal *protocol.Goal) error {
	if err := caller.checkAgent(cmp.Or(goal.Agent, protocol.DefaultAgent)); err != nil {
		return err
	}
	if caller.Owner == "" {
		if goal.Scope() != protocol.OwnerScope(goal.Owner) { // a scope holds what any agent wrote
			return protocol.ErrForbidden.Errorf("permission denied: a key that is limited to agents may not set memory_scope; give the goal an owner, or use a key that lists no agents")
		}
		return nil
	}
	// A goal's actions, leases and budget can only narrow the agent's, so they are allowed.
	if err := forbidFields(map[string]bool{
		"owner":         goal.Owner != "" && goal.Owner != caller.Owner,
		"labels":        len(goal.Labels) > 0,
		"instructions":  goal.Instructions != "",
		"output_schema": len(goal.OutputSchema) > 0,
		"memory_scope":  goal.MemoryScope != "" && goal.MemoryScope != protocol.OwnerScope(caller.Owner),
	}); err != nil {
		return err
	}
	goal.Owner = caller.Owner
	return s.resolveNew(ctx, caller, &goal.ID)
}

func (s *Service) limitFilter(ctx context.Context, caller Caller, filter *protocol.Filter) error {
	if filter.Evaluation != "" {
		return protocol.ErrForbidden.Errorf("permission denied: a key that is limited to an owner or to agents may not list the runs of evaluations")
	}
	filter.Agents = caller.Agents
	if caller.Owner != "" {
		if filter.Owner != "" && filter.Owner != caller.Owner {
			filter.Agents = []string{} // nothing matches
		}
		filter.Owner = caller.Owner
	}
	for _, id := range []*string{&filter.Parent, &filter.ForkOf} {
		if *id == "" {
			continue
		}
		if err := s.resolve(ctx, caller, id); err != nil {
			return err
		}
	}
	return nil
}

func (s *Service) limitApprovals(ctx context.Context, caller Caller, r *protocol.ApprovalFilter) error {
	return s.limitFilter(ctx, caller, &r.Filter)
}

func (s *Service) limitStats(ctx context.Context, caller Caller, r *protocol.StatsRequest) error {
	return s.limitFilter(ctx, caller, &r.Filter)
}

// limitLog is for reading a thread's log, which holds the agent's instructions and every request to the model.
func (s *Service) limitLog(ctx context.Context, caller Caller, id *string) error {
	if err := s.resolve(ctx, caller, id); err != nil || caller.Owner == "" {
		return err
	}
	return forbidden("read a thread's log, which holds the agent's instructions")
}

func (s *Service) limitEvents(ctx context.Context, caller Caller, r *protocol.EventsRequest) error {
	return s.limitLog(ctx, caller, &r.ID)
}

func (s *Service) limitBlob(ctx context.Context, caller Caller, r *protocol.BlobRequest) error {
	if r.Thread == "" {
		return protocol.ErrForbidden.Errorf("permission denied: a key that is limited to an owner or to agents may not read source or lists of actions")
	}
	return s.limitLog(ctx, caller, &r.Thread)
}

func (s *Service) limitSignal(ctx context.Context, caller Caller, signal *protocol.Signal) error {
	if err := signal.Validate(); err != nil {
		return err
	}
	if err := s.resolve(ctx, caller, &signal.ID); err != nil || caller.Owner == "" {
		return err
	}
	// An event speaks for another system, such as "paid". A resume would undo an operator's suspend.
	if !slices.Contains([]protocol.SignalKind{protocol.SignalInject, protocol.SignalStop, protocol.SignalRetry, protocol.SignalRevoke}, signal.Signal) {
		return forbidden("send the signal " + string(signal.Signal))
	}
	if signal.Signal == protocol.SignalInject || signal.Signal == protocol.SignalRetry {
		if err := s.config.Owners.CheckSpending(ctx, caller.Owner, time.Now()); err != nil {
			return err
		}
	}
	if signal.Key != "" {
		// Otherwise an owner could use up a key that the backend will send, and its signal would be dropped as a repeat.
		signal.Key = "owner-" + store.Digest(signal.Key)
	}
	return nil
}

func (s *Service) limitFork(ctx context.Context, caller Caller, fork *protocol.Fork) error {
	if err := s.resolve(ctx, caller, &fork.ID); err != nil || caller.Owner == "" {
		return err
	}
	if err := forbidFields(map[string]bool{"version": fork.Version != nil, "model": fork.Model != "", "result": fork.Result != nil, "live": fork.Live}); err != nil {
		return err
	}
	log, err := s.config.Engine.Log(ctx, fork.ID, protocol.MaxEvents)
	if err != nil {
		return err
	}
	state, err := projections.Fold(log)
	if err != nil {
		return err
	}
	if state.Suspended() || slices.ContainsFunc(log, func(e events.Event) bool { return undoneByFork(e, fork.At) }) {
		return forbidden("fork a thread that is suspended or has call quotas, or from before it was suspended or lost an action")
	}
	if err := s.resolveNew(ctx, caller, &fork.NewID); err != nil {
		return err
	}
	fork.NewID = cmp.Or(fork.NewID, protocol.NewID())
	return s.checkSpending(ctx, caller.Owner, fork.NewID)
}

// undoneByFork reports whether an event is a restriction that a fork at a seq would escape.
func undoneByFork(e events.Event, at int) bool {
	switch body := e.Body.(type) {
	case *events.ThreadCreated:
		return len(body.Goal.Leases) > 0 // each fork would count for itself
	case *events.SignalReceived:
		return e.Seq > at && (body.Signal == protocol.SignalRevoke || body.Signal == protocol.SignalSuspend)
	}
	return false
}

func (s *Service) limitScore(ctx context.Context, caller Caller, score *protocol.Score) error {
	if err := s.resolve(ctx, caller, &score.ID); err != nil || caller.Owner == "" {
		return err
	}
	return forbidFields(map[string]bool{"expect": score.Expect != ""}) // evaluations take it as the right answer
}

func (s *Service) limitDecision(ctx context.Context, caller Caller, decision *protocol.Decision) error {
	thread, err := protocol.ApprovalThread(decision.ID)
	if err != nil {
		return err
	}
	number := decision.ID[len(thread):]
	err = s.resolve(ctx, caller, &thread)
	decision.ID = thread + number
	return err
}

func (*Service) limitSearch(_ context.Context, caller Caller, query *protocol.MemoryQuery) error {
	if caller.Owner == "" { // a scope holds what any agent wrote
		return protocol.ErrForbidden.Errorf("permission denied: a key that is limited to agents may not search memory; use an owner's token, or a key that lists no agents")
	}
	own := protocol.OwnerScope(caller.Owner)
	err := forbidFields(map[string]bool{"scope": query.Scope != "" && query.Scope != own})
	query.Scope = own
	return err
}

func (*Service) limitToken(_ context.Context, caller Caller, r *protocol.TokenRequest) error {
	if caller.Owner != "" {
		return forbidden("make tokens")
	}
	if r.Agents == nil {
		r.Agents = caller.Agents
	}
	for _, agent := range r.Agents {
		if err := caller.checkAgent(agent); err != nil {
			return err
		}
	}
	return nil
}
