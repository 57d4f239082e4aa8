package actions

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/actions/redact"
	"github.com/skein/skein/internal/actions/workspace"
)

// changeAction makes the preview and the write from one plan, so that they cannot disagree.
func changeAction[A any](c *Catalog, plan func(*workspace.Workspace, A) (workspace.Change, error), action host.Action) Definition {
	return Definition{
		Action:     action,
		Permission: events.Ask,
		Preview: inWorkspace(c, func(_ context.Context, w *workspace.Workspace, args A) (string, error) {
			change, err := plan(w, args)
			if err != nil {
				return "", err
			}
			return c.diff(change), nil
		}),
		Run: inWorkspace(c, func(ctx context.Context, w *workspace.Workspace, args A) (Output, error) {
			c.writing.Lock()
			defer c.writing.Unlock()
			change, err := plan(w, args)
			if err := cmp.Or(err, ctx.Err()); err != nil {
				return Output{}, Errorf(host.ActionFailed, "%v", err)
			}
			verb := "Changed"
			if change.Creates() {
				verb = "Created"
			}
			return Output{Text: verb + " " + change.Path + "."}, w.Apply(change)
		}),
	}
}

// diff redacts both sides first, since a hunk may show only the middle of a private key.
func (c *Catalog) diff(change workspace.Change) string {
	from := "a/" + change.Path
	if change.Creates() {
		from = "/dev/null"
	}
	shown := func(text string) string { return c.clean(strings.ReplaceAll(text, "\r\n", "\n")) }
	switch diff := udiff.Unified(from, "b/"+change.Path, shown(change.Before), shown(change.After)); {
	case diff != "":
		return diff
	case change.Creates():
		return "Creates the empty file " + change.Path + "."
	case change.Before != change.After:
		return "Changes only secrets, line endings or bytes that are not text in " + change.Path + "."
	}
	return "Leaves " + change.Path + " as it is."
}

type writeArguments struct {
	Path    string `json:"path"`
	Content string `json:"content"`
}

func (c *Catalog) planWrite(w *workspace.Workspace, args writeArguments) (workspace.Change, error) {
	change, err := w.Write(args.Path, args.Content)
	// A model that writes back what it read would put the mark in place of the secret.
	if err == nil && strings.Count(change.After, redact.Mark) > strings.Count(change.Before, redact.Mark) && c.redactor.Text(change.Before) != change.Before {
		err = fmt.Errorf("%s: it holds secrets that were shown as %s and would be lost; change the other parts with edit_file", args.Path, redact.Mark)
	}
	return change, err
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
