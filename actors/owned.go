package actors

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/skein/skein/internal/retry"
	"github.com/skein/skein/internal/store"
)

const (
	// A thread's actor that panics is loaded again from its log, a few times.
	maxRestarts   = 3
	restartWindow = time.Minute
	// flushTimeout is how long a partition that is given up gets to file its journal.
	flushTimeout = 10 * time.Second
	// finishPoll is how often a partition that is given up looks whether its actions have finished.
	finishPoll = 10 * time.Millisecond
)

// Owned is a partition that this node runs.
type Owned struct {
	engine *Engine
	number int
	log    *store.Partition
	pid    *actor.PID
	// valid is asked just before each action starts.
	valid func() bool
	// ctx ends when the partition's threads must stop at once.
	ctx    context.Context
	cancel context.CancelFunc
	empty  chan struct{}
	// timers belongs to the partition's actor.
	timers *timers
	// began holds a *time.Time for each action in flight, if partitions can move.
	began sync.Map
	// releasing is set once Release has been called, if partitions can move.
	releasing atomic.Bool
}

// Own takes a partition from whoever had it, and carries its unfinished threads
// on. No action starts while valid reports false, as a lease does once it may have run out.
func (e *Engine) Own(ctx context.Context, number int, valid func() bool) (*Owned, error) {
	log, err := e.config.Store.Own(ctx, number)
	if err != nil {
		return nil, err
	}
	o := &Owned{engine: e, number: number, log: log, valid: valid, empty: make(chan struct{})}
	o.ctx, o.cancel = context.WithCancel(context.Background())
	o.pid = e.system.Root.Spawn(actor.PropsFromProducer(
		func() actor.Actor { return newPartition(o) },
		actor.WithDispatcher(e.dispatcher),
		actor.WithSupervisor(actor.NewOneForOneStrategy(maxRestarts, restartWindow, actor.DefaultDecider)),
	))
	e.mutex.Lock()
	defer e.mutex.Unlock()
	e.partitions[number] = o
	return o, nil
}

// Lost is closed once nothing more can be appended. Release must still be called.
func (o *Owned) Lost() <-chan struct{} { return o.log.Lost() }

// Err says why the partition was lost.
func (o *Owned) Err() error { return o.log.Err() }

// Lag counts the messages of the write-ahead log that have not been flushed yet.
func (o *Owned) Lag() int { return o.log.Lag() }

// LongestAction returns how long the oldest action that Release would wait for has run.
func (o *Owned) LongestAction() (longest time.Duration) {
	for began := range o.began.Range {
		longest = max(longest, time.Since(*began.(*time.Time)))
	}
	return longest
}

// withdraw has the engine send the partition no more commands.
func (o *Owned) withdraw() {
	e := o.engine
	e.mutex.Lock()
	defer e.mutex.Unlock()
	if e.partitions[o.number] == o {
		delete(e.partitions, o.number)
	}
}

// finishActions returns once the actions that are now in flight have finished. So that a slow one does not stop the other
// threads, they go on with model calls and reads, which the next owner can repeat. They start nothing that it could not.
func (o *Owned) finishActions(ctx context.Context) {
	o.releasing.Store(true)
	for since := time.Now(); o.Err() == nil; {
		if elapsed := time.Since(since); o.LongestAction() <= elapsed || retry.Sleep(ctx, finishPoll) != nil {
			return
		}
	}
}

// Release gives the partition up, and is called once. Actions in flight may finish until ctx ends, and commands
// are answered meanwhile. The next owner treats the rest as it would after a crash.
func (o *Owned) Release(ctx context.Context) error {
	e := o.engine
	if e.router != nil {
		o.finishActions(ctx)
	}
	e.system.Root.Send(o.pid, leave{draining})
	select {
	case <-o.empty:
	case <-ctx.Done():
	case <-o.Lost():
	}
	o.cancel()
	e.system.Root.Send(o.pid, leave{cutOff})
	<-o.empty
	_ = e.system.Root.PoisonFuture(o.pid).Wait() // it has no children left, so this cannot time out

	flushing, cancel := context.WithTimeout(context.Background(), flushTimeout)
	defer cancel()
	flushing, lapsed := retry.While(flushing, o.valid)
	defer lapsed()
	return o.log.Close(flushing)
}
