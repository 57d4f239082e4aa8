// Package service holds every operation that a node offers. Each is written once, takes a Caller and a
// request, and has one row in table.go, which says who may call it. Adapters such as the NATS API and
// the console only identify the caller and translate. The rules of a thread belong to its kernel.
package service

import (
	"context"
	"sync/atomic"

	"github.com/nats-io/nats.go"

	"github.com/skein/skein/actors"
	"github.com/skein/skein/internal/evaluation"
	"github.com/skein/skein/internal/keys"
	"github.com/skein/skein/internal/memory"
	"github.com/skein/skein/internal/mission"
	"github.com/skein/skein/internal/ownerlimit"
	"github.com/skein/skein/internal/schedules"
	"github.com/skein/skein/internal/service/maintenance"
	"github.com/skein/skein/internal/store"
	"github.com/skein/skein/internal/webhook"
	"github.com/skein/skein/orchestrator"
	"github.com/skein/skein/protocol"
)

// The limits on requests that have been accepted and not yet answered.
const (
	// A client that waits for a thread has up to three: the current one, and two that have timed out and will soon be dropped.
	requestsPerThread = 4
	leastRequests     = 10_000
	mostRequestBytes  = 256 << 20
)

// Config holds the parts of a node that operations use.
type Config struct {
	Engine      *actors.Engine
	Store       *store.Store
	Versions    *orchestrator.Versions
	Gate        orchestrator.Gate
	Keys        *keys.Keys
	Owners      *ownerlimit.Limiter
	Memory      *memory.Memory
	Missions    mission.Missions
	Evaluator   *evaluation.Evaluator
	Scheduler   schedules.Scheduler
	Maintenance *maintenance.Manager
	Member      Member
	// Conn is the node's own, on which streams hear of new events.
	Conn       *nats.Conn
	MaxThreads int
	// Webhook returns the [[webhook]] of that name that is in service.
	Webhook func(name string) (webhook.Config, bool)
	// TakesGoals says that some node consumes the queue behind skein.goals.
	TakesGoals bool
}

// Member is the node as one of its cluster, which may have only this node.
type Member interface {
	// Guard returns a context that also ends when the node can store nothing.
	Guard(context.Context) (context.Context, context.CancelFunc)
	Status(context.Context) (protocol.Status, error)
	ReloadAll(context.Context) (protocol.Reloaded, error)
	RemoveNode(ctx context.Context, name string) error
}

// Service carries out operations on one node.
type Service struct {
	config          Config
	requests, bytes atomic.Int64
	live            *live
}

// New returns a node's service.
func New(config Config) *Service { return &Service{config: config, live: newLive(config.Conn)} }

// Caller is who makes a request, as an adapter has established it, and what came with the request.
type Caller struct {
	Role protocol.Role
	// KeyID identifies the caller's key, and is no secret. It is empty for a token and for a role's credentials.
	KeyID string
	// Name is recorded with what the caller submits, scores, decides and deploys. It is empty if the adapter knows only the role.
	Name string
	// Owner, if set, limits the caller to that owner's threads and memory, and to what an end user may do.
	Owner string
	// Agents, if not nil, limits the caller to these agents and their threads.
	Agents []string
	// Counted is set on the later operations of a request that takes several, so that it counts once against an owner's limit.
	Counted bool
	// Timeout, if set, is how long the caller waits for the reply.
	Timeout protocol.Duration
	// Traceparent is the W3C trace context that a new thread continues.
	Traceparent string
}

// Guard returns a context that also ends, with the cause, when the node has no quorum or its disk takes no writes.
func (s *Service) Guard(ctx context.Context) (context.Context, context.CancelFunc) {
	return s.config.Member.Guard(ctx)
}

// Admit reserves room for a request of size bytes, or returns ErrBusy. An adapter
// calls it before it starts a goroutine for the request, and release once it has replied.
func (s *Service) Admit(size int) (release func(), err error) {
	release = func() {
		s.requests.Add(-1)
		s.bytes.Add(-int64(size))
	}
	requests, bytes := s.requests.Add(1), s.bytes.Add(int64(size))
	if requests > leastRequests && (requests-1)/requestsPerThread >= int64(s.config.MaxThreads) || bytes > mostRequestBytes {
		release()
		return nil, protocol.ErrBusy.Errorf("the node has too many requests in hand; ask again later, or publish goals to %s, which queues", protocol.SubjectGoals)
	}
	return release, nil
}
