// Peer serves the agent-10 workload to a driver that measures several runtimes
// alike. It takes a data folder, and answers lines on stdin until that closes:
//
//	ID     ->  ID ANSWER   do a run under that id; runs overlap
//	steps  ->  steps N     the model's and the tool's calls so far
//
// The model and the tool are functions in this process. If WIRE_URL is set they are behind
// that URL instead: Chat Completions at /v1, and an MCP server with the tool "step" at /mcp.
// If CLUSTER_LISTEN is set, the node joins a cluster with the comma-separated CLUSTER_PEERS.
package main

import (
	"bufio"
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"

	"github.com/skein/skein"
	"github.com/skein/skein/bench"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: peer DATA_FOLDER")
	}
	ctx, workload := context.Background(), bench.Agent10()
	config, tools, run := workload.Config(os.Args[1]), []skein.Action{workload.Tool()}, bench.Rig.Run
	if url := os.Getenv("WIRE_URL"); url != "" {
		config, tools, run = overTheWire(config, url), nil, (&wireRuns{workload: workload}).run
	}
	if listen := os.Getenv("CLUSTER_LISTEN"); listen != "" {
		config.Cluster = &skein.ClusterConfig{Name: filepath.Base(config.Data), Listen: listen, Peers: strings.Split(os.Getenv("CLUSTER_PEERS"), ",")}
	}
	rig, err := bench.Start(ctx, config, tools...)
	if err != nil {
		log.Fatal(err)
	}
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		id := lines.Text()
		if id == "steps" {
			fmt.Println(id, workload.Steps.Load())
			continue
		}
		go func() {
			answer, err := run(rig, ctx, id)
			if err != nil {
				log.Fatal(err)
			}
			fmt.Println(id, answer)
		}()
	}
	if err := rig.Stop(ctx); err != nil {
		log.Fatal(err)
	}
}
