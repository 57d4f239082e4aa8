package cli

import (
	"context"
	"fmt"
	"os"

	"github.com/skein/skein/client"
)

type restoreCmd struct {
	File string `arg:"" predictor:"file" help:"A file that backup wrote."`
}

// Run checks the file before it looks for a node, so that a bad one does not even create the data folder.
func (c *restoreCmd) Run(ctx context.Context, a *app) error {
	if info, err := os.Stat(c.File); c.File == "-" || err == nil && !info.Mode().IsRegular() {
		return usagef("%s is not a regular file; a backup is checked whole before it is restored, so save it to one first", c.File)
	}
	file, err := os.Open(c.File)
	if err != nil {
		return usageError{err}
	}
	defer file.Close()
	checked, err := client.CheckBackup(ctx, file, a.percentage("Checked"))
	if err != nil {
		return fmt.Errorf("nothing was restored from %s: %w", c.File, err)
	}
	s, err := a.connect(ctx)
	if err != nil {
		return err
	}
	restored, err := s.Restore(ctx, checked, a.percentage("Restored"))
	if err != nil {
		if ctx.Err() != nil {
			a.log.printf("The restore is incomplete. Remove the data before you try again.")
		}
		return err
	}
	if a.JSON {
		printJSON(a.out, restored)
	}
	a.log.printf("Restored %s%s.", count(restored.Threads+restored.Goals, "thread"), some(restored.Goals, "from queued goals")+some(restored.Suspended, "suspended"))
	_ = a.reportLacks(restored.Lacks) // the restore itself is complete
	if restored.Suspended > 0 {
		a.log.printf("The world may have moved on since the backup, so look at each before you resume it:\n  %s", a.suggest("threads --status suspended"))
	}
	return nil
}
