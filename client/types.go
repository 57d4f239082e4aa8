package client

import (
	"errors"

	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/protocol"
)

// The messages, as package protocol describes them. An Event's Body is one of the types of package events.
type (
	Approval     = protocol.Approval
	Budget       = protocol.Budget
	Decision     = protocol.Decision
	Delete       = protocol.Delete
	Deploy       = protocol.Deploy
	Deployed     = protocol.Deployed
	Document     = protocol.Document
	Duration     = protocol.Duration
	Error        = protocol.Error
	Event        = events.Event
	Filter       = protocol.Filter
	Fork         = protocol.Fork
	GateReport   = protocol.GateReport
	Goal         = protocol.Goal
	Group        = protocol.Group
	Lease        = protocol.Lease
	MemoryQuery  = protocol.MemoryQuery
	Signal       = protocol.Signal
	StatsRequest = protocol.StatsRequest
	Status       = protocol.Status
	TextPiece    = protocol.TextPiece
	Thread       = protocol.Thread
	ThreadPage   = protocol.ThreadPage
	Usage        = protocol.Usage
	Version      = protocol.Version
	Versions     = protocol.Versions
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
	ErrTooLarge    = protocol.ErrTooLarge
	ErrBusy        = protocol.ErrBusy
	ErrUnavailable = protocol.ErrUnavailable
)

// ErrClosed means that the Client, or the connection that it was given, has been closed.
var ErrClosed = errors.New("the client is closed")
