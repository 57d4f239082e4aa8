package cli

import (
	"context"
	"fmt"
	"net"
	"os"

	"github.com/skein/skein"
	"github.com/skein/skein/natsconf"
)

type doctorCmd struct{}

func (*doctorCmd) Run(ctx context.Context, a *app) error {
	found := map[skein.Health]int{}
	tell := func(finding skein.Finding) {
		found[finding.Health]++
		a.printFinding(finding)
	}
	config, err := a.config()
	if err != nil {
		tell(skein.Finding{Check: "configuration", Health: skein.Problem, Detail: err.Error()})
		return statusUsage
	}
	for finding := range skein.Diagnose(ctx, config) {
		if tell(finding); finding.Check == "configuration" && finding.Health == skein.Problem {
			return statusUsage
		}
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	tell(a.checkNode(ctx, config))
	a.log.printf("%s, %s.", count(found[skein.Problem], "problem"), count(found[skein.Warning], "warning"))
	if found[skein.Problem] > 0 {
		return statusFailed
	}
	return nil
}

// checkNode opens the stored data as any command would, if there is some, and otherwise sees whether a node could listen.
func (a *app) checkNode(ctx context.Context, config skein.Config) skein.Finding {
	finding := func(health skein.Health, format string, args ...any) skein.Finding {
		return skein.Finding{Check: "node", Health: health, Detail: fmt.Sprintf(format, args...)}
	}
	if _, err := os.Stat(natsconf.ContextPath(config.Data, natsconf.Admin)); err == nil || a.Context != "" {
		s, err := a.connect(ctx)
		if err != nil {
			return finding(skein.Problem, "%v", err)
		}
		status, err := s.Status(ctx)
		if err != nil {
			return finding(skein.Problem, "%v", err)
		}
		if !s.temporary.Load() {
			return finding(skein.Healthy, "%s running", count(len(status.Nodes), "node"))
		}
	}
	if config.NATS != nil {
		return finding(skein.Warning, "not checked; with [nats], name a context file with --context")
	}
	taken := checkPorts(config)
	switch {
	case taken != nil && config.Cluster != nil:
		return finding(skein.Problem, "`skein node` cannot start: %v", taken)
	case taken != nil:
		return finding(skein.Warning, "commands work, but `skein node` cannot start: %v", taken)
	case config.Cluster != nil:
		return finding(skein.Warning, "this one has not started; with [cluster], commands need `skein node` running")
	}
	return finding(skein.Healthy, "none is running; commands run their own")
}

// checkPorts holds all of a node's addresses at once, since two of them may be the same.
func checkPorts(config skein.Config) error {
	type port struct{ key, address string }
	ports := []port{{"listen", config.Listen}}
	if *config.Console != "" {
		ports = append(ports, port{"console", *config.Console})
	}
	if config.Cluster != nil {
		ports = append(ports, port{"cluster.listen", config.Cluster.Listen})
	}
	for _, p := range ports {
		listener, err := net.Listen("tcp", p.address)
		if err != nil {
			return fmt.Errorf("%w; choose another address with %s", err, p.key)
		}
		defer listener.Close()
	}
	return nil
}

func (a *app) printFinding(finding skein.Finding) {
	if a.JSON {
		printJSON(a.out, finding)
		return
	}
	colour := map[skein.Health]style{skein.Healthy: green, skein.Warning: yellow, skein.Problem: red}[finding.Health]
	a.out.line(colour.of(fmt.Sprintf("%-8s", finding.Health)), bold.of(finding.Check), plain.of(": "+finding.Detail))
	if finding.Fix != "" {
		a.out.printf("%8s%s", "", finding.Fix)
	}
}
