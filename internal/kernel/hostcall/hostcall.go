// Package hostcall gives host calls the form of data, so that a run can live
// in another process than its kernel. Link is the run's end: it turns method
// calls into Calls and waits for Answers. The package moves no bytes itself and
// decides nothing.
//
// Calls and answers are two queues in the same order. Replay fills the queue of
// answers in advance, so it never waits for the kernel.
package hostcall

import (
	"github.com/skein/skein/host"
)

// View lets the Link answer the three read-only calls, without a round
// trip, as of the moment of the Answer that carries it.
type View struct {
	Budget host.Budget
	// Quiet says that there is no signal to deliver.
	Quiet bool
	// SameSurface says that GetActions would return what it did last in this run.
	SameSurface bool
}

// Run is what a worker needs to start, or replay, a run.
type Run struct {
	Input host.Input
	// Answers are those of the calls already logged.
	Answers []Answer
	// Alone asks for a worker that no other run shares, so that a fault can be blamed.
	Alone bool
	// Trace sets each Call's Position and sends Print calls.
	Trace bool
}

// Code is what a worker needs to start, or replay, a code step.
type Code struct {
	Code string
	// Engine is the one that the run started under, whose rules its steps keep.
	Engine string
	// State maps each key of State to its value's JSON.
	State map[string]string
	// Answers are those of the step's calls already logged.
	Answers []Answer
}

// Fault is why a run or a code step ended without its last call.
type Fault struct {
	// Detail is a sentence, such as "panic: index out of range at loop.go:12".
	Detail string
	Blame  Blame
}

// Blame says what caused a Fault, and so what the kernel does next.
type Blame uint8

// The causes.
const (
	// SourceFault means that the source itself crashed or exceeded a limit.
	SourceFault Blame = iota
	// NeedsIsolation means that the run was computing when a shared worker was lost. It is replayed Alone.
	NeedsIsolation
	// WorkerLost means that another run, or something outside, ended the worker. The run is replayed.
	WorkerLost
	// RolledBack is NeedsIsolation for a version that has been rolled back, which is not replayed.
	RolledBack
	// Unavailable means that no worker can be started.
	Unavailable
)
