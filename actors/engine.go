package actors

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/actions"
	"github.com/skein/skein/internal/dialect"
	"github.com/skein/skein/internal/kernel/policy"
	"github.com/skein/skein/internal/memory"
	"github.com/skein/skein/internal/models"
	"github.com/skein/skein/internal/ownerlimit"
	"github.com/skein/skein/internal/retry"
	"github.com/skein/skein/internal/sandbox"
	"github.com/skein/skein/internal/store"
	"github.com/skein/skein/orchestrator"
	"github.com/skein/skein/projections"
	"github.com/skein/skein/protocol"
)

const (
	// maxConcurrentLoads keeps a restart with thousands of threads from flooding the store.
	maxConcurrentLoads = 64
	cachedSurfaces     = 256
)

// Config is all that an Engine works with.
type Config struct {
	Store    *store.Store
	Versions *orchestrator.Versions
	Pool     *sandbox.Pool
	Memory   *memory.Memory
	// Owners, if set, limits what the threads of an owner spend.
	Owners *ownerlimit.Limiter
	// Models and Actions return those of the configuration in use, which a reload replaces. They must not block.
	Models  func() *models.Set
	Actions func() *actions.Catalog
	// Settings resolves a goal against the node's agents.
	Settings func(protocol.Goal) (events.Settings, error)
	// Agent returns what an agent may do now, or nil if there is no such agent. It must not block.
	Agent func(name string) *policy.Agent
	// Candidate returns the configuration that an evaluation has stored in a blob.
	Candidate func(ctx context.Context, blob string) (*Setup, error)
	// Text publishes a piece of a reply. It must not block.
	Text func(thread string, piece protocol.TextPiece)
	// Observe, if set, sees each entry as it is appended, with the state after it. It must not block, or keep the state.
	Observe func(*projections.State, events.Entry)
	// MaxThreads bounds the threads that have an actor.
	MaxThreads int
	// OnDemand advances only the threads that commands wait for or signal.
	OnDemand bool
	Logger   *slog.Logger
}

// Engine runs the threads of the partitions that a node owns.
type Engine struct {
	config Config
	// router is nil unless the node is part of a cluster.
	router Router
	// anyHasAgent is set with router. It asks the other nodes.
	anyHasAgent func(ctx context.Context, name string) bool
	system      *actor.ActorSystem
	surfaces    *lru.Cache[string, host.Surface]
	// prepared holds the hashes of the sources that are ready for evaluations.
	prepared   sync.Map
	dispatcher *dispatcher
	loads      chan struct{}
	admission  *admission
	// background tracks goroutines that outlive the actors that started them. They end with ctx.
	background sync.WaitGroup
	ctx        context.Context
	cancel     context.CancelFunc

	mutex      sync.RWMutex
	partitions map[int]*Owned
}

// NewEngine returns an engine that owns nothing yet.
func NewEngine(config Config) (*Engine, error) {
	surfaces, err := lru.New[string, host.Surface](cachedSurfaces)
	if err != nil {
		return nil, err
	}
	quiet := slog.New(warnings{config.Logger.Handler()})
	ctx, cancel := context.WithCancel(context.Background())
	return &Engine{
		admission:  newAdmission(config.MaxThreads),
		dispatcher: &dispatcher{next: make(chan func()), closed: ctx.Done()},
		ctx:        ctx, cancel: cancel, config: config, surfaces: surfaces, loads: make(chan struct{}, maxConcurrentLoads), partitions: map[int]*Owned{},
		system: actor.NewActorSystem(actor.WithLoggerFactory(func(*actor.ActorSystem) *slog.Logger { return quiet })),
	}, nil
}

// Router takes a command to the node that owns its partition, which may be this one. It must not block.
type Router func(partition int, c Command, done Done)

// SetRouter makes Send go through a router. Call it before the first command is sent.
func (e *Engine) SetRouter(router Router, anyHasAgent func(ctx context.Context, name string) bool) {
	e.router, e.anyHasAgent = router, anyHasAgent
}

// awaitAgent returns once this node has an agent, or no node has it.
func (e *Engine) awaitAgent(ctx context.Context, name string) {
	for e.router != nil && e.config.Agent(name) == nil && e.anyHasAgent(ctx, name) && retry.Sleep(ctx, time.Second) == nil {
	}
}

// Close ends the actor system. Release every partition first.
func (e *Engine) Close() {
	e.cancel()
	e.background.Wait()
	e.system.Shutdown()
}

// Active counts the threads that have an actor.
func (e *Engine) Active() int { return e.admission.count() }

// Owned returns a partition that this node runs, or nil.
func (e *Engine) Owned(partition int) *Owned {
	e.mutex.RLock()
	defer e.mutex.RUnlock()
	return e.partitions[partition]
}

// Flush returns once everything that this node has appended is in the threads' log.
func (e *Engine) Flush(ctx context.Context) error {
	for partition := range e.config.Store.Partitions() {
		if owned := e.Owned(partition); owned != nil {
			if err := owned.log.Flush(ctx); err != nil {
				return err
			}
		}
	}
	return nil
}

// Send hands a command to its thread's owner, on this node or another, and does not block.
func (e *Engine) Send(c Command, done Done) {
	if e.router != nil {
		e.router(e.config.Store.PartitionOf(c.Thread), c, done)
		return
	}
	e.SendLocal(c, done)
}

// SendLocal is Send for a command that may not leave this node.
func (e *Engine) SendLocal(c Command, done Done) {
	e.mutex.RLock()
	defer e.mutex.RUnlock()
	switch owned, restoring := e.partitions[e.config.Store.PartitionOf(c.Thread)], e.config.Store.Restoring(); {
	case owned == nil:
		go done(Reply{}, protocol.ErrUnavailable.Errorf("no node runs thread %s at the moment; ask again", c.Thread))
	case restoring != nil:
		go done(Reply{}, restoring)
	case owned.log.Stalled():
		go done(Reply{}, protocol.ErrUnavailable.Errorf("nothing can be stored: the disk is full, NATS is at a storage limit or the cluster has no quorum; work resumes by itself once that is fixed"))
	default:
		e.system.Root.Send(owned.pid, &request{Command: c, done: done})
	}
}

// Do is Send, waiting for the reply.
func (e *Engine) Do(ctx context.Context, c Command) (Reply, error) {
	type result struct {
		reply Reply
		err   error
	}
	results := make(chan result, 1)
	e.Send(c, func(reply Reply, err error) { results <- result{reply, err} })
	select {
	case r := <-results:
		return r.reply, r.err
	case <-ctx.Done():
		return Reply{}, context.Cause(ctx)
	}
}

// DoWithRetry is Do for an idempotent command. It retries while the owner is busy or unavailable.
func (e *Engine) DoWithRetry(ctx context.Context, c Command) (Reply, error) {
	return retry.Do(ctx, func() (Reply, error) { return e.Do(ctx, c) })
}

// Log returns a thread's stored events, from whichever node owns it. If last is above 0, it stops there.
func (e *Engine) Log(ctx context.Context, id string, last int) ([]events.Event, error) {
	var log []events.Event
	for more := true; more && (last <= 0 || len(log) < last); {
		reply, err := e.Do(ctx, Command{Op: OpEvents, Thread: id, After: len(log)})
		if err != nil {
			return nil, err
		}
		for _, data := range reply.Page.Events {
			var event events.Event
			if err := event.UnmarshalJSON(data); err != nil {
				return nil, err
			}
			log = append(log, event)
		}
		more = reply.Page.More
	}
	if last > 0 && len(log) > last {
		log = log[:last]
	}
	return log, nil
}

// Surfaces returns the lists of actions with these hashes.
func (e *Engine) Surfaces(ctx context.Context, hashes []string) (map[string]host.Surface, error) {
	surfaces := make(map[string]host.Surface, len(hashes))
	for _, hash := range hashes {
		surface, cached := e.surfaces.Get(hash)
		if !cached {
			data, err := e.config.Store.Blob(ctx, "", hash)
			if err != nil {
				return nil, err
			}
			if surface, err = (events.Blob{Hash: hash, Data: data}).Surface(); err != nil {
				return nil, err
			}
			e.surfaces.Add(hash, surface)
		}
		surfaces[hash] = surface
	}
	return surfaces, nil
}

// world is the kernel's view of an engine.
type world struct {
	*orchestrator.Versions
	engine *Engine
}

func (world) Engine() string                           { return dialect.Engine }
func (w world) Actions(grant events.Grant) policy.View { return w.engine.config.Actions().View(grant) }
func (w world) Agent(name string) *policy.Agent        { return w.engine.config.Agent(name) }
func (w world) Cost(model string, usage protocol.Usage) float64 {
	return w.engine.config.Models().Cost(model, usage)
}
func (w world) Clustered() bool { return w.engine.router != nil }
func (w world) HasMemory() bool { return !w.engine.config.Memory.Empty() }

// warnings drops the actor library's messages below the level Warn.
type warnings struct{ slog.Handler }

func (w warnings) Enabled(ctx context.Context, level slog.Level) bool {
	return level >= slog.LevelWarn && w.Handler.Enabled(ctx, level)
}
