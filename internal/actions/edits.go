package actions

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"strings"
	"sync"

	"github.com/aymanbagabas/go-udiff"

	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/actions/redact"
	"github.com/skein/skein/internal/actions/workspace"
	"github.com/skein/skein/internal/kernel/policy"
)

// changeAction makes the preview and the write from one plan, so that they cannot disagree.
func changeAction[A any](c *Catalog, plan func(*workspace.Workspace, A) (workspace.Change, error), action host.Action) Definition {
	planned := inWorkspace(c, func(_ context.Context, call Invocation, w *workspace.Workspace, args A) (plannedChange, error) {
		change, err := plan(w, args)
		// A model is warned afterwards. Code reads no warning, so it is refused.
		if err == nil && call.WholeBytes > 0 && addsMark(change) {
			err = fmt.Errorf("%s: the text has %s, which may stand for a secret that would be lost; to write it anyway, make the call outside a code step", change.Path, redact.Mark)
		}
		return plannedChange{change, w}, err
	})
	return Definition{
		Action:     action,
		Permission: events.Ask,
		scope:      c.fileScope,
		previewChange: func(ctx context.Context, call Invocation) (policy.Preview, error) {
			change, err := planned(ctx, call)
			if err != nil && change.Sensitive {
				// Why an edit fails tells what the file holds, such as whether a guess at a secret occurs in it.
				return policy.Preview{Text: "The call will fail, and the model will be told why: " + err.Error()}, nil
			}
			if err != nil {
				return policy.Preview{}, err
			}
			return policy.Preview{Text: c.diff(change.Change) + change.linkNote(), Basis: change.basis(), Overwrites: !change.Creates()}, nil
		},
		Run: func(ctx context.Context, call Invocation) (Output, error) {
			c.writing.Lock()
			defer c.writing.Unlock()
			change, err := planned(ctx, call)
			if err := cmp.Or(err, ctx.Err()); err != nil {
				return Output{}, Errorf(host.ActionFailed, "%v", err)
			}
			if call.Approved != nil && !c.isAsShown(change, *call.Approved) {
				return Output{}, Errorf(host.ActionFailed, "%s has changed since this call's diff was shown for approval, so nothing was written; "+
					"read it again, and make a new call", change.Path)
			}
			verb := "Changed"
			if change.Creates() {
				verb = "Created"
			}
			return Output{Text: verb + " " + change.Path + "." + change.linkNote()}, change.workspace.Apply(change.Change)
		},
	}
}

type plannedChange struct {
	workspace.Change
	workspace *workspace.Workspace
}

// basis identifies the file, and the content, that the change was planned on.
func (p plannedChange) basis() string {
	return events.Hash(fmt.Appendf(nil, "%q %t %s", p.Path, p.Creates(), p.Before))
}

func (p plannedChange) linkNote() string {
	if !p.HardLinked() {
		return ""
	}
	return "\n[" + p.Path + " has other names (hard links). They keep the old text, and are no longer linked to it.]"
}

// isAsShown reports whether a change is still the one that a person approved.
func (c *Catalog) isAsShown(change plannedChange, shown policy.Preview) bool {
	if shown.Basis != "" {
		return shown.Basis == change.basis()
	}
	return shown.Text == c.diff(change.Change) // format 1 stored only the diff
}

// diff redacts both sides first, since a hunk may show only the middle of a private key.
func (c *Catalog) diff(change workspace.Change) string {
	from := "a/" + change.Path
	if change.Creates() {
		from = "/dev/null"
	}
	shown := func(text string) string { return c.clean(strings.ReplaceAll(text, "\r\n", "\n")) }
	switch diff := udiff.Unified(from, "b/"+change.Path, shown(change.Before), shown(change.After)); {
	case diff != "" && change.Sensitive:
		return hideOldValues(diff, change.Given)
	case diff != "":
		return diff
	case change.Creates():
		return "Creates the empty file " + change.Path + "."
	case change.Before != change.After:
		return "Changes only secrets, line endings or bytes that are not text in " + change.Path + "."
	}
	return "Leaves " + change.Path + " as it is."
}

// settingName matches a section's heading, or a setting up to its value.
var settingName = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^\s*(\[+[\w.-]+\]+$|(export )?"?[A-Za-z_][\w.-]{0,40}"?\s*(=\s*|:\s+))`)
})

// hideOldValues redacts the diff of a sensitive file, which is logged before
// anyone has approved. It keeps names, and the lines that the call itself gave.
func hideOldValues(diff, given string) string {
	const headerLines = 2
	givenLines := map[string]bool{"": true}
	for line := range strings.Lines(given) {
		givenLines[strings.TrimRight(line, "\r\n")] = true
	}
	lines := strings.Split(diff, "\n")
	for i, line := range lines {
		if i < headerLines || line == "" || line[0] == '@' || line[0] == '\\' || givenLines[line[1:]] {
			continue
		}
		name := settingName().FindString(line[1:])
		switch value := line[1+len(name):]; {
		case value == "" && !strings.HasSuffix(name, "="):
		case strings.Trim(value, "=") == "": // the padding of Base64, after what only looks like a name
			lines[i] = line[:1] + redact.Mark
		default:
			lines[i] = line[:1] + name + redact.Mark
		}
	}
	return strings.Join(lines, "\n")
}

type writeArguments struct {
	Path    string `json:"path"`
	Content string `json:"content"`
}

func (c *Catalog) planWrite(w *workspace.Workspace, args writeArguments) (workspace.Change, error) {
	change, err := w.Write(args.Path, args.Content)
	// A model that writes back what it read would put the mark in place of the secret.
	if err == nil && addsMark(change) && c.redactor.Text(change.Before) != change.Before {
		err = fmt.Errorf("%s: it holds secrets that were shown as %s and would be lost; change the other parts with edit_file", args.Path, redact.Mark)
	}
	return change, err
}

func addsMark(change workspace.Change) bool {
	return strings.Count(change.After, redact.Mark) > strings.Count(change.Before, redact.Mark)
}

type editArguments struct {
	Path       string `json:"path"`
	OldText    string `json:"old_text"`
	NewText    string `json:"new_text"`
	ReplaceAll bool   `json:"replace_all"`
}

func planEdit(w *workspace.Workspace, args editArguments) (workspace.Change, error) {
	return w.Edit(args.Path, args.OldText, args.NewText, args.ReplaceAll)
}
