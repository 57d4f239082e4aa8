package cli

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/skein/skein/events"
	"github.com/skein/skein/internal/replay"
	"github.com/skein/skein/projections"
)

// replaying is a replay command's archive, and the source that it tries.
type replaying struct {
	*replay.Replayer
	candidate *events.Blob
}

// sourceAround returns the line at a "file.go:line" of a replayed run, between so many of its neighbours.
func (r *replaying) sourceAround(ctx context.Context, run *projections.Run, position string, neighbours int) []span {
	colon := strings.LastIndexByte(position, ':')
	number, err := strconv.Atoi(position[colon+1:])
	if err != nil || colon < 0 {
		return nil
	}
	blob, _ := r.Source(ctx, run, r.candidate) // it has just been executed
	files, _ := blob.Source()
	lines := strings.Split(files[position[:colon]], "\n")
	var excerpt []span
	for n := max(1, number-neighbours); n <= min(len(lines), number+neighbours); n++ {
		look, mark := dim, " "
		if n == number {
			look, mark = bold, ">"
		}
		excerpt = append(excerpt, look.of(fmt.Sprintf("%s %4d  %s", mark, n, strings.ReplaceAll(lines[n-1], "\t", "    "))))
	}
	return excerpt
}

func (r *replaying) printRuns(ctx context.Context, s *screen, thread *replay.Thread, report replay.Report) {
	for i, result := range report.Runs {
		s.line(dim.of(fmt.Sprintf("run %d (version %d, from event %d): ", i+1, result.Version, result.Run)), plain.of(count(result.Calls, "host call")+" as recorded"))
		for _, printed := range result.Printed {
			for line := range strings.Lines(printed.Text) {
				s.line(dim.of(fmt.Sprintf("  printed before event %d │ ", printed.Before)), plain.of(strings.TrimSuffix(line, "\n")))
			}
		}
		if result.Verdict == replay.Same && result.Fault == "" {
			continue
		}
		s.line(plain.of("  "), divergenceSummary(result))
		for _, line := range r.sourceAround(ctx, thread.Runs[i], result.Position, 1) {
			s.line(plain.of("  "), line)
		}
		s.diff("  │ ", result.Diff)
	}
}

// divergenceSummary says in one line where a replay diverged from the log, or reached its recorded fault.
func divergenceSummary(result replay.Result) span {
	where := fmt.Sprintf("at event %d", result.Seq) + suffix(", ", result.Position)
	switch result.Verdict {
	case replay.Differs:
		return yellow.of("differs " + where)
	case replay.Crashes:
		return red.of("crashes " + where + ": " + result.Fault)
	default:
		return yellow.of("faults, as it did when it was recorded: " + result.Fault)
	}
}

func printVerdict(s *screen, report replay.Report) {
	for _, result := range report.Runs {
		if result.Verdict != replay.Same {
			s.line(red.of("diverged"), plain.of(": thread "+report.Thread+" "+divergenceSummary(result).text))
			return
		}
	}
	s.line(green.of("same"), plain.of(fmt.Sprintf(": thread %s replays as recorded (%s, %s)", report.Thread, count(len(report.Runs), "run"), count(report.Events, "event"))))
}

func printMoment(a *app, thread *replay.Thread, at replay.Moment) {
	if a.JSON {
		printJSON(a.out, at)
		return
	}
	printEvent(a.out, thread.Log[at.Thread.Seq-1].AppendJSON(nil))
	a.out.line()
	a.out.printf("%s", strings.TrimSuffix(momentText(at), "\n"))
}

func momentText(at replay.Moment) string {
	var b strings.Builder
	fact := func(name, value string) {
		if value != "" {
			fmt.Fprintf(&b, "%-11s%s\n", name, strings.ReplaceAll(value, "\n", "\n           "))
		}
	}
	fact("status", dotted(string(at.Thread.Status), string(at.Thread.Reason), at.Thread.Detail))
	fact("work", dotted(count(at.Iterations, "iteration"), spending(at.Thread.Usage), "version "+strconv.Itoa(at.Thread.Version)))
	fact("checkpoint", at.Checkpoint)
	for _, message := range at.Unread {
		fact("unread", message.Text)
	}
	for _, approval := range at.Thread.Approvals {
		fact("approval", approval.Action+" "+string(approval.Arguments))
	}
	fact("answer", at.Thread.Answer)
	if at.Request == nil {
		return b.String() + "\nThis run had not asked the model.\n"
	}
	return b.String() + "\nThe model's latest request:\n" + at.Request.String()
}
