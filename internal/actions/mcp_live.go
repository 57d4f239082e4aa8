package actions

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/skein/skein/host"
)

// liveCalls are the calls that have a request open to one server. They get its progress and, before protocol
// 2026-07-28, its questions. Such a request stays open here while its thread waits for the answer.
type liveCalls struct {
	mu      sync.Mutex
	byToken map[string]*liveCall
}

type liveCall struct {
	token    string
	progress func(string)
	cancel   context.CancelFunc
	// exchange is the latest request's.
	exchange atomic.Pointer[exchange]
	forms    chan form
	answers  chan *mcp.ElicitResult
	// done is closed once output and err are set.
	done   chan struct{}
	output Output
	err    error

	// asking and asked, which counts the questions, are guarded by liveCalls.mu.
	asking bool
	asked  int
	// expiry ends a call whose thread never comes back with an answer.
	expiry *time.Timer
}

// liveAnswerTimeout returns how long a request is kept open for a user's answer.
func (call Invocation) liveAnswerTimeout() time.Duration {
	return cmp.Or(call.terms.ResultTimeout, time.Hour)
}

// start runs a request that may outlive ctx, though not lifetime, and returns its result or its first question.
func (l *liveCalls) start(ctx, lifetime context.Context, call Invocation, request func(context.Context, *liveCall) (Output, error)) (Output, error) {
	detached, cancel := context.WithCancel(lifetime)
	live := &liveCall{
		token: rand.Text(), progress: call.Progress, cancel: cancel,
		forms: make(chan form), answers: make(chan *mcp.ElicitResult, 1), done: make(chan struct{}),
	}
	l.mu.Lock()
	if l.byToken == nil {
		l.byToken = map[string]*liveCall{}
	}
	l.byToken[live.token] = live
	l.mu.Unlock()
	go func() {
		growStack()
		defer close(live.done)
		defer cancel()
		defer func() {
			if cause := recover(); cause != nil {
				live.err = Errorf(host.ActionUnknown, "panic: %v", cause)
			}
		}()
		live.output, live.err = request(detached, live)
	}()
	return l.await(ctx, call, live)
}

// resume gives an open request the user's answer.
func (l *liveCalls) resume(ctx context.Context, call Invocation, state *callState) (Output, error) {
	l.mu.Lock()
	live := l.byToken[state.Live]
	if live != nil && live.asking {
		live.expiry.Stop()
		live.asking = false
		select {
		case live.answers <- state.Answers[""]:
		default: // the server has withdrawn the question
		}
	} else {
		live = nil
	}
	l.mu.Unlock()
	if live == nil {
		return Output{}, Errorf(host.ActionUnknown, "The tool asked the user a question, but its request ended before the answer came, as it does when a node stops.")
	}
	return l.await(ctx, call, live)
}

func (l *liveCalls) await(ctx context.Context, call Invocation, live *liveCall) (Output, error) {
	select {
	case asked := <-live.forms:
		l.mu.Lock()
		defer l.mu.Unlock()
		live.expiry = time.AfterFunc(call.liveAnswerTimeout()+time.Minute, func() { l.end(live) })
		return (&callState{Live: live.token, Forms: map[string]form{"": asked}}).ask(call, "")
	case <-live.done:
	case <-ctx.Done():
	}
	l.end(live)
	<-live.done
	return live.output, live.err
}

func (l *liveCalls) end(live *liveCall) {
	live.cancel()
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.byToken, live.token)
}

// abandon ends the open request with this token, if this process has it.
func (l *liveCalls) abandon(token string) {
	l.mu.Lock()
	live := l.byToken[token]
	l.mu.Unlock()
	if live != nil {
		l.end(live)
	}
}

// asker returns the call that a question belongs to. The protocol does not say, so that is the call on whose
// stream it came, or else the only one at work. If in doubt it is nil: another thread's user must not see the question.
func (l *liveCalls) asker() *liveCall {
	l.mu.Lock()
	defer l.mu.Unlock()
	var candidates []*liveCall
	for _, live := range l.byToken {
		if !live.asking {
			candidates = append(candidates, live)
		}
	}
	if len(candidates) > 1 {
		candidates = slices.DeleteFunc(candidates, func(live *liveCall) bool { return live.exchange.Load().questions() <= live.asked })
	}
	if len(candidates) != 1 {
		return nil
	}
	candidates[0].asking = true
	candidates[0].asked++
	return candidates[0]
}

// elicit answers a question that a server sends during a call.
func (s *mcpServer) elicit(ctx context.Context, request *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
	live := s.live.asker()
	if live == nil {
		return nil, errors.New("the client cannot tell which of its calls this question belongs to")
	}
	for forms := live.forms; ; forms = nil {
		select {
		case forms <- s.formOf(request.Params):
		case answer := <-live.answers:
			return answer, nil
		case <-live.done:
			return &mcp.ElicitResult{Action: "cancel"}, nil
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// progressed passes a server's progress report on to those who watch the thread.
func (s *mcpServer) progressed(_ context.Context, request *mcp.ProgressNotificationClientRequest) {
	p := request.Params
	token, _ := p.ProgressToken.(string)
	s.live.mu.Lock()
	live := s.live.byToken[token]
	s.live.mu.Unlock()
	if live == nil {
		return
	}
	count := fmt.Sprint(p.Progress)
	if p.Total > 0 {
		count += fmt.Sprint(" of ", p.Total)
	}
	live.progress(strings.TrimSpace(p.Message + " (" + count + ")"))
}
