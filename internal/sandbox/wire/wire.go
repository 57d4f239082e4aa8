// Package wire is all that a node and its workers agree on: how a worker is
// started, the frames that they exchange, and how it says why it died. Both ends
// are the same binary, so nothing here has a version. The node trusts no frame
// that it reads. The package opens nothing and decides nothing.
package wire

import (
	"time"

	"github.com/skein/skein/internal/kernel/hostcall"
)

// Argv0 is the program name that makes a process a worker. Its one argument is its Config, as JSON.
const Argv0 = "skein-sandbox-worker"

// The files that a worker inherits.
const (
	// SocketFD carries frames.
	SocketFD = 3
	// CurrentRunFD is a shared file of CurrentRunBytes. It holds the ID of the run that is
	// computing, or 0, in the machine's byte order. The node reads it after a
	// crash, to tell which run to blame.
	CurrentRunFD    = 4
	CurrentRunBytes = 8
)

// LoadID stands for compiling the source wherever a run's ID is expected.
const LoadID = ^uint64(0)

// The exit codes with which a worker ends itself at a limit.
const (
	ExitCPU    = 70
	ExitMemory = 71
)

// Role is what a worker is for.
type Role uint8

// The roles.
const (
	// Shared holds many runs of one source.
	Shared Role = iota
	// Alone holds one run.
	Alone
	// Step holds one code step.
	Step
)

// Config is a worker's role and limits.
type Config struct {
	Role Role
	// CPUMillis is how long a run may compute: between two answers if Shared,
	// between two calls if Alone, and in all if Step.
	CPUMillis int
	MemoryMiB int
}

// CPU returns CPUMillis as a duration.
func (t Config) CPU() time.Duration { return time.Duration(t.CPUMillis) * time.Millisecond }

// Kind says what a Frame is.
type Kind uint8

// What a node sends.
const (
	Load Kind = iota + 1
	StartRun
	StartCode
	Answer
	Abort
)

// What a worker sends.
const (
	// Hello is a worker's first frame.
	Hello Kind = iota + 16
	// Loaded says that the source compiles. If it does not, there is a Fault of LoadID.
	Loaded
	Calls
	Fault
	// Full says that the worker is short of memory and takes no more runs. Its ID is how many it keeps.
	Full
)

// Frame is one message. Kind says which field is set.
type Frame struct {
	Kind Kind
	// ID names the run.
	ID uint64

	Source      Source
	Run         hostcall.Run
	Code        hostcall.Code
	Answer      hostcall.Answer
	Protections []Protection
	Calls       []hostcall.Call
	Fault       hostcall.Fault
}

// Source is what a worker compiles.
type Source struct {
	// Hash and Blob are those of an events.Blob.
	Hash, Blob string
	Trace      bool
}

// Protection is one of the operating system's restrictions on a worker.
type Protection struct {
	Name   string
	Active bool
	// Detail says what the protection does, or why it is not active.
	Detail string
}
