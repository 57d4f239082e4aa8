package store

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/skein/skein/internal/retry"
)

// stream reads and removes messages. Its methods try again until their context
// ends. No stream allows direct gets, so each answer comes from a leader, though perhaps a deposed one.
type stream struct {
	jetstream.Stream
	store *Store
	name  string
	// route goes before the subject of each message that is sent.
	route string
	// replicated says that the stream can change its leader.
	replicated bool
	// keepsLast says that a message is only ever removed after a later one is stored.
	keepsLast bool
	committed *highWater
}

type stored = jetstream.RawStreamMsg

func (st stream) info(ctx context.Context) (info *jetstream.StreamInfo, err error) {
	err = st.retry(ctx, "look at "+st.name, func(ctx context.Context) (err error) {
		info, err = st.Info(ctx)
		return err
	})
	return info, err
}

// at returns the message of that sequence, or nil.
func (st stream) at(ctx context.Context, seq uint64) (*stored, error) {
	return st.get(ctx, func(ctx context.Context) (*stored, error) { return st.GetMsg(ctx, seq) })
}

// next returns a subject's first message after a sequence, or nil.
func (st stream) next(ctx context.Context, subject string, after uint64) (*stored, error) {
	return st.get(ctx, func(ctx context.Context) (*stored, error) {
		return st.GetMsg(ctx, after+1, jetstream.WithGetMsgSubject(subject))
	})
}

// last returns a subject's last message, or nil.
func (st stream) last(ctx context.Context, subject string) (*stored, error) {
	return st.get(ctx, func(ctx context.Context) (*stored, error) { return st.GetLastMsgForSubject(ctx, subject) })
}

// tip returns the sequence of a subject's last message, or zero.
func (st stream) tip(ctx context.Context, subject string) (uint64, error) {
	msg, err := st.last(ctx, subject)
	if msg == nil {
		return 0, err
	}
	return msg.Sequence, nil
}

func (st stream) get(ctx context.Context, ask func(context.Context) (*stored, error)) (msg *stored, err error) {
	err = st.retry(ctx, "read "+st.name, func(ctx context.Context) (err error) {
		if msg, err = ask(ctx); errors.Is(err, jetstream.ErrMsgNotFound) {
			return nil
		}
		return err
	})
	if msg != nil {
		st.committed.raise(msg.Sequence)
	}
	return msg, err
}

// purge removes messages. Their bytes stay until the server drops or compacts their block.
func (st stream) purge(ctx context.Context, which ...jetstream.StreamPurgeOpt) error {
	return st.retry(ctx, "trim "+st.name, func(ctx context.Context) error { return st.Purge(ctx, which...) })
}

// trim removes the messages up to a sequence. If that is all of them, their files go too.
func (st stream) trim(ctx context.Context, through uint64) error {
	return st.purge(ctx, jetstream.WithPurgeSequence(through+1))
}

// remove removes one message. If the server's files cannot be scrubbed, it has the server overwrite it.
func (st stream) remove(ctx context.Context, seq uint64) error {
	remove := st.DeleteMsg
	if st.store.scrubber == nil {
		remove = st.SecureDeleteMsg
	}
	return st.retry(ctx, "delete from "+st.name, func(ctx context.Context) error {
		err := remove(ctx, seq)
		if err != nil {
			if _, getErr := st.GetMsg(ctx, seq); errors.Is(getErr, jetstream.ErrMsgNotFound) {
				return nil
			}
		}
		return err
	})
}

// follow visits a subject's messages after a sequence, in order and each once,
// until visit fails or ctx or the store ends. It may be behind the leader.
func (st stream) follow(ctx context.Context, subject string, after uint64, visit func(*stored) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(st.store.ctx, func() { cancel(ErrClosed) })()
	for {
		var messages jetstream.MessagesContext
		err := st.store.retry(ctx, "follow "+st.name, func(ctx context.Context) error {
			consumer, err := st.OrderedConsumer(ctx, jetstream.OrderedConsumerConfig{
				FilterSubjects: []string{subject}, DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: after + 1,
				// The library's own tries wait long and cannot be cancelled.
				MaxResetAttempts: 1, InactiveThreshold: time.Minute,
			})
			if err == nil {
				// Each new pull makes the server look again, so a follower that it overlooks waits no longer than the expiry.
				messages, err = consumer.Messages(jetstream.PullMaxMessages(allowedBatch(consumer, 128)), jetstream.PullHeartbeat(time.Second), jetstream.PullExpiry(5*time.Second))
			}
			return err
		})
		if err != nil {
			return err
		}
		for err == nil {
			msg, broken := receive(ctx, messages)
			if broken != nil {
				break
			}
			if msg.Sequence > after {
				after, err = msg.Sequence, visit(msg)
			}
		}
		messages.Stop()
		if err == nil {
			err = retry.Sleep(ctx, retry.MaxPause)
		}
		if err != nil {
			return err
		}
	}
}

// allowedBatch lowers the size of a pull to the servers' max_request_batch. They would refuse a larger one every time.
func allowedBatch(consumer jetstream.Consumer, size int) int {
	if info := consumer.CachedInfo(); info != nil && info.Config.MaxRequestBatch > 0 {
		return min(size, info.Config.MaxRequestBatch)
	}
	return size
}

// receive returns a consumer's next message.
func receive(ctx context.Context, messages jetstream.MessagesContext) (*stored, error) {
	msg, err := messages.Next(jetstream.NextContext(ctx))
	if err != nil {
		return nil, err
	}
	meta, err := msg.Metadata()
	if err != nil {
		return nil, err
	}
	return &stored{Sequence: meta.Sequence.Stream, Time: meta.Timestamp, Data: msg.Data()}, nil
}

// unlessEnded drops the error of a loop that was meant to run until ctx ends.
func unlessEnded(ctx context.Context, err error) error {
	select {
	case <-ctx.Done():
		return nil
	default:
		return err
	}
}
