// Package notes reads the text that a version carries beside its Go source: notes/AGENT.md is added to that agent's
// instructions, and notes/tools/ACTION.md to that action's description. It does no I/O.
package notes

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/kernel/policy"
)

const (
	// Dir is the folder of a version's notes.
	Dir = "notes"
	// ToolsDir is the folder of its notes on tools.
	ToolsDir = Dir + "/tools"

	// MaxBytes bounds one note, and maxTotalBytes all of a version's, with their names.
	MaxBytes      = 64 << 10
	maxTotalBytes = 512 << 10

	cachedOffers = 64
)

// Is reports whether a version's file is in the folder of notes.
func Is(file string) bool { return strings.HasPrefix(file, Dir+"/") }

// Code returns a version's files without its notes.
func Code(files map[string]string) map[string]string {
	code := maps.Clone(files)
	maps.DeleteFunc(code, func(file, _ string) bool { return Is(file) })
	return code
}

// Over returns files as they are if they include Go source. If they are only notes, it adds the Go source of base.
func Over(base, files map[string]string) map[string]string {
	if len(files) == 0 || len(Code(files)) > 0 {
		return files
	}
	whole := Code(base)
	maps.Copy(whole, files)
	return whole
}

// Changed returns the names of the files that differ between two versions, in order.
func Changed(before, after map[string]string) []string {
	names := slices.AppendSeq(slices.Collect(maps.Keys(before)), maps.Keys(after))
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool { return before[name] == after[name] })
}

// subject returns the agent or action that a file of notes is about, or "" if its name is of neither form.
func subject(file string) (name string, tool bool) {
	if name, tool = strings.CutPrefix(file, ToolsDir+"/"); !tool {
		name = strings.TrimPrefix(file, Dir+"/")
	}
	name, markdown := strings.CutSuffix(name, ".md")
	if !markdown || len(name) > 250 || strings.ContainsAny(name, `/\`) || strings.ContainsFunc(name, unicode.IsControl) {
		return "", tool
	}
	return name, tool
}

// Check says why a version's notes are not accepted.
func Check(files map[string]string) error {
	total := 0
	for _, file := range slices.Sorted(maps.Keys(files)) {
		if !Is(file) {
			continue
		}
		text := files[file]
		total += len(file) + len(text)
		switch name, _ := subject(file); {
		case name == "":
			return fmt.Errorf("%.80q is not the name of a note; rename it to notes/AGENT.md or notes/tools/ACTION.md, or move it out of notes", file)
		case len(text) > MaxBytes:
			return fmt.Errorf("%s is %d bytes and the limit for a note is %d; shorten it", file, len(text), MaxBytes)
		case strings.ContainsRune(text, 0):
			return fmt.Errorf("%s holds a NUL byte, so it is not text; save it as UTF-8", file)
		case total > maxTotalBytes:
			return fmt.Errorf("the notes are over the limit of %d bytes in all; shorten them", maxTotalBytes)
		}
	}
	return nil
}

// Notes are one version's. They do not change, and are safe for concurrent use.
type Notes struct {
	// Agents and Tools hold the text for each name.
	Agents, Tools map[string]string

	offers *lru.Cache[string, policy.Offer]
}

// Parse returns the notes among a version's files, which have passed Check.
func Parse(files map[string]string) Notes {
	n := Notes{Agents: map[string]string{}, Tools: map[string]string{}}
	n.offers, _ = lru.New[string, policy.Offer](cachedOffers) // fails only for a size below 1
	for file, text := range files {
		if !Is(file) {
			continue
		}
		text = strings.TrimSpace(strings.ReplaceAll(text, "\r\n", "\n"))
		switch name, tool := subject(file); {
		case text == "":
		case tool:
			n.Tools[name] = text
		default:
			n.Agents[name] = text
		}
	}
	return n
}

// Of returns the notes in a blob of source.
func Of(source events.Blob) (Notes, error) {
	files, err := source.Source()
	return Parse(files), err
}

// Empty reports whether there is no note.
func (n Notes) Empty() bool { return len(n.Agents)+len(n.Tools) == 0 }

// Describe returns a view whose actions have the notes in their descriptions. The list that results is logged like any other.
func (n Notes) Describe(view policy.View) policy.View {
	if len(n.Tools) == 0 {
		return view
	}
	return describedView{view, n}
}

type describedView struct {
	policy.View
	notes Notes
}

func (v describedView) Offer() policy.Offer {
	plain := v.View.Offer()
	offer, cached := v.notes.offers.Get(plain.Blob.Hash)
	if !cached {
		actions := plain.Surface.List()
		for i, action := range actions {
			actions[i].Description = events.WithNote(action.Description, v.notes.Tools[action.Name])
		}
		offer.Blob = events.SurfaceBlob(actions)
		offer.Surface = host.NewSurface(offer.Blob.Hash, actions)
		v.notes.offers.Add(plain.Blob.Hash, offer)
	}
	plain.Surface, plain.Blob = offer.Surface, offer.Blob
	return plain
}
