package natsconf

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/skein/skein/internal/retry"
	"github.com/skein/skein/protocol"
)

const (
	// minFreeBytes must be free before the server starts again, so that the write that failed now fits.
	minFreeBytes = protocol.MaxMessageBytes
	restartPause = time.Second
	// stuckAfter is how long JetStream gets to stop after a failed write.
	stuckAfter = 20 * time.Second
)

// ErrStuck says that the server cannot be restarted in this process. nats-server deadlocks if the disk fails a write during a purge.
var ErrStuck = errors.New("the embedded NATS server hangs after a failed write to the disk; nothing is lost, so free some space and start the process again")

// Stuck is closed if ErrStuck holds. Close would then never return. On a nil Server it is never closed.
func (s *Server) Stuck() <-chan struct{} {
	if s == nil {
		return nil
	}
	return s.stuck
}

var errDiskFailed = protocol.ErrUnavailable.Errorf("nothing can be stored: the node's disk is full or broken; work resumes by itself once that is fixed")

// healthyPeriod lasts from the server's start until a write fails.
type healthyPeriod struct {
	ctx context.Context
	end context.CancelFunc
}

func newHealthyPeriod() *healthyPeriod {
	ctx, end := context.WithCancel(context.Background())
	return &healthyPeriod{ctx, end}
}

// Guard returns a request's context, which ends with protocol.ErrUnavailable as its cause if the disk takes no writes.
func (s *Server) Guard(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	healthy := s.healthy.Load().ctx
	if healthy.Err() != nil {
		cancel(errDiskFailed)
	}
	stop := context.AfterFunc(healthy, func() { cancel(errDiskFailed) })
	return ctx, func() { stop(); cancel(nil) }
}

// tellsOfFailedWrite reads a line of the server's log. No API will do: the health check must be polled, which is
// too late for the cache's sake, and it too gives only a sentence.
// It goes by the format, since arguments may quote a client.
func tellsOfFailedWrite(format string, args []any) bool {
	atStart := strings.Contains(format, "Error recreating stream") || strings.Contains(format, "Error adding consumer")
	return strings.Contains(strings.ToLower(format), "critical write error") ||
		atStart && strings.Contains(fmt.Sprint(args...), syscall.ENOSPC.Error())
}

// supervise is the only goroutine that restarts the server: after a write has failed,
// since nats-server then takes no more for that stream, and to repair a cluster node's replicas.
func (s *Server) supervise(ctx context.Context) {
	for ctx.Err() == nil {
		var due <-chan time.Time
		if s.repairing.Load() {
			due = time.After(repairEvery)
		} else if s.config.Cluster != nil {
			due = time.After(compareEvery)
		}
		var err error
		select {
		case <-s.failed:
			err = errors.New("a write to the disk failed")
		case <-s.damaged:
			err = s.restartToRepair(ctx, nil)
		case <-due:
			err = s.advanceRepair(ctx)
		case <-ctx.Done():
		}
		if err != nil && ctx.Err() == nil {
			s.config.Logger.Error(err.Error()+"; this node stores nothing until the disk takes writes again, and then resumes by itself", "data", s.config.Dir)
			s.restartOnceWritable(ctx)
		}
	}
}

func (s *Server) restartOnceWritable(ctx context.Context) {
	s.healthy.Load().end()
	// A message whose write failed may stay in the server's cache, where a reader would take it for stored.
	giveUp := time.AfterFunc(stuckAfter, func() { close(s.stuck) })
	_ = s.nats.Load().ShutdownJetStream() // it returns no error
	if !giveUp.Stop() {
		<-ctx.Done()
		return
	}
	var checkFiles func() error
	if s.config.Cluster != nil {
		checkFiles = func() error { return s.checkFiles(ctx) }
	}
	for told := ""; retry.Sleep(ctx, restartPause) == nil; {
		err := checkFreeSpace(string(s.files))
		if err == nil {
			err = s.restart(ctx, checkFiles)
		}
		if err == nil {
			s.healthy.Store(newHealthyPeriod())
			s.config.Logger.Info("the disk takes writes again; NATS has restarted")
			return
		}
		if err.Error() != told && ctx.Err() == nil {
			told = err.Error()
			s.config.Logger.Warn("cannot resume yet", "error", err)
		}
	}
}

// checkFreeSpace also writes, since free blocks say nothing of quotas, inodes or a broken disk.
func checkFreeSpace(dir string) error {
	var disk unix.Statfs_t
	if err := unix.Statfs(dir, &disk); err != nil {
		return err
	}
	if disk.Bavail*uint64(disk.Bsize) < minFreeBytes {
		return fmt.Errorf("the disk of %s is full; free at least %d MiB", dir, minFreeBytes>>20)
	}
	probe := filepath.Join(dir, "probe")
	defer os.Remove(probe)
	return os.WriteFile(probe, make([]byte, 1<<20), 0o600)
}

// restart keeps the port, so that clients and context files stay right. whileStopped may be nil.
func (s *Server) restart(ctx context.Context, whileStopped func() error) error {
	opts, err := s.config.options(s.secret)
	if err != nil {
		return err
	}
	opts.Port = s.port
	s.shutDown()
	select {
	case <-s.failed: // the old server's
	default:
	}
	if whileStopped != nil {
		if err := whileStopped(); err != nil {
			return err
		}
	}
	return s.listen(ctx, opts)
}
