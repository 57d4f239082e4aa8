// Command skein runs goals, and operates the nodes that serve them.
package main

import (
	"os"
	"slices"

	"github.com/skein/skein/internal/cli"
	"github.com/skein/skein/internal/tuning"
)

func main() {
	// Other commands are short, and would only use more memory.
	if slices.Contains(os.Args[1:], "node") {
		tuning.Apply()
	}
	os.Exit(cli.Main(os.Args[1:]))
}
