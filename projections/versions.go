package projections

import (
	"fmt"
	"slices"

	"github.com/skein/skein/events"
	"github.com/skein/skein/protocol"
)

// Versions is the fold of the versions' log.
type Versions struct {
	Log []events.Event
	// All is indexed by version. Version 0's source is the binary's, so it has none here.
	All []protocol.Version
	// Active gets the new runs, apart from Canary's share.
	Active Service
	Canary *Service
}

// Service is one period during which a version is in service. Failures are counted per period.
type Service struct {
	Version int
	// Activation is the event that began it. It is 0 for version 0, which cannot be rolled back.
	Activation int
}

// FoldVersions returns the state after the versions' events.
func FoldVersions(log []events.Event) (*Versions, error) {
	v := &Versions{Log: log, All: []protocol.Version{{}}}
	for _, e := range log {
		if !v.apply(e) {
			return nil, fmt.Errorf("the versions' log is damaged at event %d (%s)", e.Seq, e.Body.Type())
		}
	}
	v.All[v.Active.Version].Active = true
	for i := range v.All {
		if v.Canary == nil || v.Canary.Version != i {
			v.All[i].Canary = 0
		}
	}
	return v, nil
}

// Has reports whether a version exists.
func (v *Versions) Has(version int) bool { return version >= 0 && version < len(v.All) }

// InService returns the canary, if there is one, and the active version.
func (v *Versions) InService() []Service {
	if v.Canary != nil {
		return []Service{*v.Canary, v.Active}
	}
	return []Service{v.Active}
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
	switch body := e.Body.(type) {
	case *events.VersionDeployed:
		if body.Version != len(v.All) || !v.Has(body.ParentVersion) {
			return false
		}
		v.All = append(v.All, protocol.Version{
			Version: body.Version, ParentVersion: &body.ParentVersion, SourceThreadID: body.SourceThreadID,
			CreatedAt: e.Time, Note: body.Note, Source: body.Source, Canary: body.Canary,
		})
		if body.Canary > 0 {
			v.Canary = &Service{Version: body.Version, Activation: e.Seq}
		} else {
			v.activate(body.Version, e.Seq)
		}
	case *events.VersionPromoted:
		if v.Canary == nil {
			return false
		}
		v.Active, v.Canary = *v.Canary, nil
	case *events.SelfImprovementRollback:
		return v.rollBack(body.Rollback, e.Seq)
	case *events.VersionRolledBack:
		return v.rollBack(body.Rollback, e.Seq)
	case *events.VersionsReset:
		v.activate(0, e.Seq)
	default:
		return false
	}
	return true
}

// activate ends the canary's trial too: it was made from the version that is going.
func (v *Versions) activate(version, seq int) {
	if version == 0 {
		seq = 0
	}
	v.Active, v.Canary = Service{Version: version, Activation: seq}, nil
}

func (v *Versions) rollBack(rollback events.Rollback, seq int) bool {
	if !v.Has(rollback.From) || !v.Has(rollback.To) {
		return false
	}
	v.All[rollback.From].RolledBack = true
	if v.Canary != nil && v.Canary.Version == rollback.From {
		v.Canary = nil
	} else {
		v.activate(rollback.To, seq)
	}
	return true
}
