package orchestrator

import (
	"fmt"
	"strings"

	"github.com/skein/skein/host"
)

const failAtCodeErrors = 5

// codeIn returns the code that a reply asks to have run, or "". Code in a truncated reply may be incomplete, and is not run.
func codeIn(r *run, reply *host.Reply) string {
	if !r.settings.CodeSteps || !strings.Contains(reply.Message.Text, "repl") || r.ended || reply.Finish == host.FinishLength {
		return ""
	}
	return replBlocks(reply.Message.Text)
}

func runCode(r *run, code string) {
	r.nudges = 0
	r.repeats = nil
	step := r.host.ExecuteCodeStep(code)
	add(r, data(formatCode(step)))
	warnAgainstRetry(r, step.Results)
	if step.Error != "" {
		r.codeErrors++
		if r.codeErrors >= failAtCodeErrors {
			end(r, host.FailedWith(host.ReasonCodeErrors,
				fmt.Sprintf("%d code steps in a row failed, the last with: %s", r.codeErrors, preview(step.Error, 300))))
		}
		return
	}
	r.codeErrors = 0
	if step.Final {
		finish(r, step.Answer)
	} else {
		r.retries = 0
	}
}

// replBlocks returns the code of text's repl blocks as one step, so that a later
// block sees an earlier one's variables. A block inside another fence is only text.
func replBlocks(text string) string {
	if !strings.Contains(text, "```") && !strings.Contains(text, "~~~") {
		return ""
	}
	var code []string
	fence, repl := "", false
	for _, line := range strings.Split(text, "\n") {
		next := fenceAfter(fence, line)
		if fence == "" {
			repl = next != "" && strings.TrimSpace(strings.TrimSpace(line)[len(next):]) == "repl"
		} else if repl && next != "" {
			code = append(code, strings.TrimSuffix(line, "\r"))
		}
		fence = next
	}
	joined := strings.Join(code, "\n")
	if strings.TrimSpace(joined) == "" {
		return ""
	}
	return joined
}

// fenceAfter returns the Markdown fence that is open after a line, given the one
// that was open before it. No fence is "".
func fenceAfter(open, line string) string {
	line = strings.TrimSpace(line)
	if !strings.HasPrefix(line, "```") && !strings.HasPrefix(line, "~~~") {
		return open
	}
	info := strings.TrimLeft(line, line[:1])
	fence := line[:len(line)-len(info)]
	if open == "" && !strings.Contains(info, "`") {
		return fence
	}
	if info == "" && strings.HasPrefix(fence, open) {
		return ""
	}
	return open
}
