//go:build ci

package e2e

import "testing"

// It burns half a minute of CPU.
func TestAnEndlessVersionUnderLoad(t *testing.T) { badVersionUnderLoad(t, "spins") }
