package client

import (
	"errors"

	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/protocol"
)

// The messages, whose fields package protocol describes.
type (
	// Approval is a call that waits for a person.
	Approval = protocol.Approval
	// Budget limits a thread.
	Budget = protocol.Budget
	// Decision answers an Approval.
	Decision = protocol.Decision
	// Delete names threads to erase.
	Delete = protocol.Delete
	// Deploy offers source as the next version.
	Deploy = protocol.Deploy
	// Deployed is the answer to a Deploy.
	Deployed = protocol.Deployed
	// Document is an entry of memory.
	Document = protocol.Document
	// Duration is a time.Duration that JSON holds as text.
	Duration = protocol.Duration
	// Error is a refused request.
	Error = protocol.Error
	// Event is an entry of a thread's log. Its Body is one of the types of package events.
	Event = events.Event
	// Filter selects threads.
	Filter = protocol.Filter
	// Fork asks for a new thread with part of another's history.
	Fork = protocol.Fork
	// GateReport says how source did in the gate.
	GateReport = protocol.GateReport
	// Goal is what a user asks for.
	Goal = protocol.Goal
	// Group sums up threads that share a key.
	Group = protocol.Group
	// Lease is a call quota: it limits how often and for how long actions may be used.
	Lease = protocol.Lease
	// MemoryQuery searches memory.
	MemoryQuery = protocol.MemoryQuery
	// Reloaded says what a reload did on each node.
	Reloaded = protocol.Reloaded
	// Signal is sent to a thread from outside.
	Signal = protocol.Signal
	// StatsRequest says how to group threads.
	StatsRequest = protocol.StatsRequest
	// Status describes the nodes.
	Status = protocol.Status
	// TextPiece is part of a reply that the model is still writing.
	TextPiece = protocol.TextPiece
	// Thread is one goal and what has come of it.
	Thread = protocol.Thread
	// ThreadPage is one page of threads.
	ThreadPage = protocol.ThreadPage
	// Turn is an earlier message in a Goal's History.
	Turn = protocol.Turn
	// Usage is what model calls cost.
	Usage = protocol.Usage
	// Version is an immutable set of orchestrator source files.
	Version = protocol.Version
	// Versions holds every version, and their log.
	Versions = protocol.Versions
)

// A thread's statuses.
const (
	StatusCreated   = host.StatusCreated
	StatusRunning   = host.StatusRunning
	StatusWaiting   = host.StatusWaiting
	StatusSuspended = host.StatusSuspended
	StatusCompleted = host.StatusCompleted
	StatusStopped   = host.StatusStopped
	StatusFailed    = host.StatusFailed
)

// The codes of a refusal, for errors.Is. ErrUnavailable also covers a node that cannot be reached.
const (
	ErrInvalid     = protocol.ErrInvalid
	ErrNotFound    = protocol.ErrNotFound
	ErrConflict    = protocol.ErrConflict
	ErrDamaged     = protocol.ErrDamaged
	ErrTooLarge    = protocol.ErrTooLarge
	ErrBusy        = protocol.ErrBusy
	ErrUnavailable = protocol.ErrUnavailable
	ErrOverLimit   = protocol.ErrOverLimit
)

// ErrClosed means that the Client, or the connection that it was given, has been closed.
var ErrClosed = errors.New("the client is closed")
