package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

// result is a row of the table.
type result [5]float64

const (
	runsPerSecond = iota
	p50MS
	cpuMS
	idleMB
	loadedMB
)

// measure starts a runtime on new data, and times it with one client and then with many.
func measure(ctx context.Context, r runtime, parent, wireURL string) (figures result, _ error) {
	s, err := newSystem(ctx, parent, wireURL)
	if err != nil {
		return figures, err
	}
	defer s.stop()
	r.start(s)
	for range s.agents {
		if err := s.run(); err != nil {
			return figures, err
		}
	}
	s.sleep(2 * time.Second)
	_, figures[idleMB] = s.usage()

	var latencies []time.Duration
	for end := time.Now().Add(*window / 2); len(latencies) == 0 || time.Now().Before(end); {
		began := time.Now()
		if err := s.run(); err != nil {
			return figures, err
		}
		latencies = append(latencies, time.Since(began))
	}
	slices.Sort(latencies)
	figures[p50MS] = latencies[len(latencies)/2].Seconds() * 1000

	var load errgroup.Group
	var finished atomic.Int64
	var enough atomic.Bool
	for range *clients {
		load.Go(func() error {
			for ; !enough.Load(); finished.Add(1) {
				if err := s.run(); err != nil {
					return err
				}
			}
			return nil
		})
	}
	s.sleep(*window / 2)
	cpuBefore, _ := s.usage()
	began, before := time.Now(), finished.Load()
	const samples = 5 // memory rises and falls between collections
	var cpu, megabytes float64
	for range samples {
		s.sleep(*window / samples)
		cpu, megabytes = s.usage()
		figures[loadedMB] += megabytes / samples
	}
	runs := float64(finished.Load() - before)
	figures[runsPerSecond], figures[cpuMS] = runs/time.Since(began).Seconds(), (cpu-cpuBefore)/runs
	enough.Store(true)
	if err := load.Wait(); err != nil || runs >= float64(*clients) {
		return figures, err
	}
	return figures, fmt.Errorf("only %.0f runs ended in %s, which is too few to measure; raise -window", runs, *window)
}

// usage returns the milliseconds of CPU and the proportional set size of all the system's processes and their descendants.
func (s *system) usage() (cpu, megabytes float64) {
	var pids []string
	for _, command := range s.commands {
		pids = append(pids, strconv.Itoa(command.Process.Pid))
	}
	for ; len(pids) > 0; pids = pids[1:] {
		dir := "/proc/" + pids[0]
		if stat := fieldsAfter(dir+"/stat", ") "); len(stat) > 15 {
			for _, ticks := range stat[11:15] { // user and system time, its own and its ended children's, in hundredths of a second
				cpu += 10 * number(ticks)
			}
		}
		if size := fieldsAfter(dir+"/smaps_rollup", "\nPss:"); len(size) > 0 {
			megabytes += number(size[0]) / 1024
		}
		lists, _ := filepath.Glob(dir + "/task/*/children") // the pattern is valid
		for _, list := range lists {
			pids = append(pids, fieldsAfter(list, "")...)
		}
	}
	return cpu, megabytes
}

// fieldsAfter returns the words that follow a mark in a file, or none if the file's process has ended.
func fieldsAfter(file, mark string) []string {
	data, _ := os.ReadFile(file)
	_, rest, _ := strings.Cut(string(data), mark)
	return strings.Fields(rest)
}

func number(text string) (n float64) {
	_, _ = fmt.Sscan(text, &n) // the kernel wrote it
	return n
}
