package natsconf

import (
	"context"
	"errors"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/skein/skein/internal/retry"
)

// Raft assumes that a node remembers what it has acknowledged. A node whose disk was emptied does not,
// and its vote could elect a leader that lacks that data. nats-server discounts such a vote only while the
// log is entirely empty, and not even then for a group that the node takes to be new. So until its replicas
// are current, the node's routes do not carry requests for votes.
const voteRequests = "$NRG.V.>"

// electionRole is the part that a server takes in elections. Changing it takes a restart of the server.
type electionRole int

const (
	votesAndStands electionRole = iota
	abstains
	// votesOnly is for a node that lacks data when the others are no majority without it.
	// Only a node that has kept its data can then be elected.
	votesOnly
)

func (v electionRole) routePermissions() *server.RoutePermissions {
	denied := &server.SubjectPermission{Deny: []string{voteRequests}}
	switch v {
	case abstains:
		return &server.RoutePermissions{Import: denied, Export: denied}
	case votesOnly:
		return &server.RoutePermissions{Export: denied}
	default:
		return nil
	}
}

const (
	// smallestCluster is the fewest nodes that can hold three replicas.
	smallestCluster = 3
	repairEvery     = 100 * time.Millisecond
	compareEvery    = 2 * time.Second
	// scanEvery is how often a running node reads all its files. Scans take at most a tenth of the time.
	scanEvery = 6 * time.Hour
	scanRest  = 9
)

// checkFiles runs before each start of a cluster's server.
func (s *Server) checkFiles(ctx context.Context) error {
	damaged, err := s.files.prepare(ctx)
	if err != nil {
		return folderError(s.config.Dir, err)
	}
	if len(damaged) > 0 {
		s.config.Logger.Error("files of this node's replicas are damaged; it copies their data from the other nodes",
			"files", damaged[:min(len(damaged), 10)], "set_aside_in", s.files.path(damagedDir))
	}
	s.electionRole = votesAndStands
	if s.files.has(rebuildingFile) {
		s.electionRole = abstains
	}
	if s.electionRole == abstains || s.files.has(damagedDir) {
		s.repairing.Store(true)
	}
	return nil
}

// advanceRepair takes the next step towards whole replicas, if one is due.
func (s *Server) advanceRepair(ctx context.Context) error {
	if found := s.findDefect(ctx); found != nil {
		return s.replace(ctx, *found)
	}
	switch {
	case !s.repairing.Load():
		return nil
	case s.compareWithLeaders(ctx) == nil:
		return s.finishRepair(ctx)
	case s.electionRole != abstains:
		return nil
	}
	others := s.survey(ctx)
	switch {
	case len(others) < max(len(s.config.Cluster.Peers), smallestCluster)-1:
		return nil
	case s.state().Blank && !slices.ContainsFunc(others, func(n nodeState) bool { return !n.Blank }):
		// The cluster is new. A server that starts without files calls the first election at once.
		return s.restartAs(ctx, votesAndStands, func() error {
			defer s.repairing.Store(false)
			return errors.Join(os.RemoveAll(s.files.path(jetStreamDir)), os.RemoveAll(s.files.path(rebuildingFile)))
		})
	case slices.ContainsFunc(others, func(n nodeState) bool { return n.Rebuilding }) && !s.files.has(damagedDir):
		// Files that were set aside may hold what the remaining node lacks, so their node leaves this choice to a person.
		s.config.Logger.Warn("several nodes have lost their disks; they copy the data that the remaining nodes have")
		return s.restartAs(ctx, votesOnly, nil)
	}
	return nil
}

func (s *Server) finishRepair(ctx context.Context) error {
	if err := errors.Join(os.RemoveAll(s.files.path(damagedDir)), os.RemoveAll(s.files.path(rebuildingFile))); err != nil {
		return err
	}
	if s.electionRole != votesAndStands {
		if err := s.restartAs(ctx, votesAndStands, nil); err != nil {
			return err
		}
	}
	s.repairing.Store(false)
	s.config.Logger.Info("this node's replicas are whole again")
	return nil
}

// replace drops a replica with its Raft log, whose snapshot may already record the missing messages as deleted.
// While one of the other replicas is down, it only keeps this node from being elected.
func (s *Server) replace(ctx context.Context, found defect) error {
	if !found.replaceable && s.electionRole != votesAndStands {
		return nil
	}
	// The leader's last snapshot may be the cause, so have it take another. If that fails, this node ends up here again.
	_ = s.guard.Publish(snapshotSubject, []byte(found.stream))
	// Look twice, since a server that is replaying its log can seem to lack messages.
	if retry.Sleep(ctx, time.Second) != nil {
		return nil //nolint:nilerr // the node is stopping
	}
	if again := s.findDefect(ctx); again == nil || *again != found {
		return nil
	}
	if !found.replaceable {
		s.config.Logger.Error("this node's replica lacks messages; it stands in no election, and copies the stream again once the other replicas are up", "stream", found.stream)
		s.repairing.Store(true)
		return s.restartAs(ctx, votesOnly, nil)
	}
	s.config.Logger.Error("this node's replica lacks messages that the others have; it copies the stream from them again", "stream", found.stream)
	return s.restartToRepair(ctx, func() error {
		if err := writePrivate(s.files.path(rebuildingFile), nil); err != nil {
			return err
		}
		return errors.Join(os.RemoveAll(s.files.path(groupsDir, found.group)), os.RemoveAll(s.files.path(streamsDir, found.stream)))
	})
}

// restartToRepair stops the server, lets setAside move files if it is not nil, and checks the files as a start does.
func (s *Server) restartToRepair(ctx context.Context, setAside func() error) error {
	s.repairing.Store(true)
	s.resign()
	return s.restart(ctx, func() error {
		if setAside != nil {
			if err := setAside(); err != nil {
				return err
			}
		}
		return s.checkFiles(ctx)
	})
}

func (s *Server) restartAs(ctx context.Context, v electionRole, whileStopped func() error) error {
	s.electionRole = v
	return s.restart(ctx, whileStopped)
}

// Verify has every node of the cluster check its files soon, and repair what is damaged. It does not block.
func (s *Server) Verify() {
	if s.config.Cluster != nil {
		_ = s.guard.Publish(verifySubject, nil) // the next read that finds damage asks again
	}
}

// watchFiles scans the running server's files, now and then and on request, and reports damage to supervise.
func (s *Server) watchFiles(ctx context.Context, requests <-chan struct{}) {
	for {
		select {
		case <-requests:
		case <-time.After(scanEvery):
		case <-ctx.Done():
			return
		}
		began, suspect, confirmed := time.Now(), damage{}, damage{}
		s.files.scan(ctx, s.files.list(), suspect)
		// The server may have been rewriting a file, so read it again.
		if s.files.scan(ctx, slices.Collect(maps.Keys(suspect)), confirmed); len(confirmed) > 0 {
			retry.Wake(s.damaged)
		}
		_ = retry.Sleep(ctx, max(time.Second, scanRest*time.Since(began))) // the loop sees that ctx has ended
	}
}

// joinRepairs answers the other nodes, and returns their requests for a scan.
func (s *Server) joinRepairs() (<-chan struct{}, error) {
	requests := make(chan struct{}, 1)
	_, errSurvey := s.guard.Subscribe(surveySubject, s.answerSurvey)
	_, errVerify := s.guard.Subscribe(verifySubject, func(*nats.Msg) { retry.Wake(requests) })
	_, errSnapshot := s.guard.Subscribe(snapshotSubject, func(request *nats.Msg) {
		_ = s.nats.Load().JetStreamSnapshotStream(nodeAccount, string(request.Data)) // it fails if the last one is still the newest
	})
	return requests, errors.Join(errSurvey, errVerify, errSnapshot)
}
