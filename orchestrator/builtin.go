// Package orchestrator owns the versions of every named loop: the source of version 0,
// the log of deploys and rollbacks, which version a new run gets, and the gate
// that a candidate must pass. It runs no live thread.
package orchestrator

import (
	"embed"
	"io/fs"
	"strings"
	"sync"

	"github.com/skein/skein/events"
)

//go:embed default/*.go
var builtin embed.FS

// Builtin returns the source of version 0.
var Builtin = sync.OnceValue(func() events.Blob {
	files := map[string]string{}
	entries, _ := fs.ReadDir(builtin, "default") // embedded, so reading cannot fail
	for _, entry := range entries {
		if name := entry.Name(); !strings.HasSuffix(name, "_test.go") {
			source, _ := builtin.ReadFile("default/" + name)
			files[name] = string(source)
		}
	}
	return events.SourceBlob(files)
})
