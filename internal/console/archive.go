package console

import (
	"context"
	"slices"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/skein/skein/events"
)

const (
	recentThreads = 4
	// recentTime bounds how long the text of a thread that has been deleted stays in memory.
	recentTime = time.Minute
)

type recentLogs = lru.Cache[string, []events.Event]

func newRecentLogs() *recentLogs {
	recent, _ := lru.New[string, []events.Event](recentThreads) // fails only for a size below 1
	return recent
}

// archive reads threads from the node. A log only grows, so a live page asks only
// for new events. It asks every time, so that it notices a deletion.
type archive struct {
	backend
	recent *recentLogs
}

func (a archive) Log(ctx context.Context, id string) ([]events.Event, error) {
	log, known := a.recent.Get(id)
	added, err := a.eventsAfter(ctx, id, len(log))
	if err != nil {
		a.recent.Remove(id)
		return nil, err
	}
	log = append(slices.Clip(log), added...) // other visits share the slice
	if a.recent.Add(id, log); !known {
		time.AfterFunc(recentTime, func() { a.recent.Remove(id) })
	}
	return log, nil
}
