package actions

import (
	"fmt"
	"slices"
	"strings"

	"github.com/skein/skein/events"
	"github.com/skein/skein/protocol"
)

// withAttachments gives a result the files of an action's output. Their references come before the text, so that
// cutting a long output leaves them. A file that cannot be attached gets a notice instead: the action has run, and has not failed.
func (c *Catalog) withAttachments(result Result, files []protocol.Attachment) Result {
	if len(files) == 0 {
		return result
	}
	var lines []string
	for _, file := range files {
		file.Name = protocol.Cut(c.clean(file.Name), protocol.MaxAttachmentNameBytes)
		if err := protocol.CheckAttachments(append(slices.Clip(result.Attachments), file)); err != nil {
			why, _, _ := strings.Cut(err.Error(), "; ") // the advice is for users
			lines = append(lines, fmt.Sprintf("[A file of %d bytes is not shown: %s.]", len(file.Data), why))
			continue
		}
		file = events.Identify([]protocol.Attachment{file})[0]
		result.Attachments, lines = append(result.Attachments, file), append(lines, file.Reference())
	}
	if result.Output != "" {
		lines = append(lines, result.Output)
	}
	result.Output = strings.Join(lines, "\n")
	return result
}

// referenced drops the files that a result's text no longer refers to, as when a hook has replaced it.
func referenced(files []protocol.Attachment, text string) []protocol.Attachment {
	return slices.DeleteFunc(files, func(file protocol.Attachment) bool { return !file.ReferencedIn(text) })
}
