//go:build !linux

package index

import (
	"crypto/rand"
	"io/fs"
)

// sessionOf matches no earlier session, so a file that was not closed is always built again.
func sessionOf(fs.FileInfo) string { return rand.Text() }

func release(uintptr, int64) {}
