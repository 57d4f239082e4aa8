package cluster

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/skein/skein/protocol"
)

// reloadTime allows for the 30 seconds that a new MCP server gets to list its tools.
const reloadTime = time.Minute

// reloadAnswer is a node's reply to a request that it reload.
type reloadAnswer struct {
	protocol.NodeReload
	Error string `json:"error,omitzero"`
}

func (s *single) ReloadAll(ctx context.Context) (protocol.Reloaded, error) {
	reloaded, err := s.Reload(ctx)
	reloaded.Name = s.Name
	return protocol.Reloaded{Nodes: []protocol.NodeReload{reloaded}}, err
}

// ReloadAll asks every member at once. Each reads its own file, so one may fail while the others succeed.
func (m *peer) ReloadAll(ctx context.Context) (protocol.Reloaded, error) {
	ctx, cancel := context.WithTimeout(ctx, reloadTime)
	defer cancel()
	members := m.view.Load().Members
	answers := make([]reloadAnswer, len(members))
	var asking sync.WaitGroup
	for i, other := range members {
		asking.Go(func() {
			reply, err := m.Conn.RequestWithContext(ctx, reloadPrefix+other.ID, nil)
			if err == nil {
				err = protocol.Unmarshal(reply.Data, &answers[i])
			}
			if answers[i].Name = other.Name; err != nil {
				answers[i].Error = fmt.Sprintf("it did not answer (%v); check it with `skein status`", err)
			}
		})
	}
	asking.Wait()
	slices.SortFunc(answers, func(a, b reloadAnswer) int { return cmp.Compare(a.Name, b.Name) })
	var all protocol.Reloaded
	var outcomes []string
	for _, a := range answers {
		outcomes = append(outcomes, fmt.Sprintf("node %s: %s", a.Name, cmp.Or(a.Error, "reloaded")))
		if a.Error == "" {
			all.Nodes = append(all.Nodes, a.NodeReload)
		}
	}
	if len(all.Nodes) < len(answers) {
		return all, protocol.ErrInvalid.Errorf("not every node has reloaded\n%s", strings.Join(outcomes, "\n"))
	}
	return all, nil
}

func (m *peer) serveReload(request *nats.Msg) {
	reloaded, err := m.Reload(m.leaving)
	a := reloadAnswer{NodeReload: reloaded}
	if err != nil {
		a.Error = err.Error()
	}
	_ = request.Respond(protocol.Marshal(a)) // the member then counts as silent
}

// anyHasAgent reports whether some node has an agent of that name, or may have it and does not answer.
func (m *peer) anyHasAgent(ctx context.Context, name string) bool {
	return slices.ContainsFunc(m.reports(ctx, m.view.Load().Members), func(r *report) bool { return r == nil || r.Config.HasAgent(name) })
}
