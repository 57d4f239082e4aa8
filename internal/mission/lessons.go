package mission

import (
	"context"
	"fmt"

	"github.com/skein/skein/events"
	"github.com/skein/skein/internal/memory"
	"github.com/skein/skein/protocol"
)

// SaveLessons writes a lesson for each mission's version that has been rolled back, unless it is written already.
func (m Missions) SaveLessons(ctx context.Context) error {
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
		if version.SourceThreadID == "" {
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
	}
	return nil
}
