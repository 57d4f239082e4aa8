// Command node does what "skein node" does. Build it as skein-node, so that it does not hide Node.js.
package main

import (
	"os"

	"github.com/skein/skein/internal/cli"
	"github.com/skein/skein/internal/collector"
)

func main() {
	collector.Tune()
	os.Exit(cli.Node(os.Args[1:]))
}
