package main

import (
	"context"
	"fmt"
	"sync"

	"github.com/skein/skein"
	"github.com/skein/skein/bench"
	"github.com/skein/skein/client"
	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/protocol"
)

// overTheWire puts the model and the tool behind url. The rule makes the tool a read, as it is in the process.
func overTheWire(config skein.Config, url string) skein.Config {
	config.Model = skein.ModelConfig{Provider: "openai", Name: "stand-in", BaseURL: url + "/v1"}
	config.MCP = []skein.MCPConfig{{Name: "tool", URL: url + "/mcp"}}
	config.Actions = map[string]skein.ActionRule{"tool__step": {Effect: host.EffectRead}}
	return config
}

// wireRuns counts the steps and bytes of runs whose steps happen in another process. It reads them from
// the first run's log. The server reports each request's size as its input tokens, so a later run with the
// same usage has sent the same amount of text.
type wireRuns struct {
	workload *bench.Workload

	first        sync.Once
	usage        protocol.Usage
	steps, bytes int
	err          error
}

func (w *wireRuns) run(rig bench.Rig, ctx context.Context, id string) (string, error) {
	thread, err := rig.Client.Run(ctx, client.Goal{ID: id, Text: "question"})
	if err != nil {
		return "", err
	}
	w.first.Do(func() { w.usage, w.err = thread.Usage, w.readLog(ctx, rig.Client, id) })
	if thread.Status != host.StatusCompleted || thread.Usage != w.usage {
		return "", fmt.Errorf("thread %s is %s, and used %+v where the first used %+v: %s", id, thread.Status, thread.Usage, w.usage, thread.Detail)
	}
	w.workload.Steps.Add(int64(w.steps))
	return fmt.Sprint("done:", w.bytes), w.err
}

func (w *wireRuns) readLog(ctx context.Context, c *client.Client, id string) error {
	for event, err := range c.Events(ctx, id, 0) {
		if err != nil {
			return err
		}
		switch body := event.Body.(type) {
		case *events.ModelReplied:
			w.steps, w.bytes = w.steps+1, w.bytes+len(body.Text)
		case *events.ActionFinished:
			w.steps, w.bytes = w.steps+1, w.bytes+len(body.Output)
		}
	}
	return nil
}
