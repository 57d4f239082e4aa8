package console

import (
	"net/http"

	"github.com/skein/skein/internal/config"
	"github.com/skein/skein/internal/service"
	"github.com/skein/skein/internal/text/display"
	"github.com/skein/skein/protocol"
)

type agentsPage struct {
	frame
	Agents []agent
}

type agent struct {
	Name string
	config.Agent
	// Recent is over the threads of the last day.
	Recent totals
}

// Limits describes the agent's budget.
func (a agent) Limits() string {
	var limits []string
	b := a.Budget
	if b.Iterations != nil {
		limits = append(limits, display.Count(*b.Iterations, "iteration"))
	}
	if b.Time != nil {
		limits = append(limits, b.Time.String())
	}
	if b.Tokens != nil {
		limits = append(limits, display.Count(*b.Tokens, "token"))
	}
	if b.USD != nil {
		limits = append(limits, formatCost(*b.USD, true))
	}
	return display.Dotted(limits...)
}

// AllActions distinguishes an agent that names no actions, and so has all, from one that has none.
func (a agent) AllActions() bool { return a.Actions == nil }

func (v *visit) agents() error {
	stats, err := call(v.ctx, v.backend, service.Stats, protocol.StatsRequest{By: "agent", Filter: protocol.Filter{Since: "24h"}})
	if err != nil {
		return err
	}
	recent := map[string]totals{}
	for _, group := range stats.Groups {
		recent[group.Key] = sumUp(group)
	}
	page, configured := agentsPage{frame: v.frame("Agents", "Agents")}, v.Config().Agents
	for _, name := range v.agentNames() {
		page.Agents = append(page.Agents, agent{name, configured[name], recent[name]})
	}
	page.Slow = true
	return render(v, http.StatusOK, "agents", page)
}

type schedulesPage struct {
	frame
	Schedules []protocol.Schedule
}

func (v *visit) schedules() error {
	list, err := call(v.ctx, v.backend, service.Schedules, service.Nothing{})
	if err != nil {
		return err
	}
	page := schedulesPage{v.frame("Schedules", "Schedules"), list.Schedules}
	page.Slow = true
	return render(v, http.StatusOK, "schedules", page)
}
