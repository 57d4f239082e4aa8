// Package api serves the operations of package service over NATS, as a micro service. It only
// translates. The NATS accounts, which come from the same table, decide who can reach each subject.
package api

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/micro"

	"github.com/skein/skein/internal/service"
	"github.com/skein/skein/internal/store"
	"github.com/skein/skein/protocol"
)

// lastRepliesTime is how long Close lets requests in progress finish.
const lastRepliesTime = 250 * time.Millisecond

// Server answers the subjects under skein.api and skein.admin.
type Server struct {
	conn    *nats.Conn
	service *service.Service
	logger  *slog.Logger
	micro   micro.Service
	ctx     context.Context
	cancel  context.CancelFunc

	// mutex keeps handlers from being added once Close has cancelled ctx.
	mutex      sync.RWMutex
	handlers   sync.WaitGroup
	inProgress atomic.Int64
}

// Start serves every operation, and returns once NATS knows of every endpoint.
func Start(ctx context.Context, conn *nats.Conn, operations *service.Service, logger *slog.Logger) (_ *Server, err error) {
	s := &Server{conn: conn, service: operations, logger: logger}
	if s.micro, err = micro.AddService(conn, micro.Config{Name: "skein", Version: "1.0.0", Description: "A runtime for LLM agents"}); err != nil {
		return nil, err
	}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	for _, operation := range service.Operations() {
		// NATS does not say who sent a request, so the caller is the least powerful role that can reach the subject.
		err = errors.Join(err, s.addEndpoint(operation.Subject, operation, operation.Roles[0]))
		if operation.AdminSubject != "" {
			err = errors.Join(err, s.addEndpoint(operation.AdminSubject, operation, protocol.RoleAdmin))
		}
	}
	if err = errors.Join(err, s.flush(ctx)); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// flush tries again after a reconnect, which fails a flush.
func (s *Server) flush(ctx context.Context) error {
	err := s.conn.Flush()
	for err != nil && !s.conn.IsClosed() && ctx.Err() == nil {
		err = s.conn.Flush()
	}
	return err
}

// Close accepts no more requests, and gives those in progress a moment. It cancels the rest, and waits until each is answered.
func (s *Server) Close() error {
	err := s.micro.Stop()
	_ = s.conn.FlushTimeout(lastRepliesTime) // so that requests on their way here have arrived
	for began := time.Now(); s.inProgress.Load() > 0 && time.Since(began) < lastRepliesTime; {
		time.Sleep(time.Millisecond)
	}
	s.mutex.Lock()
	s.cancel()
	s.mutex.Unlock()
	s.handlers.Wait()
	return err
}

func (s *Server) addEndpoint(subject string, operation *service.Operation, role protocol.Role) error {
	handler := micro.HandlerFunc(func(shared micro.Request) {
		// The library reads its own request once this returns, so the goroutine gets a copy.
		s.accept(&nats.Msg{Subject: subject, Reply: shared.Reply(), Header: nats.Header(shared.Headers()), Data: shared.Data()}, operation, role)
	})
	name := strings.ReplaceAll(strings.TrimPrefix(strings.TrimPrefix(subject, "skein."), "api."), ".", "_")
	// A full subscription would stop the whole micro service. Service.Admit sheds load instead.
	return s.micro.AddEndpoint(name, handler, micro.WithEndpointSubject(subject), micro.WithEndpointPendingLimits(-1, -1))
}

func (s *Server) accept(message *nats.Msg, operation *service.Operation, role protocol.Role) {
	s.mutex.RLock()
	defer s.mutex.RUnlock()
	if s.ctx.Err() != nil {
		s.refuse(message, store.ErrClosed)
		return
	}
	release, err := s.service.Admit(len(message.Data))
	if err != nil {
		s.refuse(message, err)
		return
	}
	s.inProgress.Add(1)
	s.handlers.Go(func() {
		defer s.inProgress.Add(-1)
		defer release()
		if err := s.answer(message, operation, role); err != nil {
			s.refuse(message, err)
		}
	})
}

func (s *Server) answer(message *nats.Msg, operation *service.Operation, role protocol.Role) error {
	caller := service.Caller{Role: role, Traceparent: cmp.Or(message.Header.Get("traceparent"), message.Header.Get("Traceparent"))}
	if text := message.Header.Get(protocol.HeaderTimeout); text != "" {
		if err := caller.Timeout.UnmarshalText([]byte(text)); err != nil {
			return protocol.ErrInvalid.Errorf("the header %s: %v", protocol.HeaderTimeout, err)
		}
	}
	reply, err := operation.Serve(s.ctx, s.service, caller, message.Data)
	if err != nil || message.Reply == "" {
		return err
	}
	if err = s.conn.Publish(message.Reply, reply); errors.Is(err, nats.ErrMaxPayload) {
		return protocol.ErrTooLarge.Errorf("the reply would be %d bytes; ask for less at once", len(reply))
	}
	return err
}

func (s *Server) refuse(to *nats.Msg, cause error) {
	if to.Reply == "" {
		return
	}
	if s.ctx.Err() != nil && errors.Is(cause, context.Canceled) {
		cause = store.ErrClosed
	}
	refusal := protocol.AsError(cause)
	// A header is one line, and the message may quote the request.
	summary := strconv.QuoteToASCII(protocol.Cut(refusal.Message, protocol.PreviewBytes))
	err := s.conn.PublishMsg(&nats.Msg{
		Subject: to.Reply, Data: protocol.Marshal(protocol.ErrorReply{Error: refusal}),
		Header: nats.Header{micro.ErrorCodeHeader: {string(refusal.Code)}, micro.ErrorHeader: {summary[1 : len(summary)-1]}},
	})
	if err != nil {
		s.logger.Warn("cannot answer a request", "subject", to.Subject, "error", err)
	}
}
