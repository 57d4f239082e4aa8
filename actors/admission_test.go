package actors

import (
	"testing"

	"github.com/skein/skein/protocol"
)

// fill submits goals of a priority until one is refused.
func fill(a *admission, priority protocol.Priority, bytes int) (admitted []*reservation) {
	for goal := (protocol.Goal{Text: string(make([]byte, bytes)), Priority: priority}); ; {
		p, err := a.reserve(Command{Op: OpSubmit, Goal: &goal})
		if err != nil {
			return admitted
		}
		admitted = append(admitted, p)
	}
}

func TestBatchGoalsLeaveRoomForInteractiveOnes(t *testing.T) {
	for _, test := range []struct{ maxThreads, bytes, batch, interactive int }{{1, 1, 1, 0}, {2, 1, 1, 1}, {100, 1, 90, 10}, {100, 1 << 20, 29, 4}} {
		a := newAdmission(test.maxThreads)
		batch := len(fill(a, protocol.PriorityBatch, test.bytes))
		for range 20 { // their children, which are never refused
			child, _ := a.reserve(Command{Op: OpSubmit})
			child.update(0, protocol.PriorityBatch)
		}
		if interactive := len(fill(a, "", test.bytes)); batch != test.batch || interactive != test.interactive {
			t.Errorf("%+v: admitted %d batch goals and %d others", test, batch, interactive)
		}
	}
}

func TestInteractiveGoalsDoNotKeepBatchGoalsOut(t *testing.T) {
	a := newAdmission(20)
	interactive := fill(a, "", 1)
	refused := fill(a, protocol.PriorityBatch, 1)
	interactive[0].release()
	a.batchRefused = a.batchRefused.AddDate(1, 0, 0) // however slowly the test runs
	if len(interactive) != 20 || len(refused) != 0 || len(fill(a, "", 1)) != 0 || len(fill(a, protocol.PriorityBatch, 1)) != 1 {
		t.Errorf("the free place did not go to the batch goal: %+v", a.batch)
	}
}
