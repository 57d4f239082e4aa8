// Package actors runs threads. A partition actor supervises one actor for each
// active thread; that actor feeds the thread's kernel and carries out its
// effects. The supervisor actor rolls back versions that fail. Actors hold no
// rule and never block: slow work runs outside and comes back as a message.
package actors

import (
	"time"

	"github.com/skein/skein/events"
	"github.com/skein/skein/internal/kernel"
	"github.com/skein/skein/protocol"
)

// Op is what a Command asks for.
type Op string

// The operations.
const (
	// OpSubmit creates the thread from Goal or Created, unless it exists with that goal.
	OpSubmit Op = "submit"
	// OpReject records Goal as a failed thread, with Detail.
	OpReject Op = "reject"
	// OpFork creates the thread as Fork says.
	OpFork Op = "fork"
	// OpGet reads the thread, and OpEvents a page of its events. They do not wake it.
	OpGet    Op = "get"
	OpEvents Op = "events"
	// OpWake resumes the thread from the end of its log.
	OpWake   Op = "wake"
	OpSignal Op = "signal"
	OpDecide Op = "decide"
	// OpComplete ends a call with Completion.
	OpComplete Op = "complete"
	// OpScore records Score. It does not wake the thread.
	OpScore Op = "score"
	// OpRescue carries on a thread that failed at event After, on a version that has been rolled back.
	OpRescue Op = "rescue"
	// OpChildMoved tells a parent that Child runs again.
	OpChildMoved Op = "child_moved"
	// OpDelete erases the threads in IDs, which share Thread's partition.
	OpDelete Op = "delete"
	// OpFlush flushes the write-ahead log of Thread's partition to the threads' log.
	OpFlush Op = "flush"
)

// Command is a request to a thread's owner. It has passed validation, and its JSON is how it travels between nodes.
type Command struct {
	Op     Op     `json:"op"`
	Thread string `json:"thread"`
	// Wait holds the reply until the thread has settled.
	Wait bool `json:"wait,omitzero"`
	// By names the key or token behind an OpSubmit, an OpSignal or an OpFork, if there is one.
	By string `json:"by,omitzero"`
	// EndUser says that an OpSignal comes from the thread's owner.
	EndUser bool `json:"end_user,omitzero"`
	// Patience, if set, is how long the sender of a Wait keeps listening. After that the command may be refused.
	Patience protocol.Duration `json:"patience,omitzero"`

	Goal        *protocol.Goal `json:"goal,omitzero"`
	Traceparent string         `json:"traceparent,omitzero"`
	// Nonce, if set, is that of the thread that Goal makes. By default it is random.
	Nonce string `json:"nonce,omitzero"`
	// Created is set instead of Goal where the runtime has chosen the settings: for a child or a mission.
	Created    *events.ThreadCreated `json:"created,omitzero"`
	Detail     string                `json:"detail,omitzero"`
	Fork       *protocol.Fork        `json:"fork,omitzero"`
	After      int                   `json:"after,omitzero"`
	Signal     *protocol.Signal      `json:"signal,omitzero"`
	Decision   *protocol.Decision    `json:"decision,omitzero"`
	Score      *events.AnswerScored  `json:"score,omitzero"`
	Completion *protocol.Completion  `json:"completion,omitzero"`
	Admin      bool                  `json:"admin,omitzero"`
	Child      string                `json:"child,omitzero"`
	IDs        []string              `json:"ids,omitempty"`
	// Events go with the OpSubmit of an evaluation's thread, which has them before it can wait for one.
	Events []protocol.Signal `json:"events,omitempty"`
	// Draft asks an OpGet for Reply.Draft too.
	Draft bool `json:"draft,omitzero"`
	// Fresh says that Child has never settled.
	Fresh bool `json:"fresh,omitzero"`
	// FirstSpawned is that of the kernel.Child that an OpSubmit is for.
	FirstSpawned time.Time `json:"first_spawned,omitzero"`
	// Before, if set, refuses an OpDelete of a thread that has changed since then.
	Before time.Time `json:"before,omitzero"`
}

// Reply answers a Command. Everything that it reports, apart from Draft, is already on disk.
type Reply struct {
	Thread protocol.Thread    `json:"thread,omitzero"`
	Spent  events.Spent       `json:"spent,omitzero"`
	Page   protocol.EventPage `json:"page,omitzero"`
	Draft  Draft              `json:"draft,omitzero"`
	// Orders answer an OpChildMoved.
	kernel.Orders
	// Position is how far an OpFlush has flushed the log.
	Position uint64 `json:"position,omitzero"`
}

// Done takes a command's reply, once. It must not block.
type Done func(Reply, error)

// startsWork reports whether a command brings new work from outside, which a full node refuses.
func (c Command) startsWork() bool {
	switch c.Op {
	case OpSubmit:
		return c.Goal != nil
	case OpSignal:
		return c.Signal.Signal == protocol.SignalRetry || c.Signal.Signal == protocol.SignalInject
	default:
		return c.Op == OpFork
	}
}

// createsThread reports whether a command from outside makes its thread, if that does not exist.
func (c Command) createsThread() bool { return c.Op == OpFork || c.Op == OpSubmit && c.Goal != nil }

// needsWork reports whether storing a command is not enough, because the thread must also reach its parent or children.
func (c Command) needsWork() bool {
	return c.Op == OpChildMoved || c.Op == OpSignal && c.Signal.Signal == protocol.SignalResume
}

// reads reports whether a command can be answered while nothing can be stored.
func (c Command) reads() bool { return c.Op == OpGet || c.Op == OpEvents }
