package events

import (
	"maps"
	"reflect"
	"slices"
	"sync"
)

// Type implements Body.
func (*ThreadCreated) Type() string { return "thread_created" }

// Type implements Body.
func (*ThreadForked) Type() string { return "thread_forked" }

// Type implements Body.
func (*ThreadDeleted) Type() string { return "thread_deleted" }

// Type implements Body.
func (*StatusChanged) Type() string { return "status_changed" }

// Type implements Body.
func (*SignalReceived) Type() string { return "signal_received" }

// Type implements Body.
func (*RunStarted) Type() string { return "run_started" }

// Type implements Body.
func (*AgentsMDRead) Type() string { return "agents_md_read" }

// Type implements Body.
func (*RunEnded) Type() string { return "run_ended" }

// Type implements Body.
func (*ActionsRequested) Type() string { return "actions_requested" }

// Type implements Body.
func (*ApprovalRequested) Type() string { return "approval_requested" }

// Type implements Body.
func (*ApprovalDecided) Type() string { return "approval_decided" }

// Type implements Body.
func (*ActionStarted) Type() string { return "action_started" }

// Type implements Body.
func (*ChildWaiting) Type() string { return "child_waiting" }

// Type implements Body.
func (*ActionFinished) Type() string { return "action_finished" }

// Type implements Body.
func (*VersionDeployed) Type() string { return "version_deployed" }

// Type implements Body.
func (*VersionPromoted) Type() string { return "version_promoted" }

// Type implements Body.
func (*SelfImprovementRollback) Type() string { return "self_improvement_rollback" }

// Type implements Body.
func (*VersionRolledBack) Type() string { return "version_rolled_back" }

// Type implements Body.
func (*VersionsReset) Type() string { return "versions_reset" }

var bodies = sync.OnceValue(func() map[string]reflect.Type {
	byName := map[string]reflect.Type{}
	for _, body := range append(hostCallBodies(),
		&ThreadCreated{}, &ThreadForked{}, &ThreadDeleted{}, &StatusChanged{}, &SignalReceived{},
		&RunStarted{}, &AgentsMDRead{}, &RunEnded{}, &AnswerScored{},
		&ActionsRequested{},
		&ApprovalRequested{}, &ApprovalDecided{}, &ActionStarted{}, &ChildWaiting{}, &ActionFinished{},
		&VersionDeployed{}, &VersionPromoted{}, &SelfImprovementRollback{}, &VersionRolledBack{}, &VersionsReset{},
	) {
		byName[body.Type()] = reflect.TypeOf(body).Elem()
	}
	return byName
})

// Types lists the names of all event types, sorted.
func Types() []string { return slices.Sorted(maps.Keys(bodies())) }

// BodyTypes lists the Go type of each event's body, which is a pointer, in the order of Types.
func BodyTypes() (types []reflect.Type) {
	for _, name := range Types() {
		types = append(types, reflect.PointerTo(bodies()[name]))
	}
	return types
}

func newBody(name string) Body {
	t, known := bodies()[name]
	if !known {
		return nil
	}
	body, _ := reflect.TypeAssert[Body](reflect.New(t))
	return body
}
