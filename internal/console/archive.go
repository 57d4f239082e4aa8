package console

import (
	"context"
	"slices"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/skein/skein/client"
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

// archive reads threads from the node. A log only grows, so a page that is
// live, or whose slider moves, asks only for what is new. It always asks.
type archive struct {
	*client.Client
	recent *recentLogs
}

func (a archive) Log(ctx context.Context, id string) ([]events.Event, error) {
	log, known := a.recent.Get(id)
	log = slices.Clip(log) // other visits share it
	for event, err := range a.Events(ctx, id, len(log)) {
		if _, deleted := event.Body.(*events.ThreadDeleted); deleted {
			err = client.ErrNotFound.Errorf("thread %s was deleted", id)
		}
		if err != nil {
			a.recent.Remove(id)
			return nil, err
		}
		log = append(log, event)
	}
	if a.recent.Add(id, log); !known {
		time.AfterFunc(recentTime, func() { a.recent.Remove(id) })
	}
	return log, nil
}
