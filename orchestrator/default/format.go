package orchestrator

import (
	"fmt"
	"strings"

	"github.com/skein/skein/host"
)

const (
	previewCharacters = 500  // of each document from memory
	codeCharacters    = 8000 // of a code step's whole output
)

// formatResult returns what the model reads of a result. It leaves the message
// unchanged if it can, since the log then stores only a reference to it.
func formatResult(result *host.Result) host.Message {
	message := result.Message()
	if message.IsError {
		message.Text = formatError(result)
	} else if message.Text == "" {
		message.Text = "(no output)"
	}
	return message
}

func formatError(result *host.Result) string {
	if result.Error == host.ActionNotFound && isFinal(result.Name) {
		return "Not taken as your answer. Read any other results, then give the whole answer as a plain reply."
	}
	return "Error (" + string(result.Error) + "): " + result.Output
}

// formatCode returns what the model reads of a code step. A call's result is
// the code's to print, but a failure is named, in case the code ignored it. A long
// text loses its start, so the error comes last.
func formatCode(step host.CodeResult) string {
	var lines []string
	if step.Stdout != "" {
		lines = append(lines, strings.TrimSuffix(step.Stdout, "\n"))
	}
	for _, result := range step.Results {
		if result.Error != "" {
			lines = append(lines, "[a call of "+result.Name+": "+string(result.Error)+"]")
		}
	}
	if step.Return != "" {
		lines = append(lines, "[return] "+step.Return)
	}
	if step.Error != "" {
		lines = append(lines, "[error] "+preview(step.Error, codeCharacters/2))
	}
	if len(lines) == 0 {
		return "(the code ran and printed nothing)"
	}
	return ending(strings.Join(lines, "\n"), codeCharacters)
}

func formatDocs(docs []host.Doc) string {
	text := "Prior knowledge, from memory:"
	for _, doc := range docs {
		text += "\n\n[" + doc.Type + "] " + doc.Title + "\n" + preview(doc.Text, previewCharacters)
	}
	return text
}

// formatTranscript returns messages as one text, which can be cut anywhere.
func formatTranscript(messages []host.Message) string {
	var lines []string
	for _, message := range messages {
		speaker := string(message.Role)
		if message.Untrusted {
			speaker = "data"
		}
		if message.Text != "" {
			lines = append(lines, fmt.Sprintf("[%s] %s", speaker, message.Text))
		}
		for _, call := range message.Calls {
			lines = append(lines, fmt.Sprintf("[call] %s %s", call.Name, call.Arguments))
		}
	}
	return strings.Join(lines, "\n")
}
