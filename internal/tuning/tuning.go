// Package tuning sets up Go's runtime for a node's process and its workers.
// A program that embeds package skein keeps its own settings.
package tuning

import (
	"os"
	"sync"
)

var once sync.Once

// Apply sets the timer slack. Unless GOGC is set, it also sets the heap target and starts ReleaseWhenIdle. Later calls do nothing.
func Apply() {
	once.Do(func() {
		setTimerSlack()
		if os.Getenv("GOGC") == "" {
			setHeapTarget()
			go ReleaseWhenIdle()
		}
	})
}
