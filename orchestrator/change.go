package orchestrator

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/skein/skein/events"
	"github.com/skein/skein/internal/dialect"
	"github.com/skein/skein/internal/notes"
	"github.com/skein/skein/internal/sandbox"
	"github.com/skein/skein/projections"
	"github.com/skein/skein/protocol"
)

// change appends what decide makes of the latest log, by compare-and-set, and
// asks again if another append came first. A nil body appends nothing.
func (v *Versions) change(ctx context.Context, decide func(*projections.Versions) (events.Body, error)) error {
	for {
		at, err := v.read(ctx)
		if err != nil {
			return err
		}
		body, err := decide(at.Versions)
		if body == nil || err != nil {
			return err
		}
		e := events.Event{Thread: events.VersionsLog, Seq: len(at.Log) + 1, Time: time.Now().UTC().Truncate(time.Microsecond), Body: body}
		if _, err = v.ledger.Append(ctx, at.number, e.AppendJSON(nil)); errors.Is(err, protocol.ErrConflict) {
			continue
		}
		if err == nil {
			_, err = v.read(ctx)
		}
		return err
	}
}

// Gate tries source, which has passed the type check, against an orchestrator's active version.
type Gate func(ctx context.Context, name string, source events.Blob) (protocol.GateReport, error)

// Check puts a candidate through the type check, which refuses with ErrInvalid, and then the gate.
func (v *Versions) Check(ctx context.Context, request protocol.Deploy, gate Gate) (protocol.GateReport, error) {
	source, err := v.candidate(ctx, request)
	if err != nil {
		return protocol.GateReport{}, err
	}
	return gate(ctx, cmp.Or(request.Name, protocol.MainOrchestrator), source)
}

// candidate returns the source that a request would deploy, if that passes the type check.
func (v *Versions) candidate(ctx context.Context, request protocol.Deploy) (events.Blob, error) {
	if err := protocol.CheckOrchestrator(request.Name); err != nil {
		return events.Blob{}, err
	}
	files, err := v.Complete(ctx, request.Name, request.Files)
	if err != nil {
		return events.Blob{}, err
	}
	if err := dialect.Check(files); err != nil {
		return events.Blob{}, protocol.ErrInvalid.Errorf("%v", err)
	}
	return events.SourceBlob(files), nil
}

// Author is who deploys a version.
type Author struct {
	// Key is the name of a person's or a program's key, if the request came with one.
	Key string
	// Mission is the thread that proposed the version, if one did. It deploys once, however often it asks.
	Mission string
}

// Deploy checks source and, unless the gate refuses it, makes it the next version.
func (v *Versions) Deploy(ctx context.Context, request protocol.Deploy, author Author, gate Gate) (protocol.Deployed, error) {
	if request.Canary < 0 || request.Canary > 99 {
		return protocol.Deployed{}, protocol.ErrInvalid.Errorf("a canary gets from 1%% to 99%% of new runs, not %d%%", request.Canary)
	}
	if len(request.Note) > protocol.MaxLabelBytes {
		return protocol.Deployed{}, protocol.ErrTooLarge.Errorf("the note is over the limit of %d bytes", protocol.MaxLabelBytes)
	}
	before, err := v.read(ctx)
	if err != nil {
		return protocol.Deployed{}, err
	}
	if done := before.ProposedBy(author.Mission); done != nil {
		return protocol.Deployed{Version: done, Report: protocol.GateReport{Passed: true}}, nil
	}
	name := cmp.Or(request.Name, protocol.MainOrchestrator)
	parent := before.Lineage(name).Active.Version
	if request.Parent != nil && *request.Parent != parent {
		return protocol.Deployed{}, errMoved(*request.Parent, parent)
	}
	source, err := v.candidate(ctx, request)
	if err != nil {
		return protocol.Deployed{}, err
	}
	report := protocol.GateReport{Passed: true}
	if !request.Force {
		if report, err = gate(ctx, name, source); err != nil || !report.Passed {
			return protocol.Deployed{Report: report}, err
		}
	}
	if err := v.Prepare(ctx, source); err != nil {
		return protocol.Deployed{}, err
	}
	deployed := &events.VersionDeployed{
		Orchestrator: name, ParentVersion: parent, Source: source.Hash, SourceThreadID: author.Mission, By: author.Key, Note: request.Note, Canary: request.Canary,
		Notes: !notes.Parse(request.Files).Empty(),
	}
	err = v.change(ctx, func(now *projections.Versions) (events.Body, error) {
		if active := now.Lineage(name).Active.Version; active != parent {
			return nil, errMoved(parent, active)
		}
		for _, version := range now.All[len(before.All):] {
			if version.Orchestrator == name {
				return nil, protocol.ErrConflict.Errorf("version %d was deployed meanwhile; look at `skein orchestrator list` and deploy again", version.Version)
			}
		}
		deployed.Version = len(now.All)
		return deployed, nil
	})
	if err != nil {
		return protocol.Deployed{}, err
	}
	return protocol.Deployed{Version: new(v.State().All[deployed.Version]), Report: report}, nil
}

// Prepare stores source, which must happen before any event refers to it, reads its notes, and starts a worker for its first run.
func (v *Versions) Prepare(ctx context.Context, source events.Blob) error {
	if err := v.pool.Warm(ctx, source); err != nil {
		if ctx.Err() != nil || errors.Is(err, sandbox.ErrUnavailable) {
			return err
		}
		return protocol.ErrInvalid.Errorf("%v", err)
	}
	v.sources.Add(source.Hash, source)
	return errors.Join(v.keepNotes(source), v.store.PutBlob(ctx, "", source))
}

func errMoved(parent, active int) error {
	return protocol.ErrConflict.Errorf("the source was made from version %d, but version %d is active now; see `skein orchestrator diff %d %d`, and deploy from an export of %d",
		parent, active, parent, active, active)
}

// Rollback withdraws the canary if there is one, and otherwise makes the active
// version's parent active. Of two requests for one version, the second is a conflict.
func (v *Versions) Rollback(ctx context.Context, request protocol.Rollback, by string) error {
	if err := protocol.CheckOrchestrator(request.Name); err != nil {
		return err
	}
	meant, name := request.Version, cmp.Or(request.Name, protocol.MainOrchestrator)
	return v.change(ctx, func(now *projections.Versions) (events.Body, error) {
		from := now.Lineage(name).InService()[0].Version
		if meant == nil {
			meant = &from
		}
		if *meant > 0 && now.Has(*meant) && now.All[*meant].Orchestrator != name {
			return nil, protocol.ErrConflict.Errorf("version %d belongs to the orchestrator %s, so nothing was rolled back; add --name %[2]s", *meant, now.All[*meant].Orchestrator)
		}
		if *meant != from {
			return nil, protocol.ErrConflict.Errorf("version %d is not the one in service, version %d is, so nothing was rolled back; see `skein orchestrator list`", *meant, from)
		}
		if from == 0 {
			return nil, protocol.ErrConflict.Errorf("version 0 of %s is active, and there is nothing before it to roll back to", name)
		}
		return &events.VersionRolledBack{Rollback: events.Rollback{From: from, To: now.Fallback(from)}, By: by}, nil
	})
}

// Reset makes version 0 active. Other versions' source is kept, for replay.
func (v *Versions) Reset(ctx context.Context, request protocol.Reset, by string) error {
	if err := protocol.CheckOrchestrator(request.Name); err != nil {
		return err
	}
	return v.change(ctx, func(now *projections.Versions) (events.Body, error) {
		lineage := now.Lineage(request.Name)
		if lineage.InService()[0].Version == 0 {
			return nil, nil
		}
		return &events.VersionsReset{Orchestrator: request.Name, From: lineage.Active.Version, By: by}, nil
	})
}
