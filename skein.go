// Package skein runs a node inside a Go program: the same runtime that
// `skein node` serves, with the program's own functions as actions, models and
// hooks. It owns configuration and wiring, and no rule of the runtime.
//
// Orchestrators are interpreted in worker processes, which are the program's own
// binary started again. Importing this package is all that takes.
package skein

import (
	"embed"
	"io/fs"
	"runtime/debug"
)

const module = "github.com/skein/skein"

// Version returns the version of skein that this binary was built with.
func Version() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, m := range append(info.Deps, &info.Main) {
			if m.Path == module && m.Version != "" {
				return m.Version
			}
		}
	}
	return "(devel)"
}

//go:embed host/*.go
var hostSource embed.FS

// HostSource holds the files of package host, so that an editor can complete an exported orchestrator.
func HostSource() fs.FS { return hostSource }
