//go:build ci

package cluster

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/skein/skein/client"
	"github.com/skein/skein/e2e/rig"
	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/protocol"
)

// One goal in replayEvery has replayLabel, and is replayed with its children.
const (
	replayEvery = 7
	replayLabel = "replayed"
)

// audit ends the load, and compares what was observed with what the cluster now holds.
func (c *chaos) audit() {
	c.endLoad()
	c.note("the load has ended")
	r := &report{logs: map[string][]events.Event{}, lists: map[string][]client.Thread{}}
	n := c.nodes[0]
	key := mustRetry(c.load, func(ctx context.Context, e entry) (client.CreatedKey, error) {
		return e.CreateKey(ctx, client.KeyRequest{Name: protocol.NewID(), Role: "admin"})
	}).Secret
	// The lists and the results may trail, and a tick may still be running.
	trailing := c.read(r, key) // the first reading may take long, and later ones only add to it
	defer func() {
		if trailing != nil {
			c.tb.Error(r.check())
		}
	}()
	c.await(func() error {
		trailing = c.read(r, key)
		if trailing == nil {
			trailing = errors.Join(r.checkEnds(), r.checkLists(), r.checkResults())
		}
		return trailing
	})
	rig.Check(c.tb, r.check())
	r.doctorEach(c.tb)

	n.Skein("doctor")
	n.Skein("replay", "--all", "--label", replayLabel+"=yes")
	for _, n := range c.nodes {
		for line := range strings.Lines(n.Log()) {
			if strings.Contains(line, "panic") {
				c.tb.Errorf("%s has logged %s", n.Name, line)
			} else if strings.Contains(line, "it copies") {
				c.note("a repair on %s: %s", n.Name, strings.TrimSpace(line))
			}
		}
	}
	c.note("audited %s", r.summary())
}

// endLoad lets each kind of job run once more, requires a further tick, and then removes the schedule.
func (c *chaos) endLoad() {
	last := c.load.nextJob() + len(jobKinds)
	c.await(func() error { return c.load.finishedThrough(last) })
	c.load.stop()
	before := len(c.record())
	c.await(func() error {
		ticks := slices.DeleteFunc(c.record()[before:], func(c call) bool { return c.Thread != tickName })
		return rig.Unless(len(ticks) > 1, "the schedule no longer ticks")
	})
	c.awaitProgress()
	for _, n := range c.nodes {
		n.Write("skein.toml", strings.Replace(n.Read("skein.toml"), tickSchedule, "", 1))
	}
	mustRetry(c.load, func(ctx context.Context, e entry) (client.Reloaded, error) { return e.Reload(ctx) })
}

// read fills a report with each node's own list, and the log of each thread that is listed or was heard of.
func (c *chaos) read(r *report, key string) error {
	c.load.update(func(o *observed) { r.observed = o.clone() })
	r.calls = c.record()
	ids := slices.Concat(slices.Collect(maps.Keys(r.goals)), slices.Collect(maps.Keys(r.ticks)))
	for _, n := range c.nodes {
		r.lists[n.Name] = nil
		for page := (protocol.ThreadPage{}); page.Cursor != "" || r.lists[n.Name] == nil; {
			_, reply, err := request(rig.Patient(c.tb), n, key, "GET /v1/threads?limit=1000&cursor="+page.Cursor, "")
			if page = (protocol.ThreadPage{}); err != nil || protocol.Unmarshal([]byte(reply), &page) != nil || len(page.Threads) == 0 {
				return errors.Join(err, fmt.Errorf("the list of %s is %.200s", n.Name, reply))
			}
			r.lists[n.Name] = append(r.lists[n.Name], page.Threads...)
		}
		for _, thread := range r.lists[n.Name] {
			ids = append(ids, thread.ID)
		}
	}
	slices.Sort(ids)
	ids = slices.DeleteFunc(slices.Compact(ids), func(id string) bool { return hasCompleted(r.logs[id]) })
	logs := make([][]events.Event, len(ids))
	var readers errgroup.Group
	readers.SetLimit(16)
	for i, id := range ids {
		readers.Go(func() (err error) {
			logs[i], err = c.logOf(id)
			return err
		})
	}
	rig.Check(c.tb, readers.Wait())
	for i, id := range ids {
		r.logs[id] = logs[i]
	}
	return nil
}

// logOf returns nothing if there is no such thread, which is for the checkers to judge.
func (c *chaos) logOf(id string) ([]events.Event, error) {
	return retry(rig.Patient(c.tb), c.load, nil, func(ctx context.Context, e entry) (log []events.Event, _ error) {
		for event, err := range e.Events(ctx, id, 0) {
			if errors.Is(err, client.ErrNotFound) {
				break
			}
			if err != nil {
				return nil, fmt.Errorf("the log of %s: %w", id, err)
			}
			log = append(log, event)
		}
		return log, nil
	})
}

func (r *report) summary() string {
	total, unknown := 0, 0
	for _, log := range r.logs {
		total += len(log)
		for _, finished := range bodies[*events.ActionFinished](log) {
			if finished.Error == host.ActionUnknown {
				unknown++
			}
		}
	}
	return fmt.Sprintf("%d threads with %d events: %d goals, %d ticks, %d signals, %d decisions, %d late results, %d scores, %d replies to owners, %d calls of the tool, %d unknown outcomes",
		len(r.logs), total, len(r.goals), len(r.ticks), len(r.signals), len(r.decisions), len(r.completions), len(r.scores), len(r.sightings), len(r.calls), unknown)
}
