// Command node does what "skein node" does. Build it as skein-node, so that it does not hide Node.js.
package main

import (
	"os"

	"github.com/skein/skein/internal/cli"
	"github.com/skein/skein/internal/tuning"
)

func main() {
	tuning.Apply()
	os.Exit(cli.Node(os.Args[1:]))
}
