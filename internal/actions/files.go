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
	maxMatches     = 200
	maxMatchLength = 300
	pathProperty   = `"path":{"type":"string","description":"Relative to the workspace."}`
)

func (c *Catalog) fileActions() []Definition {
	return []Definition{{
		Action: host.Action{
			Name:        "read_file",
			Description: "Read a text file, an image or a PDF in the workspace. A long text comes a page at a time.",
			Parameters: `{"type":"object","properties":{` + pathProperty +
				`,"offset":{"type":"integer","minimum":0,"description":"The first line, counted from 1."}` +
				`,"limit":{"type":"integer","minimum":1,"description":"The most lines to read."}},"required":["path"],"additionalProperties":false}`,
			Effect: host.EffectRead,
		},
		Run:     inWorkspace(c, readFile),
		Preview: inWorkspace(c, previewRead),
		scope:   c.fileScope,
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
			Description: "Find lines in the text files under a path, by default the workspace. With no pattern, find files. It passes over what .gitignore names, unless that is the path.",
			Parameters: `{"type":"object","properties":{"pattern":{"type":"string","description":"A regular expression (RE2)."},` + pathProperty +
				`,"glob":{"type":"string","description":"Only these files, such as *.go or docs/**/*.md."}` +
				`,"ignore_case":{"type":"boolean"}},"additionalProperties":false}`,
			Effect: host.EffectRead,
		},
		Run:     inWorkspace(c, c.searchFiles),
		Preview: inWorkspace(c, previewRead),
		scope:   c.fileScope,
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
func inWorkspace[A, R any](c *Catalog, f func(context.Context, Invocation, *workspace.Workspace, A) (R, error)) func(context.Context, Invocation) (R, error) {
	return withArguments(func(ctx context.Context, call Invocation, args A) (R, error) {
		w, err := workspace.Open(c.absolute(call.Workspace), c.hidden, c.sensitive)
		if err != nil {
			var none R
			return none, err
		}
		return f(ctx, call, w, args)
	})
}

// pathIn returns the argument that all file actions share.
func pathIn(arguments members) string { return as[string](arguments["path"]) }

func previewRead(_ context.Context, _ Invocation, w *workspace.Workspace, args members) (string, error) {
	path := pathIn(args)
	if !w.IsSensitive(path) {
		return "", nil
	}
	return path + " may hold secrets. What is read from it goes to the model and stays in the thread's log.", w.Check(path)
}

type readArguments struct {
	Path   string `json:"path"`
	Offset int    `json:"offset"`
	Limit  int    `json:"limit"`
}

func readFile(ctx context.Context, call Invocation, w *workspace.Workspace, args readArguments) (Output, error) {
	if data, err := w.ReadAttachment(args.Path); data != nil || err != nil {
		return Output{Attachments: []protocol.Attachment{{Name: args.Path, Data: data}}}, err
	}
	lines := cmp.Or(args.Limit, math.MaxInt)
	page, err := w.Read(ctx, args.Path, max(args.Offset, 1), lines, cmp.Or(call.WholeBytes, pageBytes))
	switch {
	case page.Next == 0:
	case call.WholeBytes == 0:
		page.Text += fmt.Sprintf(`[The file goes on. To read on, call %s with "offset": %d.]`, call.Action, page.Next)
	case page.Next-max(args.Offset, 1) < lines:
		err = fmt.Errorf(`%s: this call may return %d bytes to code, which end before line %d; read it in parts, with "offset" and "limit"`, args.Path, call.WholeBytes, page.Next)
	}
	return Output{Text: call.orNotice(page.Text, "[The file is empty.]")}, err
}

type listArguments struct {
	Path string `json:"path"`
}

func listDir(_ context.Context, call Invocation, w *workspace.Workspace, args listArguments) (Output, error) {
	names, err := w.List(cmp.Or(args.Path, "."))
	return Output{Text: call.orNotice(strings.Join(names, "\n"), "[The folder is empty.]")}, err
}

type searchArguments struct {
	Pattern    string `json:"pattern"`
	Path       string `json:"path"`
	Glob       string `json:"glob"`
	IgnoreCase bool   `json:"ignore_case"`
}

func (c *Catalog) searchFiles(ctx context.Context, call Invocation, w *workspace.Workspace, args searchArguments) (_ Output, err error) {
	query := workspace.Query{Path: cmp.Or(args.Path, "."), Glob: args.Glob, Redact: c.redactor.current().clean}
	if args.Pattern != "" {
		if args.IgnoreCase {
			args.Pattern = "(?i)" + args.Pattern
		}
		if query.Pattern, err = regexp.Compile(args.Pattern); err != nil {
			return Output{}, Errorf(host.ActionInvalid, `pattern: %v; put "\" before a character that should stand for itself`, err)
		}
	}
	var lines []string
	size, stopped := 0, false
	skipped, err := w.Search(ctx, query, func(match workspace.Match) bool {
		if stopped = call.WholeBytes == 0 && len(lines) == maxMatches || call.WholeBytes > 0 && size > call.WholeBytes; stopped {
			return false
		}
		line := match.Path
		if query.Pattern != nil {
			if call.WholeBytes == 0 {
				match.Line = excerpt(match.Line, query.Pattern)
			}
			line = fmt.Sprintf("%s:%d: %s", match.Path, match.Number, match.Line)
		}
		lines, size = append(lines, line), size+len(line)
		return true
	})
	text := call.orNotice(strings.Join(lines, "\n"), "[No matches.]")
	if call.WholeBytes > 0 { // Run refuses a text that is too long
		if err == nil && skipped.Unreadable > 0 {
			err = fmt.Errorf("%d files and folders could not be read, so matches may be missing; narrow the path or the glob", skipped.Unreadable)
		}
		return Output{Text: text}, err
	}
	if stopped {
		text += fmt.Sprintf("\n[Stopped at %d matches. Narrow the pattern, the path or the glob.]", maxMatches)
	}
	note := func(count int, which string) {
		if count > 0 {
			text += fmt.Sprintf("\n[%s: %d.]", which, count)
		}
	}
	note(skipped.Unreadable, "Files and folders that could not be read")
	note(skipped.Sensitive, "Files left out because they may hold secrets")
	if len(lines) == 0 {
		note(skipped.Ignored, "Files and folders left out by .gitignore")
	}
	return Output{Text: text}, err
}

// excerpt returns the part of a long line around its first match.
func excerpt(line string, pattern *regexp.Regexp) string {
	if len(line) <= maxMatchLength {
		return line
	}
	if at := pattern.FindStringIndex(line); at != nil && at[0] > maxMatchLength/2 {
		start := at[0] - maxMatchLength/3
		for !utf8.RuneStart(line[start]) {
			start--
		}
		line = "…" + line[start:]
	}
	if len(line) > maxMatchLength {
		line = protocol.Cut(line, maxMatchLength) + "…"
	}
	return line
}
