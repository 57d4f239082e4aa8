package client

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/micro"

	"github.com/skein/skein/events"
	"github.com/skein/skein/protocol"
)

// wire is a real NATS server on which the test plays the node, so that it can lose exactly one message.
type wire struct {
	*Client
	t            *testing.T
	node, caller *nats.Conn
}

func newWire(t *testing.T, options ...Option) *wire {
	t.Helper()
	srv, err := server.NewServer(&server.Options{DontListen: true, NoSigs: true})
	if err != nil {
		t.Fatal(err)
	}
	srv.Start()
	t.Cleanup(srv.Shutdown)
	connect := func() *nats.Conn {
		conn, err := nats.Connect("", nats.InProcessServer(srv), nats.ReconnectWait(time.Millisecond))
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(conn.Close)
		return conn
	}
	w := &wire{t: t, node: connect(), caller: connect()}
	w.Client = New(w.caller, options...)
	t.Cleanup(w.Close)
	return w
}

// serve calls handle with each request and its number, from 1. It returns the requests so far.
func serve[Request any](w *wire, subject string, handle func(n int, request Request, msg *nats.Msg)) func() []Request {
	var mu sync.Mutex
	var seen []Request
	_, err := w.node.Subscribe(subject, func(msg *nats.Msg) {
		var request Request
		if err := protocol.Unmarshal(msg.Data, &request); err != nil {
			w.t.Error(err)
		}
		mu.Lock()
		seen = append(seen, request)
		n := len(seen)
		mu.Unlock()
		handle(n, request, msg)
	})
	if err := errors.Join(err, w.node.Flush()); err != nil {
		w.t.Fatal(err)
	}
	return func() []Request {
		mu.Lock()
		defer mu.Unlock()
		return slices.Clone(seen)
	}
}

func reply[T any](msg *nats.Msg, value T) { _ = msg.Respond(protocol.Marshal(value)) }

func refuse(msg *nats.Msg, code protocol.Code) {
	_ = msg.RespondMsg(&nats.Msg{
		Header: nats.Header{micro.ErrorCodeHeader: {string(code)}},
		Data:   protocol.Marshal(protocol.ErrorReply{Error: code.Errorf("refused")}),
	})
}

func TestRunAsksAgainUnderOneID(t *testing.T) {
	defer func(was sendOptions) { held = was }(held)
	held.timeout = 200 * time.Millisecond
	w := newWire(t)
	asked := serve(w, protocol.SubjectRun, func(n int, goal Goal, msg *nats.Msg) {
		switch n {
		case 1: // lost, with no disconnect
		case 2:
			refuse(msg, ErrUnavailable)
		case 3:
			_ = w.caller.ForceReconnect()
		default:
			reply(msg, Thread{ID: goal.ID, Status: StatusCompleted})
		}
	})
	thread, err := w.Run(t.Context(), Goal{Text: "hello"})
	if err != nil || thread.Status != StatusCompleted || len(asked()) < 4 {
		t.Fatalf("Run = %+v, %v after %d requests", thread, err, len(asked()))
	}
	for _, goal := range asked() {
		if goal.ID == "" || goal.ID != thread.ID {
			t.Errorf("asked under the id %q, want %q", goal.ID, thread.ID)
		}
	}
}

func TestSignalIsResentWithItsKey(t *testing.T) {
	w := newWire(t)
	asked := serve(w, protocol.SubjectSignal, func(n int, _ Signal, msg *nats.Msg) {
		if n == 1 {
			refuse(msg, ErrUnavailable)
		} else {
			reply(msg, Thread{})
		}
	})
	for range 2 {
		if _, err := w.Send(t.Context(), "a", "go on"); err != nil {
			t.Fatal(err)
		}
	}
	if s := asked(); len(s) != 3 || s[0].Key == "" || s[0].Key != s[1].Key || s[1].Key == s[2].Key {
		t.Errorf("want one key for a signal and its repeat, and another for the next: %+v", s)
	}
}

func TestRollbackIsNotRepeatedInDoubt(t *testing.T) {
	w := newWire(t)
	asked := serve(w, protocol.SubjectRollback, func(int, nothing, *nats.Msg) { _ = w.caller.ForceReconnect() })
	if _, err := w.Rollback(t.Context()); !errors.Is(err, ErrUnavailable) || !errors.Is(err, errInDoubt) || len(asked()) != 1 {
		t.Errorf("Rollback = %v after %d requests", err, len(asked()))
	}
}

func TestDecisionWhoseReplyWasLost(t *testing.T) {
	w := newWire(t)
	asked := serve(w, protocol.SubjectApproval, func(n int, _ Decision, msg *nats.Msg) {
		if n == 1 {
			refuse(msg, ErrUnavailable)
		} else {
			reply(msg, Thread{ID: "a"})
		}
	})
	_, err := w.Approve(t.Context(), "a.7", "me")
	if sent := asked(); err != nil || len(sent) != 2 || sent[0].Key == "" || sent[0].Key != sent[1].Key {
		t.Errorf("Approve = %v after sending %+v, want the same key twice", err, sent)
	}
}

func TestBusyIsTheCallersUnlessTheyRetry(t *testing.T) {
	busyOnce := func(n int, _ Goal, msg *nats.Msg) {
		if n == 1 {
			refuse(msg, ErrBusy)
		} else {
			reply(msg, Thread{})
		}
	}
	w := newWire(t)
	serve(w, protocol.SubjectSubmit, busyOnce)
	if thread, err := w.Submit(t.Context(), Goal{Text: "x"}); !errors.Is(err, ErrBusy) || thread.ID == "" {
		t.Errorf("Submit = %+v, %v; want busy, and the id to ask again with", thread, err)
	}
	w = newWire(t, WithRetry(func(Setback) bool { return true }))
	serve(w, protocol.SubjectSubmit, busyOnce)
	if _, err := w.Submit(t.Context(), Goal{Text: "x"}); err != nil {
		t.Error(err)
	}
}

func TestCloseEndsAWait(t *testing.T) {
	w := newWire(t)
	serve(w, protocol.SubjectWait, func(int, protocol.ThreadRequest, *nats.Msg) { w.Close() })
	if _, err := w.Wait(t.Context(), "a"); !errors.Is(err, ErrClosed) || w.caller.IsClosed() {
		t.Errorf("Wait = %v, and the caller's connection is %v", err, w.caller.Status())
	}
}

func TestFollowMendsGapsAndRepeats(t *testing.T) {
	w := newWire(t)
	span := func(from, to int) (list []Event) {
		for seq := from; seq <= to; seq++ {
			list = append(list, Event{Thread: "a", Seq: seq, Body: &events.NoteEmitted{}})
		}
		return list
	}
	var stored atomic.Int64
	stored.Store(3)
	serve(w, protocol.SubjectEvents, func(_ int, request protocol.EventsRequest, msg *nats.Msg) {
		end := int(stored.Load())
		reply(msg, struct {
			Events []Event `json:"events"`
			More   bool    `json:"more"`
		}{span(request.After+1, min(request.After+2, end)), request.After+2 < end})
	})
	// After each of these events, more are stored and some of them come live.
	script := map[int]struct{ stored, from, to int }{
		3:  {5, 2, 5},    // an overlap
		5:  {10, 9, 10},  // a gap
		10: {12, 12, 11}, // a lost tail
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	want := 2
	for event, err := range w.Follow(ctx, "a", 1) {
		if want == 13 && errors.Is(err, context.Canceled) {
			return
		}
		if err != nil || event.Seq != want {
			t.Fatalf("got event %d, %v; want %d", event.Seq, err, want)
		}
		if step, found := script[want]; found {
			stored.Store(int64(step.stored))
			_ = w.node.Publish(protocol.EventsPrefix+"a", protocol.Marshal(span(step.from, step.to)))
		}
		if want++; want == 13 {
			cancel()
		}
	}
	t.Error("Follow ended without its context's error")
}

func TestListsPageUpToTheLimit(t *testing.T) {
	const total = 2*protocol.MaxPage + 5
	w := newWire(t)
	left := 0
	serve(w, protocol.SubjectThreads, func(_ int, filter Filter, msg *nats.Msg) {
		if filter.Cursor == "" {
			left = total
		}
		page := ThreadPage{Threads: make([]Thread, min(filter.Limit, left))}
		if left -= len(page.Threads); left > 0 {
			page.Cursor = "more"
		}
		reply(msg, page)
	})
	for limit, want := range map[int]int{0: total, 3: 3, protocol.MaxPage + 1: protocol.MaxPage + 1, total + 1: total} {
		got := 0
		for _, err := range w.Threads(t.Context(), Filter{Limit: limit}) {
			if got++; err != nil {
				t.Fatal(err)
			}
		}
		if got != want {
			t.Errorf("limit %d: got %d threads, want %d", limit, got, want)
		}
	}
}
