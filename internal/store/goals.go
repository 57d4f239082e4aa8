package store

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/skein/skein/internal/retry"
	"github.com/skein/skein/internal/store/account"
	"github.com/skein/skein/protocol"
)

const (
	goalsConsumer = "intake"
	// goalAckWait is how soon the goals of a node that died are delivered again.
	// A live node keeps telling the server that it still has them.
	goalAckWait = 2 * time.Second
	// goalsAhead is how many goals a node takes before it is ready for them.
	goalsAhead = 64
	// maxGoalsPending is how many goals all nodes together may hold, if NATS allows as many.
	maxGoalsPending = 20_000
	// openGoalBytes is how much a node holds of goals that are not acked before it asks for no more.
	openGoalBytes = 16 << 20
)

// QueuedGoal is a message from skein.goals.
type QueuedGoal struct {
	Body []byte
	// DefaultID is the same at each delivery, and no other goal's.
	DefaultID   string
	Traceparent string
	// Ack takes the goal out of the queue. It does not block, and any goroutine may call it.
	Ack func()
	// Release gives up a goal that is not acked, so that it comes again in about two seconds, to any node.
	Release func()
}

// intake is the goals that one node has been given and has not yet acked.
type intake struct {
	// largest is the size of the largest goal in the last fetch that had any. Only fetchGoals uses it.
	largest int

	mu   sync.Mutex
	open map[uint64]jetstream.Msg
	// bytes is the size of the open goals.
	bytes int
	// hasRoom is notified when the node may be ready for more goals.
	hasRoom notifier
	// acked is the highest sequence that it has acked.
	acked uint64
}

// Goals hands queued goals to handle, one at a time, and returns nil when ctx
// ends. Nodes share the queue. A goal stays with this call until it is acked or
// released, or the call ends. After a crash an acked one may come once more.
// While handle blocks, goals stay in the queue.
func (s *Store) Goals(ctx context.Context, handle func(QueuedGoal)) error {
	life, cancel := context.WithCancelCause(ctx)
	var workers sync.WaitGroup
	defer workers.Wait()
	defer cancel(nil)
	defer context.AfterFunc(s.ctx, func() { cancel(ErrClosed) })()
	in := &intake{open: map[uint64]jetstream.Msg{}, hasRoom: newNotifier(), largest: protocol.MaxGoalBytes}
	workers.Go(func() { s.holdGoals(life, in) })
	workers.Go(func() { s.trimGoals(life, in) })
	for pending := maxGoalsPending; ; {
		var consumer jetstream.Consumer
		err := s.retry(life, "take goals", func(ctx context.Context) (err error) {
			consumer, err = s.goals.CreateOrUpdateConsumer(ctx, jetstream.ConsumerConfig{
				Durable: goalsConsumer, AckPolicy: jetstream.AckExplicitPolicy, AckWait: goalAckWait, MaxAckPending: pending,
			})
			return err
		})
		if hasCode(err, account.CodeMaxAckPending) && pending > 1 { // the servers' own limit cannot be asked for
			pending /= 2
			continue
		}
		if err != nil {
			return unlessEnded(ctx, err)
		}
		s.logger.Debug("the queue of goals broke off", "error", s.takeGoals(life, consumer, in, handle))
		if err := retry.Sleep(life, retry.MaxPause); err != nil {
			return unlessEnded(ctx, err)
		}
	}
}

// takeGoals handles one consumer's goals until it breaks. Goals are noted as they
// arrive, not as they are handled, so that those that wait their turn are held too.
func (s *Store) takeGoals(ctx context.Context, consumer jetstream.Consumer, in *intake, handle func(QueuedGoal)) error {
	queue := make(chan QueuedGoal, 2*goalsAhead)
	var broken error
	go func() {
		defer close(queue)
		for broken == nil {
			for (len(queue) > goalsAhead || in.full()) && ctx.Err() == nil {
				select {
				case <-in.hasRoom:
				case <-ctx.Done():
				}
			}
			broken = s.fetchGoals(ctx, consumer, in, queue)
		}
	}()
	for goal := range queue {
		if in.hasRoom.notify(); ctx.Err() == nil {
			handle(goal)
		}
	}
	return broken
}

func (s *Store) fetchGoals(ctx context.Context, consumer jetstream.Consumer, in *intake, queue chan<- QueuedGoal) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	// A request that a restarted server has forgotten ends with this time.
	fetchCtx, cancel := context.WithTimeout(ctx, goalAckWait)
	defer cancel()
	// The count is estimated from the last sizes. A limit in bytes does not work in a cluster: the
	// end-of-batch status can overtake the goals, which then wait for their redelivery.
	batch, err := consumer.Fetch(min(max(openGoalBytes/in.largest, 1), allowedBatch(consumer, goalsAhead)), jetstream.FetchContext(fetchCtx))
	if err != nil {
		return err
	}
	largest := 1
	for msg := range batch.Messages() {
		largest = max(largest, len(msg.Data()))
		in.largest = largest
		meta, err := msg.Metadata()
		if err != nil {
			return err
		}
		seq := meta.Sequence.Stream
		if !in.add(seq, msg) {
			continue
		}
		queue <- QueuedGoal{
			Body: msg.Data(), DefaultID: s.defaultID(seq),
			Traceparent: traceparent(msg), Ack: func() { in.ack(seq) }, Release: func() { in.release(seq) },
		}
	}
	if err := batch.Error(); !errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	return nil
}

// traceparent reads the header as W3C spells it, or as HTTP libraries do: NATS tells them apart.
func traceparent(msg jetstream.Msg) string {
	if value := msg.Headers().Get("traceparent"); value != "" {
		return value
	}
	return msg.Headers().Get("Traceparent")
}

// add reports whether the goal is new to this node.
func (in *intake) add(seq uint64, msg jetstream.Msg) bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	_, had := in.open[seq]
	if in.open[seq] = msg; !had {
		in.bytes += len(msg.Data())
	}
	return !had
}

func (in *intake) full() bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.bytes >= openGoalBytes
}

// remove returns the goal if it was open. The caller holds mu.
func (in *intake) remove(seq uint64) jetstream.Msg {
	msg := in.open[seq]
	if msg != nil {
		delete(in.open, seq)
		in.bytes -= len(msg.Data())
		in.hasRoom.notify()
	}
	return msg
}

func (in *intake) ack(seq uint64) {
	in.mu.Lock()
	msg := in.remove(seq)
	in.acked = max(in.acked, seq)
	in.mu.Unlock()
	if msg != nil {
		_ = msg.Ack() // if it is lost, the goal comes again
	}
}

func (in *intake) release(seq uint64) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.remove(seq)
}

func (s *Store) holdGoals(ctx context.Context, in *intake) {
	for retry.Sleep(ctx, goalAckWait/4) == nil {
		in.mu.Lock()
		open := slices.Collect(maps.Values(in.open))
		in.mu.Unlock()
		for _, msg := range open {
			_ = msg.InProgress() // if it is lost, the goal comes again
		}
	}
}

// trimGoals removes acked goals together: a work queue would sync the disk for each.
func (s *Store) trimGoals(ctx context.Context, in *intake) {
	var trimmed uint64
	for first := true; retry.Sleep(ctx, time.Second) == nil; first = false {
		in.mu.Lock()
		due := first || in.acked > trimmed
		in.mu.Unlock()
		if !due {
			continue
		}
		floor, err := s.goalsFloor(ctx)
		if err == nil && floor > trimmed && s.goals.trim(ctx, floor) == nil {
			trimmed = floor
		}
	}
}

// goalsFloor returns the sequence up to which every goal is acked.
func (s *Store) goalsFloor(ctx context.Context) (floor uint64, err error) {
	err = s.retry(ctx, "look at the queue of goals", func(ctx context.Context) error {
		consumer, err := s.goals.Consumer(ctx, goalsConsumer)
		if err == nil {
			floor = consumer.CachedInfo().AckFloor.Stream
		} else if errors.Is(err, jetstream.ErrConsumerNotFound) {
			return nil
		}
		return err
	})
	return floor, err
}

// GoalsTaken returns once every goal that is in the queue now has been acked, which takes a node that runs Goals.
func (s *Store) GoalsTaken(ctx context.Context) error {
	info, err := s.goals.info(ctx)
	if err != nil {
		return err
	}
	last := info.State.LastSeq
	for range retry.Attempts(ctx) {
		if info.State.Msgs == 0 || info.State.FirstSeq > last {
			return nil
		}
		floor, err := s.goalsFloor(ctx)
		if err != nil || floor >= last {
			return err
		}
		if info, err = s.goals.info(ctx); err != nil {
			return err
		}
	}
	return gaveUp{"wait for the queued goals", context.Cause(ctx), errors.New("no node has taken them yet")}
}
