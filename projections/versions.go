package projections

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/skein/skein/events"
	"github.com/skein/skein/protocol"
)

// Versions is the fold of the versions' log, which all orchestrators share.
type Versions struct {
	Log []events.Event
	// All is indexed by version. Version 0's source is the binary's, so it has none here.
	All []protocol.Version

	lineages map[string]Lineage
}

// Lineage is where one orchestrator stands. The zero Lineage has version 0 active.
type Lineage struct {
	// Active gets the new runs, apart from Canary's share.
	Active Service
	Canary *Service
}

// InService returns the canary, if there is one, and the active version.
func (l Lineage) InService() []Service {
	if l.Canary != nil {
		return []Service{*l.Canary, l.Active}
	}
	return []Service{l.Active}
}

// Service is one period during which a version is in service. Failures are counted per period.
type Service struct {
	Version int
	// Activation is the event that began it. It is 0 for version 0, which cannot be rolled back.
	Activation int
}

// FoldVersions returns the state after the versions' events.
func FoldVersions(log []events.Event) (*Versions, error) {
	v := &Versions{Log: log, All: []protocol.Version{{Orchestrator: protocol.MainOrchestrator}}, lineages: map[string]Lineage{}}
	for _, e := range log {
		if !v.apply(e) {
			return nil, fmt.Errorf("the versions' log is damaged at event %d (%s)", e.Seq, e.Body.Type())
		}
	}
	for i := range v.All {
		version := &v.All[i]
		lineage := v.Lineage(version.Orchestrator)
		if version.Active = lineage.Active.Version == i; lineage.Canary == nil || lineage.Canary.Version != i {
			version.Canary = 0
		}
	}
	return v, nil
}

// Has reports whether a version exists.
func (v *Versions) Has(version int) bool { return version >= 0 && version < len(v.All) }

// Lineage returns where an orchestrator stands. The empty name means protocol.MainOrchestrator.
func (v *Versions) Lineage(name string) Lineage {
	return v.lineages[cmp.Or(name, protocol.MainOrchestrator)]
}

// Names returns protocol.MainOrchestrator, and then every other orchestrator that has had a deploy.
func (v *Versions) Names() []string {
	others := slices.DeleteFunc(slices.Sorted(maps.Keys(v.lineages)), func(name string) bool { return name == protocol.MainOrchestrator })
	return append([]string{protocol.MainOrchestrator}, others...)
}

// NameOf returns the orchestrator that an event of the log is about, or "" if it is about none.
func (v *Versions) NameOf(e events.Event) string {
	version := -1
	switch body := e.Body.(type) {
	case *events.VersionDeployed:
		return cmp.Or(body.Orchestrator, protocol.MainOrchestrator)
	case *events.VersionsReset:
		return cmp.Or(body.Orchestrator, protocol.MainOrchestrator)
	case *events.VersionPromoted:
		version = body.Version
	case *events.SelfImprovementRollback:
		version = body.From
	case *events.VersionRolledBack:
		version = body.From
	}
	if !v.Has(version) {
		return ""
	}
	return v.All[version].Orchestrator
}

// OnTrial reports whether the canary that an event of the log deployed is still a canary. An event that is yet to be read may have.
func (v *Versions) OnTrial(activation int) bool {
	if activation > len(v.Log) {
		return true
	}
	canary := v.Lineage(v.NameOf(v.Log[activation-1])).Canary
	return canary != nil && canary.Activation == activation
}

// Fallback returns the nearest ancestor that has not been rolled back.
func (v *Versions) Fallback(version int) int {
	for v.Has(version) && version > 0 {
		if version = *v.All[version].ParentVersion; !v.All[version].RolledBack {
			return version
		}
	}
	return 0
}

// ProposedBy returns the version that a mission has deployed, or nil.
func (v *Versions) ProposedBy(mission string) *protocol.Version {
	for _, version := range v.All {
		if mission != "" && version.SourceThreadID == mission {
			return &version
		}
	}
	return nil
}

// Rejected reports whether this source has been rolled back.
func (v *Versions) Rejected(source string) bool {
	return slices.ContainsFunc(v.All, func(version protocol.Version) bool { return version.RolledBack && version.Source == source })
}

func (v *Versions) apply(e events.Event) (fits bool) {
	name := v.NameOf(e)
	lineage := v.lineages[name]
	switch body := e.Body.(type) {
	case *events.VersionDeployed:
		fits = body.Version == len(v.All) && v.Has(body.ParentVersion)
		v.All = append(v.All, protocol.Version{
			Version: body.Version, Orchestrator: name, ParentVersion: &body.ParentVersion, SourceThreadID: body.SourceThreadID,
			CreatedAt: e.Time, Note: body.Note, By: body.By, Source: body.Source, Canary: body.Canary,
		})
		if body.Canary > 0 {
			lineage.Canary = &Service{Version: body.Version, Activation: e.Seq}
		} else {
			lineage.activate(body.Version, e.Seq)
		}
	case *events.VersionPromoted:
		if fits = lineage.Canary != nil; fits {
			lineage = Lineage{Active: *lineage.Canary}
		}
	case *events.SelfImprovementRollback:
		fits = v.rollBack(&lineage, body.Rollback, e.Seq)
	case *events.VersionRolledBack:
		fits = v.rollBack(&lineage, body.Rollback, e.Seq)
	case *events.VersionsReset:
		lineage, fits = Lineage{}, true
	}
	v.lineages[name] = lineage
	return fits
}

// activate also ends the canary's trial, since the canary was made from the version that is replaced.
func (l *Lineage) activate(version, seq int) {
	if version == 0 {
		seq = 0
	}
	*l = Lineage{Active: Service{Version: version, Activation: seq}}
}

func (v *Versions) rollBack(lineage *Lineage, rollback events.Rollback, seq int) bool {
	if !v.Has(rollback.From) || !v.Has(rollback.To) {
		return false
	}
	v.All[rollback.From].RolledBack = true
	if lineage.Canary != nil && lineage.Canary.Version == rollback.From {
		lineage.Canary = nil
	} else {
		lineage.activate(rollback.To, seq)
	}
	return true
}
