package store

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/testsupport/testport"
	"github.com/skein/skein/natsconf"
	"github.com/skein/skein/protocol"
)

// rig is one real server, or a cluster of them.
type rig struct {
	testing.TB
	ctx     context.Context
	configs []natsconf.Config
	// scrubs gives each store its server's files, as an embedded server does.
	scrubs bool
	// indexFile, if set, is the index's file for the next store that is opened.
	indexFile string
	// snapshotDir is like indexFile.
	snapshotDir string

	mu      sync.Mutex
	servers []*natsconf.Server
}

func newRig(t testing.TB, servers int) *rig { return newRigIn(t, t.TempDir(), servers, nil) }

func newRigIn(t testing.TB, dir string, servers int, logger *slog.Logger) *rig {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	r := &rig{TB: t, ctx: ctx, servers: make([]*natsconf.Server, servers)}
	t.Cleanup(func() {
		cancel()
		for _, s := range r.servers {
			s.Close()
		}
	})
	peers := testport.Addresses(servers)
	for i := range servers {
		name := fmt.Sprint("n", i)
		config := natsconf.Config{Dir: dir + "/" + name, Listen: "127.0.0.1:0", Logger: logger}
		if servers > 1 {
			config.Cluster = &natsconf.Cluster{Name: name, Listen: peers[i], Peers: peers, Secret: strings.Repeat("s", 64)}
		}
		r.configs = append(r.configs, config)
		r.start(i)
	}
	return r
}

// onBoth runs cases, in the order of their names, on one replica and on three. They share the data, so each uses ids of its own.
func onBoth(t *testing.T, cases map[string]func(*rig)) {
	t.Parallel()
	for _, servers := range []int{1, 3} {
		t.Run(fmt.Sprint(servers, " replicas"), func(t *testing.T) {
			t.Parallel()
			shared := newRig(t, servers)
			for _, name := range slices.Sorted(maps.Keys(cases)) {
				t.Run(name, func(t *testing.T) {
					cases[name](&rig{TB: t, ctx: shared.ctx, configs: shared.configs, servers: shared.servers})
				})
			}
		})
	}
}

func (r *rig) start(i int) {
	s := must(natsconf.Start(r.ctx, r.configs[i]))
	r.mu.Lock()
	defer r.mu.Unlock()
	r.servers[i] = s
}

func (r *rig) server(i int) *natsconf.Server {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.servers[i%len(r.servers)]
}

// reach lets a connection find its server again after a restart.
type reach func() (net.Conn, error)

func (f reach) InProcessConn() (net.Conn, error) { return f() }

func (r *rig) conn(i int) *nats.Conn {
	nc := must(r.server(i).NodeConn(nats.InProcessServer(reach(func() (net.Conn, error) {
		return net.Dial("tcp", strings.TrimPrefix(r.server(i).URL(), "nats://"))
	}))))
	r.Cleanup(nc.Close)
	return nc
}

func (r *rig) client() *nats.Conn {
	nc := must(r.server(0).Context(natsconf.Client).Connect())
	r.Cleanup(nc.Close)
	return nc
}

// open opens the store as the node of server i would.
func (r *rig) open(i int) *Store { return r.openOn(r.conn(i), 1) }

func (r *rig) openOn(nc *nats.Conn, partitions int) *Store {
	options := Options{Replicas: len(r.servers), Partitions: partitions, IndexFile: r.indexFile, SnapshotDir: r.snapshotDir}
	if r.scrubs {
		i := slices.IndexFunc(r.configs, func(c natsconf.Config) bool { return c.Cluster == nil || c.Cluster.Name == nc.ConnectedServerName() })
		options.Disk = &Disk{Scrub: r.server(i).Scrub, Read: r.server(i).Read, Record: r.server(i).ScrubRecord()}
	}
	s := must(Open(r.ctx, nc, options))
	r.Cleanup(s.Close)
	return s
}

func (r *rig) own(i int) (*Store, *Partition) {
	s := r.open(i)
	return s, must(s.Own(r.ctx, 0))
}

func (r *rig) until(what string, holds func() bool) {
	r.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			r.Fatalf("it never came true that %s", what)
		}
	}
}

func (r *rig) background(work func(context.Context) error) (stop func()) {
	ctx, cancel := context.WithCancel(r.ctx)
	ended := make(chan error, 1)
	go func() { ended <- work(ctx) }()
	stop = sync.OnceFunc(func() {
		cancel()
		if err := <-ended; err != nil {
			r.Error(err)
		}
	})
	r.Cleanup(stop)
	return stop
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func ok(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if g, w := string(protocol.Marshal(got)), string(protocol.Marshal(want)); g != w {
		t.Fatalf("%s: got %.600s, want %.600s", what, g, w)
	}
}

// collected gathers what other goroutines see.
type collected[T any] struct {
	mu   sync.Mutex
	list []T
}

func (c *collected[T]) add(v ...T) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.list = append(c.list, v...)
}

func (c *collected[T]) all() []T {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.list)
}

var day = time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)

// notes is an entry with an event for each text.
func notes(id string, first int, texts ...string) events.Entry {
	e := events.Entry{Thread: id}
	for i, text := range texts {
		e.Events = append(e.Events, events.Event{Thread: id, Seq: first + i, Time: day, Body: &events.NoteEmitted{Name: "n", Text: text}})
	}
	return e
}

// with gives an entry a state, and if that is settled a result and a run.
func with(e events.Entry, t protocol.Thread) events.Entry {
	t.ID, t.Seq = e.Thread, e.Events[len(e.Events)-1].Seq
	if t.CreatedAt.IsZero() {
		t.CreatedAt = day
	}
	t.UpdatedAt = t.CreatedAt
	if e.State = &t; t.Settled() {
		e.Results, e.Runs = []protocol.Thread{t}, []events.RunRecord{{Thread: t.ID, Seq: t.Seq, Time: day}}
	}
	return e
}

var (
	running   = protocol.Thread{Status: host.StatusRunning}
	completed = protocol.Thread{Status: host.StatusCompleted}
)

func appendNow(p *Partition, e events.Entry) error {
	done := make(chan error, 1)
	p.Append(e, func(err error) { done <- err })
	return <-done
}

func (r *rig) texts(p *Partition, id string) []string {
	var texts []string
	for _, event := range must(p.Load(r.ctx, id)).Events {
		if note, is := event.Body.(*events.NoteEmitted); is {
			texts = append(texts, note.Text)
		} else {
			texts = append(texts, event.Body.Type())
		}
	}
	return texts
}

func (r *rig) ids(s *Store, f protocol.Filter) []string {
	var ids []string
	ok(r, s.Each(r.ctx, f, func(t protocol.Thread) bool {
		ids = append(ids, t.ID)
		return true
	}))
	return ids
}

// results reads the stored results of the threads that match a subject's token.
func (r *rig) results(s *Store, id string) (list []protocol.Thread) {
	for msg := must(s.results.next(r.ctx, protocol.ResultsPrefix+id, 0)); msg != nil; msg = must(s.results.next(r.ctx, protocol.ResultsPrefix+id, msg.Sequence)) {
		var t protocol.Thread
		ok(r, protocol.Unmarshal(msg.Data, &t))
		list = append(list, t)
	}
	return list
}
