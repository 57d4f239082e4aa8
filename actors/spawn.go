package actors

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/actions"
	"github.com/skein/skein/internal/kernel"
	"github.com/skein/skein/protocol"
)

// spawn is one call of spawn_thread. It is passed in the call's context, so that the call goes through the same
// hooks and sanitising as any other action.
type spawn struct {
	engine *Engine
	child  kernel.Child
	reply  atomic.Pointer[Reply]
}

type spawnKey struct{}

// SpawnAction returns the definition of spawn_thread, which the engine's catalog must have.
func SpawnAction() actions.Definition {
	return actions.Definition{
		ForGrant: describeSpawn,
		Action: host.Action{
			Name:       kernel.SpawnAction,
			Parameters: spawnParameters(`,"agent":{"type":"string"}`),
			// The child's id is derived from the call, so a repeat finds the same child. The child's own calls are checked
			// one by one.
			Effect: host.EffectRead,
		},
		Timeout: -1,
		Run: func(ctx context.Context, call actions.Invocation) (actions.Output, error) {
			s, ok := ctx.Value(spawnKey{}).(*spawn)
			if !ok {
				return actions.Output{}, errors.New("only the kernel can spawn a thread")
			}
			return s.run(ctx, call.Thread)
		},
	}
}

func spawnParameters(further string) string {
	return `{"type":"object","properties":{"goal":{"type":"string"},` +
		`"actions":{"type":"array","items":{"type":"string"},"description":"Names or globs that narrow the child's tools. By default it has yours."}` +
		further + `},"required":["goal"],"additionalProperties":false}`
}

// describeSpawn tells a model of the agents that it may delegate to. One that has none is not shown the argument.
func describeSpawn(grant events.Grant) (description, parameters string) {
	description = "Hand a self-contained task to a child agent and get its answer. It sees only the goal that you write, " +
		"with any [attachment …] lines that you copy into it, and spends from your budget. Several calls in one reply run in parallel."
	if len(grant.Delegates) == 0 {
		return description, spawnParameters("")
	}
	description += " Set agent to hand the task to one of these, which has its own instructions and tools:"
	names := slices.Sorted(maps.Keys(grant.Delegates))
	for _, name := range names {
		description += strings.TrimSuffix("\n- "+name+": "+grant.Delegates[name], ": ")
	}
	return description, spawnParameters(`,"agent":{"type":"string","enum":` + string(protocol.Marshal(names)) + `}`)
}

func (s *spawn) run(ctx context.Context, parent string) (_ actions.Output, err error) {
	id, created := s.child.ID, s.child.Created
	if created.Goal.Attachments, err = s.engine.LoadAttachments(ctx, parent, created.Goal.Attachments); err != nil {
		return actions.Output{}, err
	}
	for _, signal := range s.child.Signals {
		if signal.Attachments, err = s.engine.LoadAttachments(ctx, parent, signal.Attachments); err != nil {
			return actions.Output{}, err
		}
		// A child that does not exist yet, or that needs no retry, is left as it is.
		_, err := s.engine.DoWithRetry(ctx, signalCommand(signal))
		if err != nil && !errors.Is(err, protocol.ErrNotFound) && !errors.Is(err, protocol.ErrConflict) {
			return actions.Output{}, err
		}
	}
	reply, err := s.engine.DoWithRetry(ctx, Command{Op: OpSubmit, Thread: id, Created: &created, FirstSpawned: s.child.FirstSpawned, Wait: true})
	if err != nil {
		return actions.Output{}, err
	}
	s.reply.Store(&reply)
	switch child := reply.Thread; child.Status {
	case host.StatusCompleted:
		return actions.Output{Text: child.Answer}, nil
	case host.StatusFailed:
		return actions.Output{}, fmt.Errorf("the child thread %s failed (%s): %s", id, child.Reason, child.Detail)
	default:
		return actions.Output{}, fmt.Errorf("the child thread %s is %s", id, child.Status)
	}
}

// clockSkew is how far a parent's clock may be ahead of the one that dates a deletion.
const clockSkew = time.Minute

// createMissingChild serves a repeated spawn that finds no child. Either a crash came before the child
// was created, or it was deleted and its id has expired. It is created only if the second is ruled out.
func (t *thread) createMissingChild(r *request) {
	t.prepare(r, func() error {
		expired, err := t.engine.config.Store.ExpiredBefore(t.ctx)
		if err == nil && r.FirstSpawned.Before(expired.Add(clockSkew)) {
			return protocol.ErrConflict.Errorf("the child thread %s is gone, and may have run before it was deleted, so its outcome is unknown. Check before you repeat its work", r.Thread)
		}
		return err
	}, func(now time.Time) error { return t.create(now, r.Command) })
}
