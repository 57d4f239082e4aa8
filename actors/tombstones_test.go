package actors

import (
	"errors"
	"testing"
	"time"

	"github.com/skein/skein/protocol"
)

// The owner's check is the last one, so it must hold by itself, whatever the caller saw before.
func TestTheOwnerRefusesADeletionThatAFollowUpHasOvertaken(t *testing.T) {
	engine := startEngine(t, Config{})
	ctx, documents := t.Context(), engine.config.Store.Documents()
	must(engine.Do(ctx, submit("live", "go on")))
	ended := must(engine.Do(ctx, Command{Op: OpReject, Thread: "ended", Goal: &protocol.Goal{Text: "no"}, Detail: "invalid"})).Thread
	write := func(thread, text string) string {
		return must(documents.Put(ctx, protocol.Document{ID: thread, Thread: thread, Text: text})).Text
	}
	remove := func(id string, before time.Time) error {
		_, err := engine.DoWithRetry(ctx, Command{Op: OpDelete, Thread: id, IDs: []string{id}, Before: before})
		return err
	}
	for id, before := range map[string]time.Time{"live": {}, "ended": ended.UpdatedAt} {
		write(id, "first")
		if err := remove(id, before); !errors.Is(err, protocol.ErrConflict) {
			t.Errorf("deleting %s: %v", id, err)
		}
		if write(id, "second") != "first" {
			t.Errorf("the refused deletion of %s erased its document", id)
		}
	}
	if err := remove("ended", ended.UpdatedAt.Add(time.Microsecond)); err != nil || write("ended", "second") != "second" {
		t.Errorf("a thread that has expired was not deleted with its document: %v", err)
	}
}
