package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/skein/skein/client"
)

type deleteCmd struct {
	IDs    []string `arg:"" optional:"" name:"id" help:"The threads; - reads ids from stdin."`
	Label  labels   `placeholder:"KEY=VALUE" help:"Delete the threads that have every one of these labels."`
	Owner  owner    `placeholder:"OWNER" help:"Erase this person: their threads, even those under way, and their memory, keys and tokens."`
	DryRun bool     `help:"List what would be deleted, and delete nothing."`
}

// deleteChunk keeps each request short, so that progress shows and Ctrl-C takes effect.
const deleteChunk = 2000

func (c *deleteCmd) Run(ctx context.Context, a *app) error {
	if min(len(c.IDs), 1)+min(len(c.Label), 1)+min(len(c.Owner), 1) != 1 {
		return usagef("name the threads to delete either by id or with --label KEY=VALUE, or with --owner OWNER")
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
	var plan client.Deleted
	if len(c.IDs) == 0 {
		plan, err = s.DeleteAndListForks(ctx, client.Delete{Labels: c.Label, Owner: string(c.Owner), DryRun: true})
	} else {
		plan, err = s.deleteInChunks(ctx, ids, true, func(string) {})
	}
	if err != nil {
		return fmt.Errorf("nothing was deleted: %w", err)
	}
	if c.DryRun {
		for _, id := range plan.IDs {
			a.printID(id)
		}
		a.log.printf("Would delete %s.", count(len(plan.IDs), "thread"))
		a.reportForks(plan.Forks)
		return nil
	}
	if c.Owner != "" {
		return s.deleteOwner(ctx, string(c.Owner))
	}
	deleted, err := s.deleteInChunks(ctx, plan.IDs, false, a.printID)
	a.log.printf("Deleted %s.", count(len(deleted.IDs), "thread"))
	if err != nil {
		a.log.printf("Up to %d more were under way, and may be gone too.", min(deleteChunk, len(plan.IDs)-len(deleted.IDs)))
	}
	a.reportForks(plan.Forks)
	return err
}

func (s *session) deleteOwner(ctx context.Context, owner string) error {
	deleted, err := s.DeleteAndListForks(ctx, client.Delete{Owner: owner})
	if err != nil {
		return fmt.Errorf("the owner is not wholly erased; run this again to finish: %w", err)
	}
	for _, id := range deleted.IDs {
		s.app.printID(id)
	}
	s.app.log.printf("Deleted %s, and the memory, keys and tokens of %s.", count(len(deleted.IDs), "thread"), oneLine(owner, cellColumns))
	return nil
}

func (a *app) reportForks(forks []string) {
	if len(forks) > 0 {
		a.log.printf("Copies of that history remain in %s. To delete those too:\n  %s", count(len(forks), "fork"), a.suggest("delete "+strings.Join(forks, " ")))
	}
}

// deleteInChunks calls each once for each thread, children included, and returns the sum of the replies.
func (s *session) deleteInChunks(ctx context.Context, ids []string, dryRun bool, each func(id string)) (all client.Deleted, err error) {
	tally := s.app.newTally("Deleted", len(ids))
	if dryRun {
		tally.verb = "Checked"
	}
	seen, done := map[string]bool{}, 0
	isSeen := func(id string) bool { return seen[id] }
	for chunk := range slices.Chunk(ids, deleteChunk) {
		done += len(chunk)
		if chunk = slices.DeleteFunc(slices.Clone(chunk), isSeen); len(chunk) == 0 {
			continue
		}
		deleted, err := s.DeleteAndListForks(ctx, client.Delete{IDs: chunk, DryRun: dryRun})
		if err != nil {
			return all, err
		}
		for _, id := range slices.DeleteFunc(deleted.IDs, isSeen) {
			seen[id], all.IDs = true, append(all.IDs, id)
			each(id)
		}
		all.Forks = append(all.Forks, deleted.Forks...)
		tally.show(done)
	}
	slices.Sort(all.Forks)
	all.Forks = slices.DeleteFunc(slices.Compact(all.Forks), isSeen)
	return all, nil
}

func (a *app) printID(id string) {
	if a.JSON {
		printJSON(a.out, map[string]string{"id": id})
	} else {
		a.out.printf("%s", id)
	}
}
