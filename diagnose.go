package skein

import (
	"context"
	"iter"
	"log/slog"

	"github.com/skein/skein/internal/doctor"
)

type (
	// Finding is the result of one of Diagnose's checks.
	Finding = doctor.Finding
	// Health is how a check came out.
	Health = doctor.Health
)

// With a Warning a node still works. With a Problem it does not work as configured.
const (
	Healthy = doctor.Healthy
	Warning = doctor.Warning
	Problem = doctor.Problem
)

// Diagnose checks what a node would need, and may run beside one. It makes one small request
// to each model and starts each MCP server, but calls no action and changes no data.
func Diagnose(ctx context.Context, config Config, opts ...Option) iter.Seq[Finding] {
	return func(yield func(Finding) bool) {
		config, err := config.Resolve()
		n := newNode(config, slog.New(slog.DiscardHandler), opts)
		defer n.Stop(ctx) //nolint:errcheck // it only ends the MCP servers, which cannot fail
		for _, step := range []func(context.Context) error{n.openModels, n.openActions} {
			if err == nil {
				err = step(ctx)
			}
		}
		if err == nil && config.NATS == nil {
			_, err = config.EmbeddedNATS(n.logger)
		}
		if err != nil {
			yield(Finding{Check: "configuration", Health: Problem, Detail: err.Error()})
			return
		}
		doctor.Check(ctx, config, n.live.Models(), n.live.Catalog())(yield)
	}
}
