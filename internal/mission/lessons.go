package mission

import (
	"context"
	"errors"
	"fmt"

	"github.com/skein/skein/events"
	"github.com/skein/skein/internal/memory"
	"github.com/skein/skein/protocol"
)

// LessonsCell names the cell that holds the seq of the last rollback whose lesson has been written.
const LessonsCell = "lessons"

// SaveLessons writes a lesson for each mission's version that has been rolled back. It writes each once, so one that is deleted stays so.
func (m Missions) SaveLessons(ctx context.Context) error {
	var saved int
	value, revision, err := m.Lessons.Get(ctx)
	if value != nil {
		err = protocol.Unmarshal(value, &saved)
	}
	if err != nil {
		return err
	}
	state := m.Versions.State()
	for _, e := range state.Log {
		var rollback events.Rollback
		var why string
		switch body := e.Body.(type) {
		case *events.SelfImprovementRollback:
			rollback, why = body.Rollback, fmt.Sprint("because it scored worse: ", body.Scores)
			if n := len(body.Failures); n > 0 {
				why = fmt.Sprintf("after %d failures in a row, the last with the reason %s", n, body.Failures[n-1].Reason)
			}
		case *events.VersionRolledBack:
			rollback, why = body.Rollback, "by an admin"
		default:
			continue
		}
		version := state.All[rollback.From]
		if version.SourceThreadID == "" || e.Seq <= saved {
			continue
		}
		_, err := m.Memory.Add(ctx, protocol.Document{
			Type: "lesson", Title: fmt.Sprint(memory.LessonTitle, version.Version), Thread: version.SourceThreadID,
			Text: fmt.Sprintf("A mission's patch of the orchestrator, version %d (%s), was rolled back to version %d %s. Do not propose that patch again.",
				version.Version, version.Note, rollback.To, why),
		}, fmt.Sprint("rollback-", e.Seq))
		if err != nil {
			return err
		}
		if revision, err = m.Lessons.Set(ctx, revision, protocol.Marshal(e.Seq)); errors.Is(err, protocol.ErrConflict) {
			return m.SaveLessons(ctx) // another call is saving them too
		} else if err != nil {
			return err
		}
	}
	return nil
}
