package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/dustin/go-humanize"

	"github.com/skein/skein/client"
)

type backupCmd struct {
	File string `arg:"" predictor:"file" help:"The file to write, which must not exist."`
}

// Run gives the file its name only once it is whole and on disk.
func (c *backupCmd) Run(ctx context.Context, a *app) error {
	if c.File == "-" {
		return usagef("a backup does not go to stdout, where one that is cut short would look whole; name a file")
	}
	if _, err := os.Lstat(c.File); err == nil {
		return usagef("%s exists, and a backup replaces nothing; choose another name", c.File)
	}
	dir := filepath.Dir(c.File)
	file, err := os.CreateTemp(dir, filepath.Base(c.File)+".*.partial") // with mode 0600
	if err != nil {
		return usagef("cannot write %s: %w", c.File, errors.Unwrap(err))
	}
	defer os.Remove(file.Name())
	defer file.Close()
	s, err := a.connectToData(ctx)
	if err != nil {
		return err
	}
	incomplete := new(client.IncompleteBackup)
	if err := s.Backup(ctx, file, a.percentage("Backed up")); err != nil && !errors.As(err, &incomplete) {
		return fmt.Errorf("no backup was made: %w", err)
	}
	info, err := file.Stat()
	if err := errors.Join(err, file.Sync()); err != nil {
		return err
	}
	if err := os.Rename(file.Name(), c.File); err != nil {
		return err
	}
	if err := syncFolder(dir); err != nil {
		return err
	}
	if a.JSON {
		printJSON(a.out, struct {
			File  string          `json:"file"`
			Bytes int64           `json:"bytes"`
			Lacks []client.Damage `json:"lacks,omitempty"`
		}{c.File, info.Size(), incomplete.Lacks})
	}
	a.log.printf("Wrote %s to %s.", humanize.Bytes(uint64(info.Size())), c.File)
	return a.reportLacks(incomplete.Lacks)
}

// reportLacks lists what a backup lacks, and fails the command if that is anything.
func (a *app) reportLacks(lacks []client.Damage) error {
	if len(lacks) == 0 {
		return nil
	}
	a.log.printf("The backup was made from damaged data. It has everything but this:")
	for _, lost := range lacks {
		a.log.printf("  %s", lost)
	}
	return statusFailed
}

func syncFolder(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	defer dir.Close()
	return dir.Sync()
}

// percentage shows the progress of a job whose units mean nothing to people.
func (a *app) percentage(verb string) client.Progress {
	tally := a.newTally(verb, 0)
	return func(done, total int) { tally.say(fmt.Sprintf("%s %d%%", verb, 100*done/max(total, 1))) }
}
