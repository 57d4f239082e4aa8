package bench

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/skein/skein"
	"github.com/skein/skein/client"
	"github.com/skein/skein/e2e/rig"
	"github.com/skein/skein/host"
	"github.com/skein/skein/natsconf"
	"github.com/skein/skein/protocol"
)

// Each of these does one job, so use -benchtime 1x.

func (r Rig) conn(b *testing.B) *nats.Conn {
	conn := rig.Must(r.Node.Context(natsconf.Client).Connect())
	b.Cleanup(conn.Close)
	return conn
}

// enqueue publishes goals, and returns once each is acknowledged.
func enqueue(ctx context.Context, conn *nats.Conn, goals int) error {
	js := rig.Must(jetstream.New(conn))
	return inParallel(goals, 64, func(int) error {
		_, err := js.Publish(ctx, protocol.SubjectGoals, []byte("question"))
		return err
	})
}

// stuck starts a node whose model never answers.
func stuck(b *testing.B) Rig {
	config := Agent10().Config(b.TempDir())
	config.Model.Func = func(ctx context.Context, _ skein.ModelRequest) (skein.ModelReply, error) {
		<-ctx.Done()
		return skein.ModelReply{}, ctx.Err()
	}
	return start(b, config)
}

// BenchmarkBacklog queues far more goals than the model takes at once. Each thread's history grows to 200 kB.
func BenchmarkBacklog(b *testing.B) {
	const goals = 5000
	workload := &Workload{Turns: 10, ReplyBytes: 400, ResultBytes: 20_000}
	config := workload.Config(b.TempDir())
	config.Model.Func = func(ctx context.Context, request skein.ModelRequest) (skein.ModelReply, error) {
		time.Sleep(100 * time.Millisecond)
		return workload.Model(ctx, request)
	}
	conn := start(b, config, workload.Tool()).conn(b)
	results := rig.Must(conn.SubscribeSync(protocol.ResultsPrefix + "*"))
	measureJob(b, "all", func(ctx context.Context) error {
		began, queued := time.Now(), make(chan error, 1)
		go func() { queued <- enqueue(ctx, conn, goals) }()
		for i := range goals {
			result := rig.Must(results.NextMsgWithContext(ctx))
			if !strings.Contains(string(result.Data), `"status":"completed"`) {
				return fmt.Errorf("a thread ended as %s", result.Data)
			}
			if i == goals/2 {
				b.ReportMetric(time.Since(began).Seconds(), "half-s")
			}
		}
		return <-queued
	})
}

func BenchmarkLimitOnEvents(b *testing.B) {
	workload := &Workload{Turns: protocol.MaxEvents, ReplyBytes: 400, ResultBytes: 200}
	config := workload.Config(b.TempDir())
	config.Budget.Iterations = new(protocol.MaxEvents)
	r := start(b, config, workload.Tool())
	measureJob(b, "run", func(ctx context.Context) error {
		thread, err := r.Client.Run(ctx, client.Goal{ID: "long", Text: "question"})
		return errors.Join(err, rig.Unless(thread.Reason == host.ReasonIterationLimit && thread.Seq >= protocol.MaxEvents,
			"the thread is %s at event %d: %s", thread.Status, thread.Seq, thread.Detail))
	})
	measureJob(b, "refusal", func(ctx context.Context) error {
		_, err := r.Client.Retry(ctx, "long")
		return rig.Unless(errors.Is(err, client.ErrTooLarge), "a retry got %v", err)
	})
}

func BenchmarkLimitOnQueuedGoals(b *testing.B) {
	conn := stuck(b).conn(b)
	measureJob(b, "fill", func(ctx context.Context) error {
		if err := enqueue(ctx, conn, 500_000); err != nil {
			return err
		}
		err := enqueue(ctx, conn, 10_001) // as many as can be in flight, and one more
		return rig.Unless(err != nil && strings.Contains(err.Error(), "maximum messages"), "the last got %v", err)
	})
}

func BenchmarkLimitOnRequests(b *testing.B) {
	const threads, each = 1000, 40
	r := stuck(b)
	rig.Check(b, inParallel(threads, 64, func(i int) error {
		_, err := r.Client.Submit(b.Context(), client.Goal{ID: strconv.Itoa(i), Text: "question"})
		return err
	}))
	conn, inbox := r.conn(b), nats.NewInbox()
	replies := rig.Must(conn.SubscribeSync(inbox))
	measureJob(b, "hold", func(ctx context.Context) error {
		for i := range threads*each + 1 {
			rig.Check(b, conn.PublishRequest(protocol.SubjectWait, inbox, protocol.Marshal(protocol.ThreadRequest{ID: strconv.Itoa(i % threads)})))
		}
		reply := rig.Must(replies.NextMsgWithContext(ctx))
		return rig.Unless(strings.Contains(string(reply.Data), "too many requests"), "the first reply is %s", reply.Data)
	})
}
