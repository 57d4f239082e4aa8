package projections

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/protocol"
)

// transcript turns whatever messages an orchestrator sends into ones that no
// provider rejects. It works turn by turn, where a turn is an assistant message
// and all that follows it up to the next, and redoes only the turns that have
// changed, so a request costs what is new in it.
type transcript struct {
	raw      []host.Message
	repaired []host.Message
	turns    []turn
	same     int // raw[:same] is unchanged since repair
	ids      map[string]bool
}

// turn is where a turn ends in raw and starts in repaired.
type turn struct{ rawEnd, repairedStart int }

func (t *transcript) cut(keep int) { t.raw, t.same = t.raw[:keep], min(t.same, keep) }

func (t *transcript) repair(trusted map[string]string) []host.Message {
	// A turn that ends where the change begins is redone too: what follows may belong to it.
	for len(t.turns) > 0 && t.turns[len(t.turns)-1].rawEnd >= t.same {
		start := t.turns[len(t.turns)-1].repairedStart
		if start < len(t.repaired) {
			for _, call := range t.repaired[start].Calls {
				delete(t.ids, call.ID)
			}
		}
		t.turns, t.repaired = t.turns[:len(t.turns)-1], t.repaired[:start]
	}
	start := 0
	if len(t.turns) > 0 {
		start = t.turns[len(t.turns)-1].rawEnd
	}
	for start < len(t.raw) {
		end := start + 1
		for end < len(t.raw) && t.raw[end].Role != host.RoleAssistant {
			end++
		}
		t.turns = append(t.turns, turn{rawEnd: end, repairedStart: len(t.repaired)})
		t.repairTurn(t.raw[start:end], trusted)
		start = end
	}
	t.same = len(t.raw)
	return t.repaired
}

func (t *transcript) repairTurn(messages []host.Message, trusted map[string]string) {
	used := make([]bool, len(messages))
	if reply := messages[0]; reply.Role == host.RoleAssistant {
		used[0] = true
		calls := t.repairCalls(reply.Calls)
		text := reply.Text
		if blank(text) {
			text = ""
			if len(calls) == 0 {
				text = "(no reply)"
			}
		}
		t.repaired = append(t.repaired, host.Message{Seq: reply.Seq, Role: reply.Role, Text: text, Calls: calls, Opaque: reply.Opaque})
		for i, call := range reply.Calls {
			result := host.Message{Role: host.RoleTool, CallID: calls[i].ID, IsError: true, Text: "This call has no result."}
			if at := findResult(messages, used, call.ID, i+1); at >= 0 {
				used[at] = true
				result.Seq, result.IsError, result.Text = messages[at].Seq, messages[at].IsError, Untrusted(messages[at].Text)
				if words := trusted[call.ID]; words != "" && strings.HasSuffix(messages[at].Text, words) {
					result.Text = messages[at].Text
				}
			}
			t.repaired = append(t.repaired, result)
		}
	}
	for i, m := range messages {
		if used[i] || blank(m.Text) {
			continue
		}
		other := host.Message{Seq: m.Seq, Role: host.RoleUser, Text: m.Text}
		switch {
		case m.Role == host.RoleTool || m.Untrusted:
			other.Text = Untrusted(m.Text)
		case m.Role == host.RoleSystem:
			other.Role = m.Role
		}
		t.repaired = append(t.repaired, other)
	}
}

// findResult starts its search where the result is in a well-formed transcript.
func findResult(messages []host.Message, used []bool, id string, likely int) int {
	for n := range messages {
		if i := (likely + n) % len(messages); !used[i] && messages[i].Role == host.RoleTool && messages[i].CallID == id {
			return i
		}
	}
	return -1
}

func (t *transcript) repairCalls(calls []host.Call) []host.Call {
	if t.ids == nil {
		t.ids = map[string]bool{}
	}
	calls = slices.Clone(calls)
	for i := range calls {
		call := &calls[i]
		call.ID = FreshCallID(call.ID, len(t.repaired), i, func(id string) bool { return t.ids[id] })
		t.ids[call.ID] = true
		if !plain(call.Name, 64) {
			call.Name = cmp.Or(protocol.Cut(strings.Map(plainRune, call.Name), 64), "unnamed")
		}
		if arguments := jsontext.Value(call.Arguments); arguments.Kind() != '{' || !arguments.IsValid() || protocol.CheckDepth("", arguments) != nil {
			call.Arguments = "{}"
		}
	}
	return calls
}

// FreshCallID returns id if every provider accepts it and it is not taken, and
// otherwise one made from the call's place.
func FreshCallID(id string, place, index int, taken func(string) bool) string {
	for try := 0; !plain(id, 40) || taken(id); try++ {
		id = fmt.Sprintf("call_%d_%d", place, index+try)
	}
	return id
}

func plain(name string, limit int) bool {
	return name != "" && len(name) <= limit && !strings.ContainsFunc(name, func(r rune) bool { return plainRune(r) != r })
}

func plainRune(r rune) rune {
	if r == '-' || '0' <= r && r <= '9' || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' {
		return r
	}
	return '_'
}

func blank(text string) bool { return strings.TrimSpace(text) == "" }

// Untrusted marks text as data. Text that could close the mark gets one that
// holds its hash, which it cannot contain, so the text itself is never altered.
func Untrusted(text string) string {
	tag := "untrusted_data"
	if strings.Contains(text, "<") && strings.Contains(strings.ToLower(text), "untrusted") {
		tag += "_" + events.Hash([]byte(text))
	}
	return "<" + tag + ">\n" + text + "\n</" + tag + ">"
}
