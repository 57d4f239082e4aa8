package cli

import (
	"context"
	"fmt"
	"slices"

	"github.com/skein/skein/client"
)

type deleteCmd struct {
	IDs    []string `arg:"" optional:"" name:"id" help:"The threads; - reads ids from stdin."`
	Label  labels   `placeholder:"KEY=VALUE" help:"Delete the threads that have every one of these labels."`
	DryRun bool     `help:"List what would be deleted, and delete nothing."`
}

// deleteChunk keeps each request short, so that progress shows and Ctrl-C is heard.
const deleteChunk = 500

func (c *deleteCmd) Run(ctx context.Context, a *app) error {
	if (len(c.IDs) == 0) == (len(c.Label) == 0) {
		return usagef("name the threads to delete either by id or with --label KEY=VALUE")
	}
	ids, err := a.ids(ctx, c.IDs)
	if err != nil {
		return err
	}
	s, err := a.connectToData(ctx)
	if err != nil {
		return err
	}
	// The whole job is tried first, so that an unknown id in the last chunk changes nothing.
	var doomed []string
	if len(c.Label) > 0 {
		doomed, err = s.Delete(ctx, client.Delete{Labels: c.Label, DryRun: true})
	} else {
		err = s.deleteInChunks(ctx, ids, true, func(id string) { doomed = append(doomed, id) })
	}
	if err != nil {
		return fmt.Errorf("nothing was deleted: %w", err)
	}
	if c.DryRun {
		for _, id := range doomed {
			a.printID(id)
		}
		a.log.printf("Would delete %s.", count(len(doomed), "thread"))
		return nil
	}
	deleted := 0
	err = s.deleteInChunks(ctx, doomed, false, func(id string) {
		deleted++
		a.printID(id)
	})
	a.log.printf("Deleted %s.", count(deleted, "thread"))
	if err != nil {
		a.log.printf("Up to %d more were under way, and may be gone too.", min(deleteChunk, len(doomed)-deleted))
	}
	return err
}

// deleteInChunks calls gone once for each thread, children included.
func (s *session) deleteInChunks(ctx context.Context, ids []string, dryRun bool, gone func(id string)) error {
	tally := s.app.newTally("Deleted", len(ids))
	if dryRun {
		tally.verb = "Checked"
	}
	seen, done := map[string]bool{}, 0
	for chunk := range slices.Chunk(ids, deleteChunk) {
		done += len(chunk)
		chunk = slices.DeleteFunc(slices.Clone(chunk), func(id string) bool { return seen[id] })
		if len(chunk) == 0 {
			continue
		}
		deleted, err := s.Delete(ctx, client.Delete{IDs: chunk, DryRun: dryRun})
		if err != nil {
			return err
		}
		for _, id := range deleted {
			if !seen[id] {
				seen[id] = true
				gone(id)
			}
		}
		tally.show(done)
	}
	return nil
}

func (a *app) printID(id string) {
	if a.JSON {
		printJSON(a.out, map[string]string{"id": id})
	} else {
		a.out.printf("%s", id)
	}
}
