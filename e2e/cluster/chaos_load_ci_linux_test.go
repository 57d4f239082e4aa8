//go:build ci

package cluster

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/skein/skein/client"
	"github.com/skein/skein/e2e/rig"
	"github.com/skein/skein/events"
	"github.com/skein/skein/natsconf"
	"github.com/skein/skein/protocol"
)

const (
	jobEvery = 250 * time.Millisecond
	maxJobs  = 20
	// attemptTime is how long a request first waits for one node. Later attempts wait longer, in case the machine is slow.
	attemptTime = 2 * time.Second
	pollEvery   = 400 * time.Millisecond

	tickName     = "tick"
	tickSchedule = "[[schedule]]\nname = 'tick'\nevery = '1s'\noverlap = 'allow'\ngoal = 'write tick 1'\n"
)

// entry is a way into the cluster through one node only, even while that node is cut off.
type entry struct {
	node *rig.Node
	conn *nats.Conn
	*client.Client
}

// load starts jobs at a steady rate, and records what the cluster acknowledges.
type load struct {
	t       *testing.T
	site    *site
	entries []entry
	// ctx ends with the test.
	ctx     context.Context
	running sync.WaitGroup
	// tokens is set, and upgraded is closed, once no node runs the last release.
	tokens   map[string]string
	upgraded chan struct{}

	mu sync.Mutex
	// open says what each unfinished job is doing.
	open     map[int]string
	started  int
	stopped  bool
	agent    string
	observed observed
}

func startLoad(t *testing.T, s *site, seed uint64) *load {
	l := &load{t: t, site: s, ctx: t.Context(), upgraded: make(chan struct{}), open: map[int]string{}, observed: newObserved()}
	t.Cleanup(l.running.Wait)
	s.during.Store(new(func(context.Context, write) { time.Sleep(rand.N(400 * time.Millisecond)) }))
	var urls []string
	for _, n := range s.nodes {
		admin := rig.Must(natsconf.ReadContext(n.Admin))
		conn := rig.Must(admin.Connect(nats.IgnoreDiscoveredServers(), nats.MaxReconnects(-1), nats.ReconnectWait(250*time.Millisecond),
			nats.ReconnectBufSize(-1), nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {})))
		t.Cleanup(conn.Close)
		rig.Must(conn.Subscribe(protocol.EventsPrefix+"*", l.noteLiveEvents))
		l.entries = append(l.entries, entry{n, conn, client.New(conn, client.WithRetry(func(client.Setback) bool { return false }))})
		urls = append(urls, admin.URL)
	}
	l.consumeResults(urls)
	l.running.Go(func() {
		random := rand.New(rand.NewPCG(seed, 1<<32))
		for l.pause(jobEvery) {
			l.startJob(random.Uint64())
		}
	})
	return l
}

// update changes what has been observed, or the load's other state.
func (l *load) update(change func(*observed)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	change(&l.observed)
}

// pause reports false once the test has ended.
func (l *load) pause(d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-l.ctx.Done():
		return false
	}
}

func (l *load) noteLiveEvents(msg *nats.Msg) {
	live, err := events.Decode(msg.Data)
	if err != nil {
		l.t.Errorf("%s: %v", msg.Subject, err)
	}
	l.update(func(o *observed) {
		for _, event := range live {
			o.live[liveEvent{event.Thread, event.Seq, string(event.AppendJSON(nil))}] = true
		}
	})
}

// consumeResults keeps one durable consumer, with the Go client's own retries, through all faults.
func (l *load) consumeResults(urls []string) {
	// A result whose delivery a fault has lost comes again after AckWait.
	mustRetry(l, func(ctx context.Context, e entry) (jetstream.Consumer, error) {
		config := jetstream.ConsumerConfig{Durable: "audit", AckPolicy: jetstream.AckExplicitPolicy, AckWait: attemptTime}
		return rig.Must(jetstream.New(e.conn)).CreateConsumer(ctx, protocol.ResultsStream, config)
	})
	n := l.site.nodes[0]
	admin := rig.Must(natsconf.ReadContext(n.Admin))
	admin.URL = strings.Join(urls, ",")
	n.Write("consumer.json", string(protocol.Marshal(admin)))
	c := rig.Must(client.Connect(n.Path("consumer.json")))
	l.running.Go(func() {
		defer c.Close()
		err := c.Results(l.ctx, "audit", func(thread client.Thread) error {
			l.update(func(o *observed) { o.results[position{thread.ID, thread.Seq}] = true })
			return nil
		})
		if l.ctx.Err() == nil {
			l.t.Errorf("the consumer of results has ended: %v", err)
		}
	})
}

// useAllFeatures adds the jobs that the last release cannot do.
func (l *load) useAllFeatures() {
	l.tokens = map[string]string{}
	for _, owner := range owners {
		l.tokens[owner] = mustRetry(l, func(ctx context.Context, e entry) (client.Token, error) {
			return e.CreateToken(ctx, client.TokenRequest{Owner: owner, Expires: new(client.Duration(24 * time.Hour))})
		}).Token
		mustRetry(l, func(ctx context.Context, e entry) (client.Document, error) {
			return e.AddMemory(ctx, client.Document{Type: "note", Title: "How to write", Text: "We write " + secretOf(owner), Scope: "owner:" + owner})
		})
	}
	close(l.upgraded)
	l.running.Go(func() {
		for l.pause(time.Second) {
			list, err := retry(l.ctx, l, nil, func(ctx context.Context, e entry) ([]client.Schedule, error) { return e.Schedules(ctx) })
			if err != nil && l.ctx.Err() == nil {
				l.t.Errorf("listing the schedules: %v", err)
			}
			l.update(func(o *observed) {
				if len(list) > 0 && list[0].Thread != "" && !l.stopped {
					o.ticks[list[0].Thread] = true
				}
			})
		}
	})
}

// useAgent has some of the later goals name an agent.
func (l *load) useAgent(name string) { l.update(func(*observed) { l.agent = name }) }

func (l *load) status() (client.Status, error) {
	return retry(l.ctx, l, nil, func(ctx context.Context, e entry) (client.Status, error) { return e.Status(ctx) })
}

func (l *load) startJob(seed uint64) {
	kinds := jobKinds[:releasedJobKinds]
	select {
	case <-l.upgraded:
		kinds = jobKinds
	default:
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.stopped || len(l.open) >= maxJobs {
		return
	}
	j := &job{load: l, number: l.started, id: fmt.Sprint("j", l.started), agent: l.agent, random: rand.New(rand.NewPCG(seed, 0))}
	l.open[j.number] = "starting"
	l.started++
	l.running.Go(func() {
		if err := kinds[j.number%len(kinds)](j); err != nil && l.ctx.Err() == nil {
			l.t.Errorf("%s job %s: %v", time.Now().Format("15:04:05.000"), j.id, err)
		}
		l.update(func(*observed) { delete(l.open, j.number) })
	})
}

func (l *load) nextJob() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.started
}

// awaitingUpgrade is the state of a job that cannot go on before the upgrade.
const awaitingUpgrade = "waiting for the upgrade"

// finishedThrough says which of the jobs up to a number have not finished.
func (l *load) finishedThrough(last int) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	problems := []error{rig.Unless(l.started > last || l.stopped, "job j%d has not started", last)}
	for _, number := range slices.Sorted(maps.Keys(l.open)) {
		problems = append(problems, rig.Unless(number > last || l.open[number] == awaitingUpgrade, "job j%d has not finished: %s", number, l.open[number]))
	}
	return errors.Join(problems...)
}

// stop starts no further job, and notes no further tick.
func (l *load) stop() { l.update(func(*observed) { l.stopped = true }) }

// retry sends a request through random nodes until one gives an answer that is final. It tells setback, which may be nil, of the others.
func retry[T any](ctx context.Context, l *load, setback func(error), try func(context.Context, entry) (T, error)) (T, error) {
	for wait := attemptTime; ; wait = min(wait+attemptTime/4, 4*attemptTime) {
		e := l.entries[rand.IntN(len(l.entries))]
		attempt, cancel := context.WithTimeout(ctx, wait)
		reply, err := try(attempt, e)
		cancel()
		if err == nil {
			return reply, nil
		}
		err = fmt.Errorf("through %s: %w", e.node.Name, err)
		if !errors.Is(err, client.ErrUnavailable) && !errors.Is(err, client.ErrBusy) && !errors.Is(err, context.DeadlineExceeded) || ctx.Err() != nil {
			return reply, err
		}
		if setback != nil {
			setback(err)
		}
		l.pause(pollEvery / 2)
	}
}

// mustRetry is retry for the test's own goroutine.
func mustRetry[T any](l *load, try func(context.Context, entry) (T, error)) T {
	l.t.Helper()
	var last error
	reply, err := retry(rig.Patient(l.t), l, func(err error) { last = err }, try)
	if err != nil {
		l.t.Fatal(errors.Join(err, last))
	}
	return reply
}

// request makes an HTTP request such as "GET /v1/threads". An answer that asks for a retry, or none, is ErrUnavailable.
func request(ctx context.Context, n *rig.Node, key, line, body string) (status int, reply string, err error) {
	method, path, _ := strings.Cut(line, " ")
	r := rig.Must(http.NewRequestWithContext(ctx, method, "http://"+consoleOf(n)+path, strings.NewReader(body)))
	r.Header.Set("Authorization", "Bearer "+key)
	response, err := http.DefaultClient.Do(r)
	if err != nil {
		return 0, "", client.ErrUnavailable.Errorf("%v", err)
	}
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode == http.StatusServiceUnavailable || response.StatusCode == http.StatusTooManyRequests {
		return 0, "", client.ErrUnavailable.Errorf("%s %s %v", response.Status, data, err)
	}
	return response.StatusCode, string(data), nil
}
