package mission

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"github.com/skein/skein/events"
	"github.com/skein/skein/internal/notes"
	"github.com/skein/skein/projections"
)

// Edit replaces Old, which File must have exactly once, with New. If Old is empty, New is appended, and the file may be new.
type Edit struct {
	File string `json:"file"`
	Old  string `json:"old,omitzero"`
	New  string `json:"new"`
}

// Apply returns a copy of files with the edit made. A file that is left blank is removed.
func (e Edit) Apply(files map[string]string) (map[string]string, error) {
	text := files[e.File]
	switch n := strings.Count(text, e.Old); {
	case e.Old == "":
		text = endLine(endLine(text) + e.New)
	case n == 1:
		text = strings.Replace(text, e.Old, e.New, 1)
	default:
		return nil, fmt.Errorf("%.300s has %.300q %d times, and an edit needs it exactly once; read the file, and quote it exactly", e.File, e.Old, n)
	}
	files = maps.Clone(files)
	if files[e.File] = text; strings.TrimSpace(text) == "" {
		delete(files, e.File)
	}
	return files, nil
}

func endLine(text string) string {
	if text == "" {
		return ""
	}
	return strings.TrimSuffix(text, "\n") + "\n"
}

// patch is the arguments of try_patch and memory_write.
type patch struct {
	Candidate string `json:"candidate"`
	Edits     []Edit `json:"edits"`
	File      string `json:"file"`
	Content   string `json:"content"`
	Canary    int    `json:"canary"`
}

// candidate is a patch, applied.
type candidate struct {
	// id is the start of the hash of files.
	id    string
	files map[string]string
	// changed names the files that differ from the mission's base version, and diff shows how.
	changed []string
	diff    string
}

// apply makes a candidate from a mission's base version, or from one that it has tried.
func (p patch) apply(base map[string]string, tried []attempt) (c candidate, err error) {
	c.files = base
	if p.Candidate != "" {
		i := slices.IndexFunc(tried, func(a attempt) bool { return a.id == p.Candidate })
		if i < 0 {
			return c, fmt.Errorf("this mission has tried no candidate %.40q; give an id from the report of try_patch, or the edits", p.Candidate)
		}
		c.files = tried[i].files
	}
	edits := p.Edits
	if p.File != "" || p.Content != "" {
		edits = append([]Edit{{File: p.File, Old: c.files[p.File], New: p.Content}}, edits...)
	}
	for _, edit := range edits {
		if c.files, err = edit.Apply(c.files); err != nil {
			return c, err
		}
	}
	c.changed = notes.Changed(base, c.files)
	for _, name := range c.changed {
		c.diff += udiff.Unified("a/"+name, "b/"+name, base[name], c.files[name])
	}
	if len(c.changed) == 0 {
		return c, errors.New("the patch changes nothing")
	}
	c.id = events.SourceBlob(c.files).Hash[:8]
	return c, nil
}

// wasRolledBack reports whether a candidate has been in service and was taken back, or makes the same change,
// however it is spaced, as a mission's version that was.
func (m Missions) wasRolledBack(ctx context.Context, state *projections.Versions, c candidate) (bool, error) {
	if state.Rejected(events.SourceBlob(c.files).Hash) {
		return true, nil
	}
	for _, version := range state.All {
		if !version.RolledBack || version.SourceThreadID == "" {
			continue
		}
		rejected, err := m.files(ctx, version.Version)
		if err != nil {
			return false, err
		}
		parent, err := m.files(ctx, *version.ParentVersion)
		if err != nil {
			return false, err
		}
		if !slices.ContainsFunc(c.changed, func(name string) bool {
			return rejected[name] == parent[name] || !slices.Equal(strings.Fields(rejected[name]), strings.Fields(c.files[name]))
		}) {
			return true, nil
		}
	}
	return false, nil
}
