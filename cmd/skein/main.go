// Command skein runs goals, and operates the nodes that serve them.
package main

import (
	"os"

	"github.com/skein/skein/internal/cli"
)

func main() { os.Exit(cli.Main(os.Args[1:])) }
