package natsconf

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/skein/skein/protocol"
)

const (
	// roomBytes must be free before the server starts again, so that the write that failed now fits.
	roomBytes = protocol.MaxMessageBytes
	mendPause = time.Second
)

var errDiskFailed = protocol.ErrUnavailable.Errorf("nothing can be stored: the node's disk is full or broken; work resumes by itself once that is mended")

// spell lasts from the server's start until a write fails.
type spell struct {
	ctx context.Context
	end context.CancelFunc
}

func newSpell() *spell {
	ctx, end := context.WithCancel(context.Background())
	return &spell{ctx, end}
}

// Guard returns a request's context, which ends with protocol.ErrUnavailable as its cause if the disk takes no writes.
func (s *Server) Guard(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	working := s.working.Load().ctx
	if working.Err() != nil {
		cancel(errDiskFailed)
	}
	stop := context.AfterFunc(working, func() { cancel(errDiskFailed) })
	return ctx, func() { stop(); cancel(nil) }
}

// tellsOfFailedWrite reads a line of the server's log, which is the only place where it tells of one at once.
// It goes by the format, since arguments may quote a client.
func tellsOfFailedWrite(format string, args []any) bool {
	atStart := strings.Contains(format, "Error recreating stream") || strings.Contains(format, "Error adding consumer")
	return strings.Contains(strings.ToLower(format), "critical write error") ||
		atStart && strings.Contains(fmt.Sprint(args...), syscall.ENOSPC.Error())
}

// startMending replaces the server after each write that fails, since
// nats-server takes no more for that stream until it is restarted.
func (s *Server) startMending(config Config, port int) {
	ctx, cancel := context.WithCancel(context.Background())
	var mending sync.WaitGroup
	s.stopMending = func() { cancel(); mending.Wait() }
	mending.Go(func() {
		for {
			select {
			case <-s.failed:
				s.mend(ctx, config, port)
			case <-ctx.Done():
				return
			}
		}
	})
}

func (s *Server) mend(ctx context.Context, config Config, port int) {
	config.Logger.Error("a write to the disk failed; this node stores nothing until the disk takes writes again, and then resumes by itself", "data", config.Dir)
	s.working.Load().end()
	// A message whose write failed may stay in the server's cache, where a reader would take it for stored.
	_ = s.nats.Load().ShutdownJetStream() // it returns no error
	for told := ""; ; {
		select {
		case <-time.After(mendPause):
		case <-ctx.Done():
			return
		}
		err := checkRoom(filepath.Join(config.Dir, storeDir))
		if err == nil {
			err = s.restart(ctx, config, port)
		}
		if err == nil {
			s.working.Store(newSpell())
			config.Logger.Info("the disk takes writes again; NATS has restarted")
			return
		}
		if err.Error() != told && ctx.Err() == nil {
			told = err.Error()
			config.Logger.Warn("cannot resume yet", "error", err)
		}
	}
}

// checkRoom also writes, since free blocks say nothing of quotas, inodes or a broken disk.
func checkRoom(dir string) error {
	var disk unix.Statfs_t
	if err := unix.Statfs(dir, &disk); err != nil {
		return err
	}
	if disk.Bavail*uint64(disk.Bsize) < roomBytes {
		return fmt.Errorf("the disk of %s is full; free at least %d MiB", dir, roomBytes>>20)
	}
	probe := filepath.Join(dir, "probe")
	defer os.Remove(probe)
	return os.WriteFile(probe, make([]byte, 1<<20), 0o600)
}

// restart keeps the port, so that clients and context files stay right.
func (s *Server) restart(ctx context.Context, config Config, port int) error {
	opts, err := config.options(s.secret)
	if err != nil {
		return err
	}
	opts.Port = port
	s.shutDown()
	select {
	case <-s.failed: // the old server's
	default:
	}
	return s.listen(ctx, opts, config.Logger)
}
