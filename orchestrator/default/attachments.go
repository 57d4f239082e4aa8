package orchestrator

import (
	"strings"

	"github.com/skein/skein/host"
)

// A message holds an image or a PDF as a line that starts so. The model gets the file for as long as it gets the line.
const referenceStart = "[attachment "

const keptAttachments = 8 // beside a summary

// keepAttachments adds to a summary the newest files that users sent in the messages that it replaces.
// Words are no substitute for a file that the user may ask about again.
func keepAttachments(summary string, old []host.Message) string {
	kept := 0
	for i := len(old) - 1; i >= 0; i-- {
		if !isRequest(old[i]) && !strings.HasPrefix(old[i].Text, summaryHeading) {
			continue
		}
		for _, line := range strings.Split(old[i].Text, "\n") {
			if kept < keptAttachments && strings.HasPrefix(line, referenceStart) && !strings.Contains(summary, line) {
				summary += line + "\n"
				kept++
			}
		}
	}
	return summary
}
