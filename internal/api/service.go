// Package api is the node's NATS micro service. It parses and checks requests,
// and hands them on. Who may ask what is settled by the accounts, before a
// request gets here, and what a thread does by its kernel.
package api

import (
	"context"
	"errors"
	"log/slog"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/micro"

	"github.com/skein/skein/actors"
	"github.com/skein/skein/internal/store"
	"github.com/skein/skein/orchestrator"
	"github.com/skein/skein/protocol"
)

// The limits on requests that have been taken and not yet answered.
const (
	// Each takes a goroutine. A client that waits for a thread has up to three: two are given up, and about to be let go.
	requestsPerThread = 4
	leastRequests     = 10_000
	mostRequestBytes  = 256 << 20
)

// Config is what the service answers from.
type Config struct {
	Conn       *nats.Conn
	Engine     *actors.Engine
	Store      *store.Store
	Versions   *orchestrator.Versions
	MaxThreads int
	// TakesGoals says that some node empties the queue behind skein.goals.
	TakesGoals bool
	// Guard, if set, ends a request's context while the node can store nothing.
	Guard  func(context.Context) (context.Context, context.CancelFunc)
	Logger *slog.Logger
}

// Service serves the subjects under skein.api and skein.admin.
type Service struct {
	Config
	micro  micro.Service
	ctx    context.Context
	cancel context.CancelFunc
	failed error // of adding an endpoint

	requests atomic.Int64
	bytes    atomic.Int64
	mutex    sync.RWMutex
	closed   bool
	handlers sync.WaitGroup
}

// Start serves the requests that concern threads. Add others with Handle, then call Ready.
func Start(config Config) (*Service, error) {
	service, err := micro.AddService(config.Conn, micro.Config{Name: "skein", Version: "1.0.0", Description: "A runtime for LLM agents"})
	if err != nil {
		return nil, err
	}
	s := &Service{Config: config, micro: service}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	s.serveThreads()
	s.serveLists()
	return s, nil
}

// Ready returns once every endpoint is known to the server. It outlasts a reconnect, which fails a flush.
func (s *Service) Ready(ctx context.Context) error {
	err := s.Conn.Flush()
	for err != nil && !s.Conn.IsClosed() && ctx.Err() == nil {
		err = s.Conn.Flush()
	}
	return errors.Join(s.failed, err)
}

// Stop takes no more requests. Those already taken go on until Close.
func (s *Service) Stop() error { return s.micro.Stop() }

// Close cancels the requests that are left, and waits until each is answered.
func (s *Service) Close() {
	s.mutex.Lock()
	s.closed = true
	s.mutex.Unlock()
	s.cancel()
	s.handlers.Wait()
}

// Nothing is the body of a request that has no fields.
type Nothing struct{}

// Handle serves a subject whose request is a JSON object. Each call of answer has a goroutine of its own.
func Handle[Request, Reply any](s *Service, subject string, answer func(context.Context, Request) (Reply, error)) {
	handleMessage(s, subject, func(ctx context.Context, message *nats.Msg) (Reply, error) {
		request, err := protocol.Parse[Request]("request", message.Data)
		if err != nil {
			var none Reply
			return none, err
		}
		return answer(ctx, request)
	})
}

func handleMessage[Reply any](s *Service, subject string, answer func(context.Context, *nats.Msg) (Reply, error)) {
	handler := micro.HandlerFunc(func(shared micro.Request) {
		// The library reads its own request once this returns, so the answer goes through a copy.
		message := &nats.Msg{Subject: subject, Reply: shared.Reply(), Header: nats.Header(shared.Headers()), Data: shared.Data()}
		if err := s.Store.Restoring(); err != nil && subject != protocol.SubjectRestore && subject != protocol.SubjectStatus {
			s.refuse(message, err)
			return
		}
		release, err := s.admit(len(message.Data))
		if err != nil {
			s.refuse(message, err)
			return
		}
		go func() {
			defer release()
			reply, err := guarded(s, message, answer)
			if err == nil {
				err = s.respond(message, protocol.Marshal(reply))
			}
			if err != nil {
				s.refuse(message, err)
			}
		}()
	})
	name := strings.ReplaceAll(strings.TrimPrefix(strings.TrimPrefix(subject, "skein."), "api."), ".", "_")
	// A full subscription would stop the whole service; admit sheds load instead.
	s.failed = errors.Join(s.failed, s.micro.AddEndpoint(name, handler, micro.WithEndpointSubject(subject), micro.WithEndpointPendingLimits(-1, -1)))
}

func guarded[Reply any](s *Service, message *nats.Msg, answer func(context.Context, *nats.Msg) (Reply, error)) (reply Reply, err error) {
	ctx := s.ctx
	if s.Guard != nil {
		var cancel context.CancelFunc
		ctx, cancel = s.Guard(ctx)
		defer cancel()
	}
	if err = ctx.Err(); err == nil {
		reply, err = answer(ctx, message)
	}
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return reply, err
}

func (s *Service) admit(size int) (release func(), err error) {
	s.mutex.RLock()
	defer s.mutex.RUnlock()
	if s.closed {
		return nil, store.ErrClosed
	}
	s.handlers.Add(1)
	release = func() {
		s.requests.Add(-1)
		s.bytes.Add(-int64(size))
		s.handlers.Done()
	}
	if requests, bytes := s.requests.Add(1), s.bytes.Add(int64(size)); requests > leastRequests && (requests-1)/requestsPerThread >= int64(s.MaxThreads) || bytes > mostRequestBytes {
		release()
		return nil, protocol.ErrBusy.Errorf("the node has too many requests in hand; ask again later, or publish goals to %s, which queues", protocol.SubjectGoals)
	}
	return release, nil
}

func (s *Service) respond(to *nats.Msg, data []byte) error {
	if to.Reply == "" {
		return nil
	}
	err := s.Conn.Publish(to.Reply, data)
	if errors.Is(err, nats.ErrMaxPayload) {
		return protocol.ErrTooLarge.Errorf("the reply would be %d bytes; ask for less at once", len(data))
	}
	return err
}

func (s *Service) refuse(to *nats.Msg, cause error) {
	if to.Reply == "" {
		return
	}
	if s.ctx.Err() != nil && errors.Is(cause, context.Canceled) {
		cause = store.ErrClosed
	}
	refusal := protocol.AsError(cause)
	// A header is one line, and the message may quote the request.
	summary := strconv.QuoteToASCII(protocol.Cut(refusal.Message, protocol.PreviewBytes))
	err := s.Conn.PublishMsg(&nats.Msg{
		Subject: to.Reply, Data: protocol.Marshal(protocol.ErrorReply{Error: refusal}),
		Header: nats.Header{micro.ErrorCodeHeader: {string(refusal.Code)}, micro.ErrorHeader: {summary[1 : len(summary)-1]}},
	})
	if err != nil {
		s.Logger.Warn("cannot answer a request", "subject", to.Subject, "error", err)
	}
}
