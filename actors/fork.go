package actors

import (
	"slices"
	"time"

	"github.com/skein/skein/events"
	"github.com/skein/skein/internal/kernel"
	"github.com/skein/skein/protocol"
)

func (t *thread) fork(r *request) {
	var origin kernel.Origin
	t.prepare(r, func() (err error) {
		origin, err = t.origin(*r.Fork)
		origin.By = r.By
		return err
	}, func(now time.Time) error { return t.kernel.Fork(now, origin) })
}

func (t *thread) origin(request protocol.Fork) (kernel.Origin, error) {
	e := t.engine
	origin := kernel.Origin{Request: request, Nonce: randomNonce()}
	if version := request.Version; version != nil && !e.config.Versions.State().Has(*version) {
		return origin, protocol.ErrNotFound.Errorf("there is no version %d; `skein orchestrator list` shows those there are", *version)
	}
	if request.Model != "" {
		info, err := e.config.Models().Info(request.Model)
		if err != nil {
			return origin, protocol.ErrInvalid.Errorf("%v", err)
		}
		origin.ContextTokens, origin.Priced = info.ContextTokens, info.Priced
	}
	var err error
	if origin.Log, err = e.Log(t.ctx, request.ID, request.At); err != nil {
		return origin, err
	}
	if events.EvaluationOf(origin.Log) != nil {
		return origin, protocol.ErrConflict.Errorf("thread %s is a run of an evaluation, whose writes never happened; fork the thread of its case instead", request.ID)
	}
	if len(origin.Log) < request.At {
		return origin, protocol.ErrInvalid.Errorf("thread %s has only %d events, so it cannot be forked at %d", request.ID, len(origin.Log), request.At)
	}
	var own []string
	for _, event := range origin.Log {
		own = append(own, event.OwnBlobs()...)
	}
	for _, hash := range slices.Compact(slices.Sorted(slices.Values(own))) {
		data, err := e.config.Store.Blob(t.ctx, request.ID, hash)
		if err != nil {
			return origin, err
		}
		origin.Own = append(origin.Own, events.Blob{Hash: hash, Data: data})
	}
	origin.Surfaces, err = e.Surfaces(t.ctx, kernel.Surfaces(origin.Log))
	return origin, err
}
