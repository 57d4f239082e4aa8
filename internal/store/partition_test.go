package store

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/protocol"
)

func TestPartition(t *testing.T) {
	onBoth(t, map[string]func(*rig){
		"reads its own writes":            readsItsOwnWrites,
		"pages":                           pages,
		"large entries":                   largeEntries,
		"blobs go first":                  blobsGoFirst,
		"unfinished threads":              unfinishedThreads,
		"a rival owner":                   aRivalOwner,
		"a lost answer":                   aLostAnswer,
		"a group that a fence cuts short": aGroupCutShort,
		"a flush that is repeated":        aRepeatedFlush,
		"bad entries":                     badEntries,
		"subscribers":                     subscribers,
	})
}

func randomText(seed uint64, size int) string {
	random, text := rand.New(rand.NewPCG(seed, 1)), make([]byte, size)
	for i := range text {
		text[i] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789 ."[random.IntN(64)]
	}
	return string(text)
}

func readsItsOwnWrites(r *rig) {
	_, p := r.own(0)
	equal(r, "an unknown thread", r.texts(p, "own"), nil)
	var want []string
	for i := range 30 {
		want = append(want, "line\n"+strconv.Itoa(i))
		p.Append(notes("own", i+1, want[i]), nil)
		if i%7 == 6 {
			ok(r, p.Flush(r.ctx))
			equal(r, "lag after a flush", p.Lag(), 0)
		}
		equal(r, "events", r.texts(p, "own"), want)
	}
	ok(r, p.Close(r.ctx))
	if err := appendNow(p, notes("own", 31, "late")); !errors.Is(err, ErrClosed) {
		r.Fatalf("an append after Close: %v", err)
	}
	s, p := r.own(1)
	equal(r, "events at the next owner", r.texts(p, "own"), want)
	ok(r, p.Close(r.ctx))
	equal(r, "messages in a closed journal", must(s.journals[0].info(r.ctx)).State.Msgs, 0)
}

func pages(r *rig) {
	s, p := r.own(0)
	const total = 90
	for seq := 1; seq <= total; seq += 3 {
		text := strings.Repeat("x", 30_000)
		p.Append(notes("paged", seq, text, "", text), nil)
		p.Append(notes("between", seq, "", "", ""), nil)
		if seq < 80 {
			ok(r, p.Flush(r.ctx))
		}
	}
	equal(r, "events", len(r.texts(p, "paged")), total)
	for _, after := range []int{0, 1, 2, 3, 31, 44, 45, 46, 79, 81, 84, total - 1, total, total + 5} {
		page, size := must(p.Page(r.ctx, "paged", after, 0)), 0
		for i, raw := range page.Events {
			if size += len(raw); !bytes.Contains(raw[:40], fmt.Appendf(nil, `"seq":%d,`, after+i+1)) {
				r.Fatalf("after %d, event %d is %.40s", after, i, raw)
			}
		}
		equal(r, "more", page.More, after+len(page.Events) < total)
		if size > pageBytes || page.More && size < pageBytes/2 {
			r.Fatalf("after %d, a page has %d bytes", after, size)
		}
	}
	var long []*nats.Msg
	for seq := 1; seq <= 200; seq += 2 {
		long = append(long, spanMessage(notes("long", seq, "", "")))
	}
	must(s.shards[0].log.put(r.ctx, long...))
	before := s.nc.Stats().OutMsgs
	equal(r, "the last events", len(must(p.Page(r.ctx, "long", 194, 0)).Events), 6)
	if reads := s.nc.Stats().OutMsgs - before; reads > 25 {
		r.Fatalf("a page of 3 messages out of 100 took %d reads", reads)
	}
	if _, err := p.Page(r.ctx, "nobody", 0, 0); !errors.Is(err, protocol.ErrNotFound) {
		r.Fatalf("a page of an unknown thread: %v", err)
	}
}

func largeEntries(r *rig) {
	s, p := r.own(0)
	// The largest that a host call can make: JSON escapes each of its bytes with six.
	want := []string{"a", strings.Repeat("\x01", protocol.MaxCallBytes), randomText(1, 3<<20), "z"}
	ok(r, appendNow(p, with(notes("large", 1, want...), completed)))
	const threads = 2 * batchMessages
	for i := range threads {
		p.Append(with(notes(fmt.Sprint("many", i), 1, "x"), completed), nil)
	}
	ok(r, p.awaitJournal(r.ctx, ""))
	s.Close()
	s, p = r.own(1)
	if !slices.Equal(r.texts(p, "large"), want) {
		r.Fatal("the large events came back changed")
	}
	equal(r, "events in the page of one too large", len(must(p.Page(r.ctx, "large", 1, 0)).Events), 1)
	last := fmt.Sprint("many", threads-1)
	equal(r, "the last of many", r.texts(p, last), []string{"x"})
	equal(r, "its result", r.results(s, last)[0].Seq, 1)
}

func blobsGoFirst(r *rig) {
	s, p := r.own(0)
	own, shared, empty := events.NewBlob([]byte(randomText(2, 3*blobPartBytes+1))), events.NewBlob([]byte("source")), events.NewBlob(nil)
	var order collected[int]
	for seq := 1; seq <= 3; seq++ {
		e := notes("blobs", seq, "")
		if seq == 1 {
			e.Own, e.Shared = []events.Blob{own, empty}, []events.Blob{shared}
		}
		p.Append(e, func(error) { order.add(seq) })
	}
	equal(r, "events", len(r.texts(p, "blobs")), 3)
	other := r.open(1)
	equal(r, "own blob", events.Hash(must(other.Blob(r.ctx, "blobs", own.Hash))), own.Hash)
	equal(r, "empty blob", len(must(other.Blob(r.ctx, "blobs", empty.Hash))), 0)
	equal(r, "shared blob", must(other.Blob(r.ctx, "", shared.Hash)), shared.Data)
	r.until("all are done", func() bool { return len(order.all()) == 3 })
	equal(r, "order", order.all(), []int{1, 2, 3})

	before := must(s.blobs.info(r.ctx)).State.Msgs
	ok(r, other.PutBlob(r.ctx, "", shared))
	ok(r, other.PutBlob(r.ctx, "blobs", own))
	equal(r, "messages after storing the same again", must(s.blobs.info(r.ctx)).State.Msgs, before)
	for _, c := range []struct {
		thread, hash string
		want         error
	}{{"", own.Hash, protocol.ErrNotFound}, {"*", own.Hash, protocol.ErrInvalid}, {"blobs", ">", protocol.ErrInvalid}} {
		if _, err := s.Blob(r.ctx, c.thread, c.hash); !errors.Is(err, c.want) {
			r.Errorf("blob %q of %q: %v", c.hash, c.thread, err)
		}
	}
}

func unfinishedThreads(r *rig) {
	s, p := r.own(0)
	p.Append(with(notes("u-run", 1, ""), running), nil)
	p.Append(sleeping("u-timed", 1, day), nil)
	p.Append(sleeping("u-patient", 1, time.Time{}), nil)
	for i := range 14 { // past a marker that holds the whole set
		id := fmt.Sprint("u-done", i)
		p.Append(with(notes(id, 1, ""), running), nil)
		ok(r, p.Flush(r.ctx))
		p.Append(with(notes(id, 2, ""), completed), nil)
	}
	ok(r, appendNow(p, with(notes("u-unflushed", 1, ""), protocol.Thread{Status: host.StatusCreated})))
	s.Close()
	for node := range 2 {
		_, p = r.own(node + 1)
		got := slices.DeleteFunc(p.Unfinished(), func(id string) bool { return !strings.HasPrefix(id, "u-") })
		equal(r, "unfinished", got, []string{"u-run", "u-unflushed"})
		equal(r, "timers", <-p.Timers(), Timers{"u-timed": day.UnixMicro()})
	}
}

// busy appends to each of a few threads, one entry after another, until one fails or ctx ends.
// wait returns how many were acknowledged of each, and the failures.
func busy(ctx context.Context, p *Partition, prefix string, progress func()) (wait func() (map[string]int, []error)) {
	var mu sync.Mutex
	var threads sync.WaitGroup
	var failures collected[error]
	acked := map[string]int{}
	for i := range 8 {
		threads.Go(func() {
			for id, seq := fmt.Sprint(prefix, i), 1; ctx.Err() == nil; seq++ {
				if err := appendNow(p, with(notes(id, seq, strconv.Itoa(seq)), completed)); err != nil {
					failures.add(err)
					return
				}
				mu.Lock()
				acked[id] = seq
				mu.Unlock()
				progress()
				time.Sleep(2 * time.Millisecond) // keeps the volume low
			}
		})
	}
	return func() (map[string]int, []error) {
		threads.Wait()
		return acked, failures.all()
	}
}

// checkKept checks that threads have what was acknowledged and at most one more entry, each with one run.
func (r *rig) checkKept(s *Store, p *Partition, acked map[string]int) {
	r.Helper()
	ok(r, p.Flush(r.ctx))
	runs := map[string][]string{}
	for _, run := range must(s.RecentRuns(r.ctx, 1<<30)) {
		runs[run.Thread] = append(runs[run.Thread], strconv.Itoa(run.Seq))
	}
	for id, n := range acked {
		texts := r.texts(p, id)
		if len(texts) < n || len(texts) > n+1 {
			r.Fatalf("%s has %d events, and %d were acknowledged", id, len(texts), n)
		}
		equal(r, "runs of "+id, runs[id], texts)
	}
}

func aRivalOwner(r *rig) {
	var s *Store
	_, p := r.own(0)
	for round := range 4 {
		var appends collected[bool]
		wait := busy(r.ctx, p, fmt.Sprint("rival", round, "-"), func() { appends.add(true) })
		r.until("it is busy", func() bool { return len(appends.all()) > 40<<round })
		old := p
		s, p = r.own(round + 1)
		acked, failures := wait()
		<-old.Lost()
		for _, err := range append(failures, old.Err(), old.Flush(r.ctx)) {
			if !errors.Is(err, ErrFenced) {
				r.Fatalf("the old owner got %v", err)
			}
		}
		r.checkKept(s, p, acked)
	}

	// An owner that slept while its rival flushed, trimmed all and left.
	_, rival := r.own(1)
	ok(r, appendNow(rival, notes("rival", 1, "new")))
	ok(r, rival.Close(r.ctx))
	if err := appendNow(p, notes("rival", 1, "stale")); !errors.Is(err, ErrFenced) {
		r.Fatalf("a stale append to an empty journal: %v", err)
	}
	_, p = r.own(2)
	equal(r, "events", r.texts(p, "rival"), []string{"new"})
}

func aLostAnswer(r *rig) {
	s, p := r.own(0)
	ok(r, p.Close(r.ctx))
	journal := func() (uint64, error) {
		return p.journal.putFenced(r.ctx, fence{after: p.written, wholeStream: true, writer: "me"}, message(p.subject, nil))
	}
	equal(r, "the second try's sequence in the journal", must(journal()), must(journal()))
	batch := func(writer string) (uint64, error) {
		return s.shards[0].log.putFenced(r.ctx, fence{writer: writer}, message(logPrefix+"twice", nil), message(logPrefix+"twice-fence", nil))
	}
	equal(r, "the second try's sequence in the log", must(batch("me")), must(batch("me")))
	if _, err := batch("another"); !errors.Is(err, errMoved) {
		r.Fatalf("another writer's try: %v", err)
	}
	equal(r, "the last copy", must(s.shards[0].log.tip(r.ctx, logPrefix+"twice")), must(s.shards[0].log.next(r.ctx, logPrefix+"twice", 0)).Sequence)
}

func aGroupCutShort(r *rig) {
	s, p := r.own(0)
	ok(r, appendNow(p, notes("cut", 1, "whole")))
	s.Close()
	half := message(p.subject, encodeFrame(nil, notes("cut", 2, "torn"), recoverUnchanged)[:frameHead+9])
	half.Header.Set(headerMore, "1")
	must(r.open(0).journals[0].put(r.ctx, half))
	_, p = r.own(1)
	ok(r, appendNow(p, notes("cut", 2, "again")))
	equal(r, "events", r.texts(p, "cut"), []string{"whole", "again"})
}

func spanMessage(e events.Entry) *nats.Msg {
	return message(logPrefix+e.Thread, new(spanWriter).encode(encodeFrame(nil, e, recoverUnchanged).span()))
}

func (r *rig) logSpan(s *Store, e events.Entry) { must(s.shards[0].log.put(r.ctx, spanMessage(e))) }

func aRepeatedFlush(r *rig) {
	s := r.open(0)
	all := strings.Fields("1 2 3 4 5 6 7")
	for _, part := range [][2]int{{1, 2}, {3, 4}, {5, 5}, {3, 3}, {4, 6}, {7, 7}} {
		r.logSpan(s, notes("repeated", part[0], all[part[0]-1:part[1]]...))
	}
	p := must(s.Own(r.ctx, 0))
	equal(r, "events", r.texts(p, "repeated"), all)
	for after := range all {
		equal(r, "events in a page", len(must(p.Page(r.ctx, "repeated", after, 0)).Events), len(all)-after)
	}
}

func badEntries(r *rig) {
	_, p := r.own(0)
	skips, badBlob := notes("bad", 1, "", ""), notes("bad", 1, "")
	skips.Events[1].Seq, badBlob.Own = 3, []events.Blob{{Hash: "*"}}
	for _, e := range []events.Entry{notes("bad", 1), notes("b.d", 1, ""), notes("bad", 0, ""), skips, badBlob} {
		if err := appendNow(p, e); !errors.Is(err, protocol.ErrInvalid) {
			r.Errorf("%+v: %v", e, err)
		}
	}
	if len(r.servers) == 1 {
		if err := appendNow(p, notes("bad", 1, strings.Repeat("x", protocol.MaxMessageBytes))); !errors.Is(err, protocol.ErrTooLarge) {
			r.Errorf("an event over the limit: %v", err)
		}
	}
	if _, err := p.Load(r.ctx, ">"); !errors.Is(err, protocol.ErrInvalid) {
		r.Errorf("loading a wildcard: %v", err)
	}
	equal(r, "events", r.texts(p, "bad"), nil)
}

func subscribers(r *rig) {
	_, p := r.own(0)
	client := r.client()
	live, results := must(client.SubscribeSync(protocol.EventsPrefix+"live")), must(client.SubscribeSync(protocol.ResultsPrefix+"live"))
	ok(r, client.Flush())
	e := with(notes("live", 1, "a", "b"), protocol.Thread{Status: host.StatusCompleted, Answer: strings.Repeat("long ", 100)})
	ok(r, appendNow(p, e))
	next := func(sub *nats.Subscription) []byte { return must(sub.NextMsgWithContext(r.ctx)).Data }
	equal(r, "live events", must(events.Decode(next(live))), e.Events)
	equal(r, "live result", next(results), protocol.Marshal(e.State))

	consumer := must(must(jetstream.New(client)).CreateConsumer(r.ctx, protocol.ResultsStream,
		jetstream.ConsumerConfig{Durable: "mine", FilterSubject: protocol.ResultsPrefix + "live"}))
	var msg jetstream.Msg
	r.until("the client's server knows of the consumer, which may be on another", func() bool {
		var err error
		if msg, err = consumer.Next(); !errors.Is(err, nats.ErrNoResponders) {
			ok(r, err)
		}
		return err == nil
	})
	equal(r, "stored subject", msg.Subject(), protocol.ResultsPrefix+"live")
	equal(r, "stored result", msg.Data(), protocol.Marshal(e.State))
}

func TestAppendsWaitForFiling(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1)
	s, p := r.own(0)
	config := s.shards[0].log.CachedInfo().Config
	full := config
	full.MaxBytes = 1000
	must(s.js.UpdateStream(r.ctx, full))
	ok(t, appendNow(p, notes("lags", 1, randomText(3, 2000), strings.Repeat("x", maxUnflushedBytes))))
	done := make(chan error, 1)
	p.Append(notes("waits", 1, ""), func(err error) { done <- err })
	r.until("it stalls", p.Stalled)
	if len(done) > 0 || p.Lag() == 0 {
		t.Fatalf("with a full log, %d appends are done and the lag is %d", len(done), p.Lag())
	}
	must(s.js.UpdateStream(r.ctx, config))
	ok(t, <-done)
	equal(t, "stalled", p.Stalled(), false)
	equal(t, "events", len(r.texts(p, "lags")), 2)
}
