package skein

import (
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"syscall"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/skein/skein/actors"
	"github.com/skein/skein/internal/api"
	"github.com/skein/skein/internal/cluster"
	"github.com/skein/skein/internal/config"
	"github.com/skein/skein/internal/console"
	"github.com/skein/skein/internal/datalock"
	"github.com/skein/skein/internal/httpapi"
	"github.com/skein/skein/internal/keys"
	"github.com/skein/skein/internal/ownerlimit"
	"github.com/skein/skein/internal/sandbox"
	"github.com/skein/skein/internal/service"
	"github.com/skein/skein/internal/setup"
	"github.com/skein/skein/internal/store"
	"github.com/skein/skein/natsconf"
	"github.com/skein/skein/orchestrator"
	"github.com/skein/skein/projections"
	"github.com/skein/skein/protocol"
)

// steps returns what Start does, in order. Stop undoes them in reverse.
func (n *Node) steps() []func(context.Context) error {
	return []func(context.Context) error{
		n.lock,
		n.openModels,
		n.openPool,
		n.connect,
		n.sharePace,
		n.listenConsole,
		n.awaitCluster,
		n.openStore,
		n.checkRestores,
		n.openVersions,
		n.openActions,
		n.openMemory,
		n.openTelemetry,
		n.openEngine,
		n.openEvaluator,
		n.addMissionActions,
		n.join,
		n.awaitScrub,
		n.serve,
		n.serveConsole,
		n.takeGoals,
		n.scoreBeforeStop,
		n.allowReloads,
		n.loadIndex,
	}
}

func (n *Node) lock(context.Context) error {
	unlock, err := datalock.Take(n.config.Data, n.temporary)
	if err == nil {
		n.closeOnStop(unlock)
	}
	return err
}

func (n *Node) openPool(context.Context) error {
	n.pool = sandbox.NewPool(sandbox.Options{Logger: n.logger})
	n.closeOnStop(n.pool.Close)
	return nil
}

func (n *Node) connect(ctx context.Context) error {
	if n.temporary && (n.config.NATS != nil || n.config.Cluster != nil) {
		return config.Invalid(errors.New("no node is running on the data folder, and a command cannot stand in for one with [cluster] or [nats]; start `skein node`, or reach one with --context"))
	}
	dial := n.startServer
	if n.config.NATS != nil {
		dial = n.dialExternal
	}
	if err := dial(ctx); err != nil {
		return err
	}
	n.place = cluster.Place{Alone: n.config.Cluster == nil && n.config.NATS == nil, Name: n.config.NodeName(), Conn: n.conn, Server: n.server}
	if n.config.Cluster != nil {
		n.place.Partitions, n.place.Peers = n.config.Cluster.Partitions, len(n.config.Cluster.Peers)
	}
	n.closeOnStop(func() {
		_ = n.conn.FlushTimeout(time.Second) // the last replies; a client that misses one asks again
		n.conn.Close()
	})
	return nil
}

func (n *Node) startServer(ctx context.Context) error {
	server, err := n.config.EmbeddedNATS(n.logger)
	if err != nil {
		return err
	}
	server.Access = service.Access()
	if n.temporary {
		server.Listen, server.TLS = "127.0.0.1:0", nil
	} else if _, err := n.config.ServerTLS(); err != nil {
		return err
	}
	if server.Cluster != nil {
		n.logger.Info("joining the cluster; its first start waits for all its peers, and a later one for a majority", "node", server.Cluster.Name, "peers", server.Cluster.Peers)
	}
	if n.server, err = natsconf.Start(ctx, server); err != nil {
		if errors.Is(err, syscall.EADDRINUSE) || errors.Is(err, fs.ErrPermission) || errors.Is(err, natsconf.ErrOtherNode) {
			return config.Invalid(err)
		}
		return err
	}
	n.closeOnStop(n.server.Close)
	n.conn, err = n.server.NodeConn()
	return err
}

func (n *Node) dialExternal(ctx context.Context) error {
	external, err := n.config.ExternalNATS()
	if err == nil {
		n.conn, err = natsconf.Connect(ctx, external, nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
			n.logger.Warn("the connection to NATS has trouble", "error", err) // the client's own handler would print to stderr
		}))
	}
	return err
}

func (n *Node) awaitCluster(ctx context.Context) error {
	if err := n.place.AwaitReplicas(ctx); err != nil {
		return err
	}
	return n.place.AwaitOlderNodes(ctx, n.logger, func() { n.console.StandBy(n.place.CheckReplicas); n.standBy() })
}

func (n *Node) openStore(ctx context.Context) (err error) {
	options := n.place.StoreOptions(n.logger)
	options.IndexFile = filepath.Join(n.config.Data, "thread-index.db")
	options.SnapshotDir = filepath.Join(n.config.Data, "thread-snapshots")
	options.Expiry = n.expiry()
	if n.store, err = store.Open(ctx, n.conn, options); err == nil {
		n.closeOnStop(n.store.Close)
	}
	return err
}

func (n *Node) openVersions(ctx context.Context) (err error) {
	limits := projections.Thresholds{Failures: n.config.Supervisor.Failures, Probation: n.config.Supervisor.Probation, Scorers: n.live.ScoredAgents}
	if n.versions, err = orchestrator.Open(ctx, n.store, n.pool, limits); err != nil {
		return err
	}
	n.background("follow the versions' log", n.versions.Follow)
	n.background("follow the versions' probation", n.versions.FollowProbation)
	return nil
}

func (n *Node) openEngine(context.Context) (err error) {
	if n.candidates, err = setup.NewCandidates(&n.live, n.store); err != nil {
		return err
	}
	n.keys, n.owners = keys.New(n.store), ownerlimit.New(n.store, n.live.LimitsOf)
	n.engine, err = actors.NewEngine(actors.Config{
		Store: n.store, Versions: n.versions, Pool: n.pool, Models: n.live.Models, Actions: n.live.Catalog, Memory: n.memory,
		Settings: n.live.Settings, Agent: n.live.Agent, MaxThreads: n.config.MaxThreads, OnDemand: n.temporary, Logger: n.logger,
		Observe: n.telemetry.Observe, Owners: n.owners, Candidate: n.candidates.Load,
		Text: func(thread string, piece protocol.TextPiece) {
			if subject := protocol.TextPrefix + thread; n.place.Heard(subject) {
				_ = n.conn.Publish(subject, protocol.Marshal(piece)) // pieces are at most once
			}
		},
	})
	if err != nil {
		return err
	}
	n.closeOnStop(n.engine.Close)
	return n.live.AddActions(actors.SpawnAction())
}

// join takes this node's share of the partitions and the singleton jobs.
func (n *Node) join(ctx context.Context) (err error) {
	if n.temporary { // this runs once the partitions have flushed
		n.onStop(func(ctx context.Context) error { return n.live.NotifyLast(ctx, n.store) })
	}
	n.member, err = cluster.Join(ctx, cluster.Config{
		Place: n.place, Store: n.store, Engine: n.engine, Binary: Version(), Console: n.console.Address, Stopping: n.stopping.Load, Logger: n.logger,
		Digest: func() config.Digest { return n.live.Current().Digest }, Reload: n.Reload, Background: &n.jobs,
		Jobs: []cluster.Job{
			{Name: "supervise versions", Run: n.engine.Supervise},
			{Name: "send notifications", Run: func(ctx context.Context) error { return n.live.Notify(ctx, n.store) }},
			{Name: "score answers", Run: n.scoreAnswers},
			{Name: "watch failures", Run: n.watchFailures},
			{Name: "run schedules", Run: n.runSchedules},
			{Name: "delete expired threads", Run: n.retain},
		},
	})
	if err == nil {
		n.onStop(n.member.Leave)
	}
	return err
}

func (n *Node) serve(ctx context.Context) error {
	n.service = service.New(service.Config{
		Engine: n.engine, Store: n.store, Versions: n.versions, Gate: n.gate, Memory: n.memory, Missions: n.missions(), Keys: n.keys, Owners: n.owners,
		Evaluator: n.evaluator, Scheduler: n.scheduler(), Webhook: n.live.Webhook, Maintenance: n.maintenance(), Member: n.member, Conn: n.conn, MaxThreads: n.config.MaxThreads, TakesGoals: !n.temporary,
	})
	n.background("feed streams", n.service.FeedStreams)
	server, err := api.Start(ctx, n.conn, n.service, n.logger)
	if err == nil {
		n.onStop(func(context.Context) error { return server.Close() })
	}
	return err
}

// takeGoals comes after all that answers requests, so that those are answered while the node drains.
func (n *Node) takeGoals(context.Context) error {
	n.onStop(n.member.Drain)
	if !n.temporary {
		n.background("take goals", n.engine.TakeGoals)
	}
	return nil
}

// listenConsole comes early, so that a port that is taken stops the start before any thread has moved.
func (n *Node) listenConsole(context.Context) error {
	if n.temporary || *n.config.Console == "" {
		return nil
	}
	n.http = httpapi.New(func() []string { return n.live.Current().Config.CORSOrigins })
	server, err := console.Listen(n.config, n.Context, n.http, n.logger)
	if err == nil {
		n.console = server
		n.closeOnStop(server.Close)
	}
	return err
}

func (n *Node) serveConsole(context.Context) error {
	if n.console.Address != "" {
		n.console.Serve(console.Node{Service: n.service, Config: func() Config { return n.live.Current().Config }, Sessions: n.store.Cell("sessions"), Metrics: n.telemetry.Metrics(), Health: n.member.Health, Stopping: n.stopping.Load})
		n.http.Serve(n.service)
		n.closeOnStop(n.console.Close) // before all that its pages use
		n.closeOnStop(n.http.Close)
	}
	return nil
}
