package service

import (
	"context"
	"reflect"
	"slices"
	"time"

	"github.com/skein/skein/protocol"
)

// Operation is one row of the table, as adapters that carry JSON see it.
type Operation struct {
	protocol.Access
	// Summary says in one sentence what the operation does.
	Summary string
	// Request and Reply are the Go types of its JSON.
	Request, Reply reflect.Type
	// Serve is Typed.Call with the request and the reply in JSON.
	Serve func(ctx context.Context, s *Service, caller Caller, request []byte) ([]byte, error)

	// duringRestore lets the operation run while a restore has left the data incomplete.
	duringRestore bool
	// hasRule opens the operation to callers that are limited to an owner or to agents.
	hasRule bool
}

// Typed is an Operation that Go code can call.
type Typed[Request, Reply any] struct {
	*Operation
	handle handler[Request, Reply]
	limit  rule[Request]
}

type handler[Request, Reply any] func(*Service, context.Context, Caller, Request) (Reply, error)

// Nothing is a request that has no fields.
type Nothing struct{}

// table is filled by define as the package is initialised, and never changes afterwards.
var table []*Operation

// Operations returns every row of the table.
func Operations() []*Operation { return slices.Clone(table) }

// Access returns who may send each request, from which the NATS accounts are made.
func Access() []protocol.Access {
	access := make([]protocol.Access, len(table))
	for i, operation := range table {
		access[i] = operation.Access
	}
	return access
}

// define adds a row to the table. Roles start with the least powerful.
func define[Request, Reply any](subject string, roles []protocol.Role, handle handler[Request, Reply], summary string, options ...func(*Operation)) Typed[Request, Reply] {
	typed := Typed[Request, Reply]{handle: handle, Operation: &Operation{
		Access:  protocol.Access{Subject: subject, Roles: roles},
		Summary: summary, Request: reflect.TypeFor[Request](), Reply: reflect.TypeFor[Reply](),
	}}
	for _, option := range options {
		option(typed.Operation)
	}
	typed.Serve = typed.serve
	table = append(table, typed.Operation)
	return typed
}

func duringRestore(o *Operation) { o.duringRestore = true }

func adminsHeardAt(subject string) func(*Operation) {
	return func(o *Operation) { o.AdminSubject = subject }
}

// Allows reports whether a role may call the operation.
func (o *Operation) Allows(role protocol.Role) bool { return slices.Contains(o.Roles, role) }

// Denied is the error for a caller whose role may not call an operation. Its code is ErrForbidden.
type Denied struct{ Role, Needs protocol.Role }

func (d Denied) Error() string {
	return "permission denied: the " + string(d.Role) + " role may not do this; use the " + string(d.Needs) + "'s credentials"
}

// Unwrap returns the code.
func (Denied) Unwrap() error { return protocol.ErrForbidden }

// Check returns ErrForbidden unless the caller may call the operation.
func (o *Operation) Check(caller Caller) error {
	if !o.Allows(caller.Role) {
		return Denied{Role: caller.Role, Needs: o.Roles[0]}
	}
	if caller.Limited() && !o.hasRule {
		return protocol.ErrForbidden.Errorf("permission denied: a key that is limited to an owner or to agents may not do this")
	}
	return nil
}

// Call carries the operation out, if the caller may call it and the node can serve it.
func (t Typed[Request, Reply]) Call(ctx context.Context, s *Service, caller Caller, request Request) (reply Reply, err error) {
	if err := t.Check(caller); err != nil {
		return reply, err
	}
	if err := s.config.Store.Restoring(); err != nil && !t.duringRestore {
		return reply, err
	}
	ctx, cancel := s.config.Member.Guard(ctx)
	defer cancel()
	if err = ctx.Err(); err == nil {
		reply, err = t.carryOut(ctx, s, caller, request)
	}
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return reply, err
}

func (t Typed[Request, Reply]) carryOut(ctx context.Context, s *Service, caller Caller, request Request) (Reply, error) {
	if caller.Limited() {
		return t.carryOutLimited(ctx, s, caller, request)
	}
	return t.handle(s, ctx, caller, request)
}

func (t Typed[Request, Reply]) carryOutLimited(ctx context.Context, s *Service, caller Caller, request Request) (reply Reply, err error) {
	if !caller.Counted {
		if err := s.config.Owners.CountRequest(caller.Owner, time.Now()); err != nil {
			return reply, err
		}
	}
	if err := t.limit(s, ctx, caller, &request); err != nil {
		return reply, err
	}
	if reply, err = t.handle(s, ctx, caller, request); err == nil && caller.Owner != "" {
		caller.redactReply(&reply)
	}
	return reply, err
}

func (t Typed[Request, Reply]) serve(ctx context.Context, s *Service, caller Caller, body []byte) (_ []byte, err error) {
	var request Request
	if goal, isGoal := any(&request).(*protocol.Goal); isGoal {
		*goal, err = protocol.ParseGoal(body) // a goal may also be plain text
	} else {
		request, err = protocol.Parse[Request]("request", body)
	}
	if err != nil {
		return nil, err
	}
	reply, err := t.Call(ctx, s, caller, request)
	if err != nil {
		return nil, err
	}
	return protocol.Marshal(reply), nil
}
