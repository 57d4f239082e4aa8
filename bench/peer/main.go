// Peer serves the agent-10 workload to a driver that measures several runtimes
// alike. It takes a data folder, and answers lines on stdin until that closes:
//
//	ID     ->  ID ANSWER   do a run under that id; runs overlap
//	steps  ->  steps N     the model's and the tool's calls so far
package main

import (
	"bufio"
	"context"
	"fmt"
	"log"
	"os"

	"github.com/skein/skein/bench"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: peer DATA_FOLDER")
	}
	ctx, workload := context.Background(), bench.Agent10()
	rig, err := bench.Start(ctx, workload.Config(os.Args[1]), workload.Tool())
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
			answer, err := rig.Run(ctx, id)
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
