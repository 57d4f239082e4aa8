package console

import (
	"errors"
	"fmt"
	"strings"
	"unicode/utf16"

	"github.com/skein/skein/internal/mission"
	"github.com/skein/skein/internal/service"
	"github.com/skein/skein/internal/text/display"
	"github.com/skein/skein/protocol"
)

// A value that has more than this is given a box that scrolls.
const (
	shortLines = 8
	shortBytes = 600
)

// approval is one that a page offers to its visitor, as a card.
type approval struct {
	protocol.Approval
	// Needs is the role that the visitor lacks, or "".
	Needs protocol.Role
	// Back is the page to return to.
	Back string
	// Change is the preview.
	Change diff
	// Proposal is set if the call would deploy a mission's patch.
	Proposal *proposal
}

type proposal struct {
	mission.Failure
	// Outdated says that InService has replaced the patched version, so that approving would deploy nothing.
	Outdated  bool
	InService int
}

func (v *visit) offer(list []protocol.Approval) (offered []approval, err error) {
	for _, a := range list {
		card := approval{Approval: a, Back: v.listAddress("cursor", v.word("cursor")), Change: parseDiff(a.Preview)}
		if a.Admin && v.caller.Role != protocol.RoleAdmin {
			card.Needs = protocol.RoleAdmin
		} else if !service.Decide.Allows(v.caller.Role) {
			card.Needs = service.Decide.Roles[0]
		}
		if a.Admin {
			if card.Proposal, err = v.proposalOf(a.Thread); err != nil && !errors.Is(err, protocol.ErrNotFound) {
				return nil, err
			}
		}
		offered = append(offered, card)
	}
	return offered, nil
}

// proposalOf returns nil for a thread that is not a mission.
func (v *visit) proposalOf(id string) (*proposal, error) {
	thread, err := call(v.ctx, v.backend, service.Thread, protocol.ThreadRequest{ID: id})
	if err != nil || thread.Agent != mission.Agent {
		return nil, err
	}
	state, err := v.versionState()
	if err != nil {
		return nil, err
	}
	p := &proposal{Failure: mission.Subject(thread.Labels)}
	p.Outdated, p.InService = !mission.Patchable(state, p.Orchestrator, p.Version), state.Lineage(p.Orchestrator).InService()[0].Version
	return p, nil
}

// argument has a Size if its value is long.
type argument struct {
	display.Argument
	Size string
}

// Fields returns the call's arguments.
func (a approval) Fields() (fields []argument) {
	for _, member := range display.Arguments(a.Arguments) {
		field := argument{Argument: member}
		if lines := strings.Count(strings.TrimSuffix(member.Value, "\n"), "\n") + 1; lines > shortLines || len(member.Value) > shortBytes {
			field.Size = display.Dotted(display.Count(lines, "line"), display.Count(len(member.Value), "byte"))
		}
		fields = append(fields, field)
	}
	return fields
}

// Editable returns the arguments for the editor, with JSON's escapes for characters that cannot be seen.
// It is "" if they cannot be edited, or are too long for a text box.
func (a approval) Editable() string {
	if a.Admin || len(a.Arguments) > protocol.MaxShownBytes {
		return ""
	}
	var text strings.Builder
	for _, r := range display.Indented(string(a.Arguments)) {
		if !display.Commanding(r) {
			text.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&text, `\u%04x`, unit)
		}
	}
	return text.String()
}
