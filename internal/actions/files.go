package actions

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/actions/workspace"
	"github.com/skein/skein/protocol"
)

const (
	mostMatches  = 200
	longestMatch = 300
	pathProperty = `"path":{"type":"string","description":"Relative to the workspace."}`
)

func (c *Catalog) fileActions() []Definition {
	return []Definition{{
		Action: host.Action{
			Name:        "read_file",
			Description: "Read a text file in the workspace. A long file comes a page at a time.",
			Parameters: `{"type":"object","properties":{` + pathProperty +
				`,"offset":{"type":"integer","minimum":0,"description":"The first line, counted from 1."}` +
				`,"limit":{"type":"integer","minimum":1,"description":"The most lines to read."}},"required":["path"],"additionalProperties":false}`,
			Effect: host.EffectRead,
		},
		Run: inWorkspace(c, readFile),
	}, {
		Action: host.Action{
			Name:        "list_dir",
			Description: `List a folder, by default the workspace. Folders end in "/".`,
			Parameters:  `{"type":"object","properties":{` + pathProperty + `},"additionalProperties":false}`,
			Effect:      host.EffectRead,
		},
		Run: inWorkspace(c, listDir),
	}, {
		Action: host.Action{
			Name:        "search_files",
			Description: "Find lines in the text files under a path, by default the workspace. With no pattern, find files.",
			Parameters: `{"type":"object","properties":{"pattern":{"type":"string","description":"A regular expression (RE2)."},` + pathProperty +
				`,"glob":{"type":"string","description":"Only these files, such as *.go or docs/**/*.md."}` +
				`,"ignore_case":{"type":"boolean"}},"additionalProperties":false}`,
			Effect: host.EffectRead,
		},
		Run: inWorkspace(c, c.searchFiles),
	}, changeAction(c, c.planWrite, host.Action{
		Name:        "write_file",
		Description: "Create a text file in the workspace, with its folders, or replace all of one.",
		Parameters:  `{"type":"object","properties":{` + pathProperty + `,"content":{"type":"string"}},"required":["path","content"],"additionalProperties":false}`,
	}), changeAction(c, planEdit, host.Action{
		Name:        "edit_file",
		Description: "Replace a piece of text in a file in the workspace.",
		Parameters: `{"type":"object","properties":{` + pathProperty +
			`,"old_text":{"type":"string","minLength":1,"description":"The exact text. It must occur once, unless replace_all is set."}` +
			`,"new_text":{"type":"string"},"replace_all":{"type":"boolean"}},"required":["path","old_text","new_text"],"additionalProperties":false}`,
	})}
}

// inWorkspace adapts a function that works in the calling thread's workspace.
func inWorkspace[A, R any](c *Catalog, f func(context.Context, *workspace.Workspace, A) (R, error)) func(context.Context, Invocation) (R, error) {
	return withArguments(func(ctx context.Context, call Invocation, args A) (R, error) {
		w, err := workspace.Open(c.absolute(call.Workspace), c.hidden)
		if err != nil {
			var none R
			return none, err
		}
		return f(ctx, w, args)
	})
}

type readArguments struct {
	Path   string `json:"path"`
	Offset int    `json:"offset"`
	Limit  int    `json:"limit"`
}

func readFile(ctx context.Context, w *workspace.Workspace, args readArguments) (Output, error) {
	page, err := w.Read(ctx, args.Path, max(args.Offset, 1), cmp.Or(args.Limit, math.MaxInt), pageBytes)
	if page.Next > 0 {
		page.Text += fmt.Sprintf(`[The file goes on. To read on, call read_file with "offset": %d.]`, page.Next)
	}
	return Output{Text: cmp.Or(page.Text, "[The file is empty.]")}, err
}

type listArguments struct {
	Path string `json:"path"`
}

func listDir(_ context.Context, w *workspace.Workspace, args listArguments) (Output, error) {
	names, err := w.List(cmp.Or(args.Path, "."))
	return Output{Text: cmp.Or(strings.Join(names, "\n"), "[The folder is empty.]")}, err
}

type searchArguments struct {
	Pattern    string `json:"pattern"`
	Path       string `json:"path"`
	Glob       string `json:"glob"`
	IgnoreCase bool   `json:"ignore_case"`
}

func (c *Catalog) searchFiles(ctx context.Context, w *workspace.Workspace, args searchArguments) (_ Output, err error) {
	query := workspace.Query{Path: cmp.Or(args.Path, "."), Glob: args.Glob}
	if args.Pattern != "" {
		if args.IgnoreCase {
			args.Pattern = "(?i)" + args.Pattern
		}
		if query.Pattern, err = regexp.Compile(args.Pattern); err != nil {
			return Output{}, Errorf(host.ActionInvalid, `pattern: %v; put "\" before a character that should stand for itself`, err)
		}
	}
	var lines []string
	skipped, err := w.Search(ctx, query, func(match workspace.Match) bool {
		switch {
		case len(lines) == mostMatches:
			lines = append(lines, fmt.Sprintf("[Stopped at %d matches. Narrow the pattern, the path or the glob.]", mostMatches))
		case query.Pattern == nil:
			lines = append(lines, match.Path)
		default:
			lines = append(lines, fmt.Sprintf("%s:%d: %s", match.Path, match.Number, excerpt(c.clean(match.Line), query.Pattern)))
		}
		return len(lines) <= mostMatches
	})
	text := cmp.Or(strings.Join(lines, "\n"), "[No matches.]")
	if skipped > 0 {
		text += fmt.Sprintf("\n[Files and folders that could not be read: %d.]", skipped)
	}
	return Output{Text: text}, err
}

// excerpt returns the part of a long line around its first match.
func excerpt(line string, pattern *regexp.Regexp) string {
	if len(line) <= longestMatch {
		return line
	}
	if at := pattern.FindStringIndex(line); at != nil && at[0] > longestMatch/2 {
		start := at[0] - longestMatch/3
		for !utf8.RuneStart(line[start]) {
			start--
		}
		line = "…" + line[start:]
	}
	if len(line) > longestMatch {
		line = protocol.Cut(line, longestMatch) + "…"
	}
	return line
}
