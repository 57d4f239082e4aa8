package protocol

import (
	"strings"
	"unicode/utf8"

	"github.com/skein/skein/host"
)

// MaxHistoryTurns bounds a goal's history.
const MaxHistoryTurns = 1000

// Turn is one earlier message that a goal brings along.
type Turn struct {
	// Role is "user" or "assistant".
	Role host.Role `json:"role"`
	Text string    `json:"text"`
}

// checkContext checks a goal's instructions and history.
func (g Goal) checkContext() error {
	if len(g.History) > MaxHistoryTurns {
		return ErrTooLarge.Errorf("history: %d turns is over the limit of %d; send the latest ones, or a summary", len(g.History), MaxHistoryTurns)
	}
	size := len(g.Text) + len(g.Instructions)
	for i, turn := range g.History {
		size += len(turn.Text)
		switch {
		case turn.Role != host.RoleUser && turn.Role != host.RoleAssistant:
			return ErrInvalid.Errorf(`history: turn %d has the role %.40q; use "user" or "assistant", and put a system prompt in instructions`, i+1, turn.Role)
		case strings.TrimSpace(turn.Text) == "":
			return ErrInvalid.Errorf("history: turn %d has no text; leave it out", i+1)
		case !isText(turn.Text):
			return ErrInvalid.Errorf("history: turn %d is not UTF-8 text; save or send it as UTF-8", i+1)
		}
	}
	switch {
	case size > MaxGoalBytes:
		return ErrTooLarge.Errorf("the goal, its instructions and its history have %d bytes, which is over the limit of %d; send fewer turns", size, MaxGoalBytes)
	case !isText(g.Instructions):
		return ErrInvalid.Errorf("the instructions are not UTF-8 text; save or send them as UTF-8")
	}
	return nil
}

func isText(text string) bool { return utf8.ValidString(text) && !strings.ContainsRune(text, 0) }
