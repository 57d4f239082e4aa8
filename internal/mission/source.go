package mission

import (
	"context"
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"maps"
	"slices"
	"strings"

	"github.com/skein/skein/internal/actions"
	"github.com/skein/skein/internal/memory"
	"github.com/skein/skein/internal/notes"
	"github.com/skein/skein/protocol"
)

// mostMatches bounds the lines that a search of the source returns.
const mostMatches = 50

// files returns a version's source and notes. The caller may change the map.
func (m Missions) files(ctx context.Context, version int) (map[string]string, error) {
	state := m.Versions.State()
	if !state.Has(version) {
		return nil, fmt.Errorf("there is no version %d", version)
	}
	blob, err := m.Versions.Source(ctx, state.All[version].Source)
	if err != nil {
		return nil, err
	}
	return blob.Source()
}

// index has a line for each file, with its functions, so that a mission can choose what to read.
func index(files map[string]string) string {
	var text strings.Builder
	for _, name := range slices.Sorted(maps.Keys(files)) {
		text.WriteString(name)
		if parsed, err := parser.ParseFile(token.NewFileSet(), name, files[name], parser.SkipObjectResolution); err == nil && !notes.Is(name) {
			text.WriteString(":")
			for _, declaration := range parsed.Decls {
				if function, ok := declaration.(*ast.FuncDecl); ok {
					text.WriteString(" " + function.Name.Name)
				}
			}
		}
		text.WriteString("\n")
	}
	return text.String()
}

type sourceQuery struct {
	Files []string `json:"files"`
	Find  string   `json:"find"`
}

func (m Missions) readSource(ctx context.Context, call actions.Invocation, q sourceQuery) (string, error) {
	files, err := m.files(ctx, base(call.Labels))
	switch {
	case err != nil:
		return "", err
	case len(q.Files) == 0 && q.Find == "":
		return "", errors.New("name some files, or give a text to find; the files are:\n" + index(files))
	case q.Find == "":
		return showFiles(files, q.Files), nil
	}
	var matches []string
	for _, name := range slices.Sorted(maps.Keys(files)) {
		for i, line := range strings.Split(files[name], "\n") {
			if strings.Contains(line, q.Find) {
				matches = append(matches, fmt.Sprintf("%s:%d: %s\n", name, i+1, line))
			}
		}
	}
	return fmt.Sprintf("%d lines contain that text.\n%s%s", len(matches), strings.Join(matches[:min(len(matches), mostMatches)], ""), showFiles(files, q.Files)), nil
}

func showFiles(files map[string]string, names []string) string {
	var text strings.Builder
	for _, name := range names {
		if content, found := files[name]; found {
			fmt.Fprintf(&text, "\n=== %s ===\n%s\n=== end of %[1]s ===\n", name, content)
		} else {
			fmt.Fprintf(&text, "\nThere is no file %.300q.\n", name)
		}
	}
	return text.String()
}

type memoryQuery struct {
	Query string `json:"query"`
}

// search gives the whole orchestrator for its title, which is how missions stored in format 1 are told to read it.
func (m Missions) search(ctx context.Context, call actions.Invocation, q memoryQuery) (string, error) {
	if !strings.HasPrefix(strings.TrimSpace(q.Query), sourceTitle) {
		found, err := m.Memory.SearchForMission(ctx, protocol.MemoryQuery{Query: q.Query})
		return string(protocol.Marshal(memory.Docs(found))), err
	}
	files, err := m.files(ctx, base(call.Labels))
	return showFiles(files, slices.Sorted(maps.Keys(files))), err
}
