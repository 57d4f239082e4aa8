package demo

import (
	"context"
	"fmt"
	"strings"

	"github.com/skein/skein/client"
	"github.com/skein/skein/events"
	"github.com/skein/skein/internal/replay"
	"github.com/skein/skein/internal/text/display"
	"github.com/skein/skein/protocol"
)

// The scenes about one thread.

func (t *tour) readFiles(ctx context.Context) error {
	t.say(Goal, "%s", week.question())
	thread, err := t.expect(ctx, client.Goal{Text: week.question()}, week.answer())
	if err != nil {
		return err
	}
	called, err := t.calls(ctx, thread.ID)
	if err != nil {
		return err
	}
	t.say(Step, "The model calls %s.", strings.Join(called, ", then "))
	t.say(Answer, "%s", thread.Answer)
	t.say(Checked, "That is the file's total. The thread's log has %s.", display.Count(thread.Seq, "event"))
	return nil
}

// calls names the actions that a thread has started.
func (t *tour) calls(ctx context.Context, id string) (names []string, err error) {
	for event, err := range t.Events(ctx, id, 0) {
		if err != nil {
			return nil, err
		}
		if started, ok := event.Body.(*events.ActionStarted); ok {
			names = append(names, started.Action)
		}
	}
	return names, nil
}

// askRefund returns a thread that waits for approval, and has paid nothing.
func (t *tour) askRefund(ctx context.Context, order string) (client.Thread, error) {
	goal := "Refund order " + order + "."
	t.say(Goal, "%s", goal)
	thread, err := t.Run(ctx, client.Goal{Text: goal})
	if err != nil {
		return thread, err
	}
	if len(thread.Approvals) != 1 {
		return thread, unexpected(thread)
	}
	return thread, t.paid(order, 0)
}

func (t *tour) paid(order string, want int) error {
	got, err := payments(t.dir, order)
	if err == nil && got != want {
		err = fmt.Errorf("order %s was refunded %d times, not %d", order, got, want)
	}
	return err
}

// refunded waits for a thread to end with this answer, having paid once.
func (t *tour) refunded(ctx context.Context, id, order, answer string) error {
	thread, err := t.Wait(ctx, id)
	if err != nil {
		return err
	}
	if thread.Answer != answer {
		return unexpected(thread)
	}
	return t.paid(order, 1)
}

func (t *tour) approval(ctx context.Context) error {
	const order = "17"
	thread, err := t.askRefund(ctx, order)
	if err != nil {
		return err
	}
	approval := thread.Approvals[0]
	t.say(Step, "The thread waits at %s %s. The demo approves it.", approval.Action, approval.Arguments)
	if _, err := t.Approve(ctx, approval.ID, approver); err != nil {
		return err
	}
	if err := t.refunded(ctx, thread.ID, order, refundedAnswer); err != nil {
		return err
	}
	t.say(Answer, refundedAnswer)
	t.say(Checked, "Nothing was paid before the approval, and one refund after it.")
	return nil
}

const approver = "the demo"

func (t *tour) crash(ctx context.Context) error {
	thread, err := t.askRefund(ctx, slowOrder)
	if err != nil {
		return err
	}
	if _, err := t.Approve(ctx, thread.Approvals[0].ID, approver); err != nil {
		return err
	}
	if err := until(ctx, func() (bool, error) { n, err := payments(t.dir, slowOrder); return n > 0, err }); err != nil {
		return err
	}
	t.say(Trouble, "kill -9 %d: the node dies with the money sent and no reply yet.", t.node.Process.Pid)
	t.kill()
	if err := t.start(ctx); err != nil {
		return err
	}
	if err := t.refunded(ctx, thread.ID, slowOrder, checkedAnswer); err != nil {
		return err
	}
	t.say(Step, "A new node carries on, and tells the model that the outcome is unknown.")
	t.say(Answer, checkedAnswer)
	t.say(Checked, "The order was refunded once.")
	return t.replay(ctx, thread.ID)
}

func (t *tour) replay(ctx context.Context, id string) error {
	output, err := t.command(ctx, "replay", id, "--json", "--context", t.admin()).CombinedOutput()
	var report replay.Report
	if err != nil || protocol.Unmarshal(output, &report) != nil || !report.Same {
		return fmt.Errorf("the replay differs or failed: %s", output)
	}
	if err := t.paid(slowOrder, 1); err != nil {
		return err
	}
	t.say(Checked, "skein replay runs its %s again to the same end, and pays nothing.", display.Count(report.Events, "event"))
	return nil
}
