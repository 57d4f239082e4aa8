package cluster

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/skein/skein/internal/config"
	"github.com/skein/skein/protocol"
)

const (
	reportTime = time.Second
	statusTime = 3 * time.Second
)

// report is what only a member itself knows.
type report struct {
	Active   int    `json:"active"`
	Console  string `json:"console,omitzero"`
	Draining bool   `json:"draining,omitzero"`
	// HandingOver says that it is leaving, and needs a quorum until it has stored what its actions return.
	HandingOver bool          `json:"handing_over,omitzero"`
	Config      config.Digest `json:"config"`
	// Lags has an entry for each partition that it runs.
	Lags map[int]int `json:"lags"`
}

func (c Config) report() report {
	r := report{Active: c.Engine.Active(), Console: c.Console, Draining: c.Stopping(), Config: c.Digest(), Lags: map[int]int{}}
	for partition := range c.Store.Partitions() {
		if owned := c.Engine.Owned(partition); owned != nil {
			r.Lags[partition] = owned.Lag()
		}
	}
	return r
}

func (m *peer) serveReport(request *nats.Msg) {
	r := m.report()
	r.HandingOver = m.handingOver()
	_ = request.Respond(protocol.Marshal(r)) // the member then counts as silent
}

// reports asks every member at once. One that does not answer has none.
func (m *peer) reports(ctx context.Context, members []member) []*report {
	ctx, cancel := context.WithTimeout(ctx, reportTime)
	defer cancel()
	reports := make([]*report, len(members))
	var asking sync.WaitGroup
	for i, other := range members {
		asking.Go(func() {
			var r report
			if reply, err := m.Conn.RequestWithContext(ctx, reportPrefix+other.ID, nil); err == nil && protocol.Unmarshal(reply.Data, &r) == nil {
				reports[i] = &r
			}
		})
	}
	asking.Wait()
	return reports
}

// Status describes the nodes that answer, the partitions and the streams. A partition that none of them runs has no owner.
// If the streams cannot be described, as during an election, the error comes with the rest.
func (m *peer) Status(ctx context.Context) (protocol.Status, error) {
	ctx, cancel := context.WithTimeout(ctx, statusTime)
	defer cancel()
	v := m.view.Load()
	status := protocol.Status{Partitions: make([]protocol.PartitionStatus, v.jobs())}
	for partition := range status.Partitions {
		status.Partitions[partition].Partition = partition
	}
	var digests []config.Digest
	for i, r := range m.reports(ctx, v.Members) {
		if r == nil {
			continue
		}
		digests = append(digests, r.Config)
		node := v.Members[i]
		status.Nodes = append(status.Nodes, protocol.NodeStatus{
			Name: node.Name, Binary: node.Binary, Config: r.Config.Hash(), Active: r.Active, Console: r.Console, Draining: r.Draining,
			Supervisor: v.Leases[v.jobs()].Holder == node.ID,
		})
		for partition := range status.Partitions {
			if lag, runs := r.Lags[partition]; runs && v.Leases[partition].Holder == node.ID {
				status.Partitions[partition].Owner, status.Partitions[partition].Lag = node.Name, lag
			}
		}
	}
	slices.SortFunc(status.Nodes, func(a, b protocol.NodeStatus) int { return cmp.Compare(a.Name, b.Name) })
	status.ConfigDiffers = config.Differences(digests...)
	var err error
	if status.Streams, err = m.Store.Streams(ctx); err == nil {
		var leases protocol.StreamStatus
		leases, err = m.bucket.status(ctx)
		status.Streams = append(status.Streams, leases)
	}
	m.markMissing(&status, v.Members)
	return status, err
}

// markMissing names the nodes that should have answered. A node answers only once its replicas
// are current, and a leader takes a while to notice that one has gone, so theirs count as behind.
func (m *peer) markMissing(status *protocol.Status, members []member) {
	var expected []string
	if m.Server != nil {
		expected = m.Server.Peers()
	}
	for _, other := range members {
		expected = append(expected, other.Name)
	}
	slices.Sort(expected)
	status.Missing = slices.DeleteFunc(slices.Compact(expected), func(name string) bool {
		return slices.ContainsFunc(status.Nodes, func(n protocol.NodeStatus) bool { return n.Name == name })
	})
	if m.Server == nil {
		return // the replicas are on the user's servers
	}
	for i := range status.Streams {
		stream := &status.Streams[i]
		for _, name := range status.Missing {
			if at := slices.Index(stream.Current, name); at >= 0 {
				stream.Current, stream.Behind = slices.Delete(stream.Current, at, at+1), append(stream.Behind, name)
			}
		}
	}
}
