package cli

import (
	"context"
	"fmt"
	"net"
	"os"

	"github.com/skein/skein"
	"github.com/skein/skein/natsconf"
)

type doctorCmd struct {
	Quick bool `help:"Do not verify the stored data, which reads all of it."`
}

func (c *doctorCmd) Run(ctx context.Context, a *app) error {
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
	node, s := a.checkNode(ctx, config)
	tell(node)
	if s != nil && !c.Quick {
		for _, finding := range checkStoredData(ctx, s) {
			tell(finding)
		}
	}
	a.log.printf("%s, %s.", count(found[skein.Problem], "problem"), count(found[skein.Warning], "warning"))
	if found[skein.Problem] > 0 {
		return statusFailed
	}
	return nil
}

// checkStoredData has the node read all of its data, and returns a finding for each thing that is lost.
func checkStoredData(ctx context.Context, s *session) []skein.Finding {
	const check = "stored data"
	found, err := s.Verify(ctx)
	if err != nil {
		return []skein.Finding{{Check: check, Health: skein.Warning, Detail: "not verified, which takes an admin: " + err.Error()}}
	}
	if len(found.Damage) == 0 {
		detail := count(found.Threads, "thread") + " read, with no damage" + some(found.Rebuilt, "restored to the index")
		return []skein.Finding{{Check: check, Health: skein.Healthy, Detail: detail}}
	}
	findings := make([]skein.Finding, len(found.Damage))
	for i, damage := range found.Damage {
		findings[i] = skein.Finding{Check: check, Health: skein.Problem, Detail: "damaged: " + damage.String()}
	}
	findings[len(findings)-1].Fix = "Check the disk. Then restore an earlier backup, or accept the loss with `skein delete ID`; the ids stay taken."
	return findings
}

func nodeFinding(health skein.Health, format string, args ...any) skein.Finding {
	return skein.Finding{Check: "node", Health: health, Detail: fmt.Sprintf(format, args...)}
}

// checkNode opens the stored data as any command would, if there is some, and returns that session too.
func (a *app) checkNode(ctx context.Context, config skein.Config) (skein.Finding, *session) {
	if _, err := os.Stat(natsconf.ContextPath(config.Data, natsconf.Admin)); err != nil && a.Context == "" {
		return checkStart(config), nil
	}
	s, err := a.connect(ctx)
	if err != nil {
		return nodeFinding(skein.Problem, "%v", err), nil
	}
	status, err := s.Status(ctx)
	switch {
	case err != nil:
		return nodeFinding(skein.Problem, "%v", err), nil
	case s.temporary.Load():
		return checkStart(config), s
	}
	return nodeFinding(skein.Healthy, "%s running", count(len(status.Nodes), "node")), s
}

// checkStart sees whether a node could start, where none is running.
func checkStart(config skein.Config) skein.Finding {
	if config.NATS != nil {
		return nodeFinding(skein.Warning, "not checked; with [nats], name a context file with --context")
	}
	taken := checkPorts(config)
	switch {
	case taken != nil && config.Cluster != nil:
		return nodeFinding(skein.Problem, "`skein node` cannot start: %v", taken)
	case taken != nil:
		return nodeFinding(skein.Warning, "commands work, but `skein node` cannot start: %v", taken)
	case config.Cluster != nil:
		return nodeFinding(skein.Warning, "this one has not started; with [cluster], commands need `skein node` running")
	}
	return nodeFinding(skein.Healthy, "none is running; commands run their own")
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
