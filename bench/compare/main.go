// Compare runs the agent-10 workload on skein and on Restate, and prints a table. Both sync every step to disk.
// It needs Linux, Go and npm. From the repository's root:
//
//	go run -C bench/compare .
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"
)

var (
	rounds        = flag.Int("rounds", 3, "how many interleaved rounds to take the medians of")
	nodes         = flag.Int("nodes", 1, "nodes of each runtime: 1, or 3 with three copies of the data")
	clients       = flag.Int("clients", 64, "concurrent runs under load")
	window        = flag.Duration("window", 10*time.Second, "how long the load is measured; its warm-up and the single client take half as long each")
	restateServer = flag.String("restate", "", "the restate-server binary; by default npm installs version "+restateVersion)
	restateCopies = flag.Int("restate-copies", 3, "copies that three Restate nodes keep: 3 as skein does, or 2, which also survives the loss of a node")
	parent        = flag.String("dir", os.TempDir(), "where to keep the data, which must be on a real disk")
)

func main() {
	log.SetFlags(0)
	if flag.Parse(); *rounds < 1 || *clients < 1 || *window <= 0 || *nodes != 1 && *nodes != 3 || *restateCopies != 2 && *restateCopies != 3 {
		log.Fatal("-rounds, -clients and -window must be above zero, -nodes 1 or 3, and -restate-copies 2 or 3")
	}
	if err := compare(); err != nil {
		log.Fatal(err)
	}
}

func compare() error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	dir, err := os.MkdirTemp(*parent, "compare")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	runtimes, err := install(ctx, dir)
	if err != nil {
		return err
	}
	standIn := startStandIn()
	defer standIn.Close()

	workloads := []struct {
		name, wireURL string
		results       [2][]result // by runtime
	}{{name: "over the wire", wireURL: standIn.URL}, {name: "in the process"}}
	for round := range *rounds {
		for w := range workloads {
			workload := &workloads[w]
			for i, runtime := range runtimes {
				r, err := measure(ctx, runtime, dir, workload.wireURL)
				if err != nil {
					return fmt.Errorf("%s, %s: %w", runtime.name, workload.name, err)
				}
				log.Printf("round %d, %s, %s: %.0f runs/s, %.1f ms of CPU a run", round+1, workload.name, runtime.name, r[runsPerSecond], r[cpuMS])
				workload.results[i] = append(workload.results[i], r)
			}
		}
	}
	fmt.Printf("| | runs/s, %d clients | p50 ms, 1 client | CPU ms a run | MB idle | MB under load |\n|---|---|---|---|---|---|\n", *clients)
	for _, workload := range workloads {
		skein, restate := medians(workload.results[0]), medians(workload.results[1])
		var lead result
		for i := range lead {
			lead[i] = restate[i] / skein[i]
		}
		lead[runsPerSecond] = 1 / lead[runsPerSecond]
		printRow(workload.name+": skein", "%.1f", skein)
		printRow(workload.name+": Restate", "%.1f", restate)
		printRow("skein's lead", "%.2fx", lead)
	}
	return nil
}

func medians(results []result) (median result) {
	for i := range median {
		var values []float64
		for _, r := range results {
			values = append(values, r[i])
		}
		slices.Sort(values)
		median[i] = values[len(values)/2]
	}
	return median
}

func printRow(name, format string, r result) {
	fmt.Print("| ", name, " |")
	for _, value := range r {
		fmt.Printf(" "+format+" |", value)
	}
	fmt.Println()
}
