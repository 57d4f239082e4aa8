package cluster

import (
	"errors"
	"fmt"

	"github.com/skein/skein/client"
	"github.com/skein/skein/e2e/rig"
)

// beginWaits has threads of one node wait for an event, a time and a late result.
// The function that it returns ends them through the other nodes.
func (s *site) beginWaits(owner *rig.Node) (end func()) {
	ctx, status, others := rig.Patient(s.tb), awaitEven(s.nodes...), s.without(owner)
	clients := []*client.Client{others[0].Client(), others[1].Client()}
	begin := func(text string) string {
		id := idOwnedBy(status, owner)
		if thread := rig.Must(clients[0].Run(ctx, client.Goal{ID: id, Text: text})); thread.Until.IsZero() {
			s.tb.Fatalf("%q does not wait: %+v", text, thread)
		}
		return id
	}
	event, late, timer := begin("await 3d 1"), begin("late film 1"), begin("await 8s 1")
	return func() {
		rig.Must(clients[1].SendEvent(ctx, event, "go", ""))
		key, _ := s.keys.Load("film")
		outcomes := make(chan error)
		for i, c := range clients {
			go func() {
				_, err := c.Complete(ctx, client.Completion{Key: fmt.Sprint(key), Output: fmt.Sprint("take ", i)})
				outcomes <- err
			}()
		}
		if a, b := <-outcomes, <-outcomes; a != nil && b != nil || !errors.Is(errors.Join(a, b), client.ErrConflict) {
			s.tb.Errorf("two completions at once got %v and %v", a, b)
		}
		for _, id := range []string{event, late, timer} {
			rig.Eventually(s.tb, func() error { return completed(clients[0].Thread(ctx, id)) }) // reading wakes no thread
		}
	}
}
