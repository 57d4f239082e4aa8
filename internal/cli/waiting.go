package cli

import (
	"context"
	"errors"
	"strings"

	"github.com/skein/skein/client"
	"github.com/skein/skein/internal/text/narration"
)

// adviseOnWait says what a thread waits for, apart from approvals, and what to type.
func (a *app) adviseOnWait(s *screen, thread client.Thread) {
	id, w := thread.ID, thread.Waiting
	if w.WaitingFor == client.WaitApproval {
		if w.WaitingFor = ""; w.Question == "" && w.Event == "" {
			return
		}
	}
	var commands []string
	if w.Question != "" || w.WaitingFor == client.WaitMessage {
		commands = append(commands, a.suggest("send", id, "TEXT"))
	}
	if w.Event != "" {
		commands = append(commands, a.suggest("send", id, "--event", w.Event, "TEXT"))
	}
	if w.WaitingFor == "" && len(commands) == 0 {
		s.printf("Thread %s waits for a child that is suspended. To carry on:\n  %s", id, a.suggest("resume", id))
		return
	}
	printQuestion(s, w.Question)
	if len(commands) == 0 {
		s.printf("Thread %s waits %s.", id, narration.Awaited(w))
	} else {
		s.printf("Thread %s waits %s:\n  %s", id, narration.Awaited(w), strings.Join(commands, "\n  "))
	}
	if !w.Until.IsZero() && a.session != nil && a.session.temporary.Load() {
		s.printf("No node is running to wake it then. Start `skein node`, or after that time run:\n  %s", a.suggest("resume", id))
	}
}

func printQuestion(s *screen, question string) {
	columns, _ := s.size()
	if question != "" {
		for row := range rows(question, columns-4) {
			s.line(dim.of("  │ "), bold.of(row))
		}
	}
}

// answer prompts for the answer to a thread's question. It reports whether the thread has moved on, by
// this answer or otherwise, rather than been left for later.
func (p *prompter) answer(ctx context.Context, thread client.Thread) (moved bool, err error) {
	log := p.session.app.log
	if len(p.typing) > 0 {
		p.typing = nil // typed for an earlier question, which was answered elsewhere
	}
	log.line()
	printQuestion(log, thread.Question)
	open, cancel := p.session.while(ctx, thread.ID, func(now client.Thread) bool { return now.Question == thread.Question })
	defer cancel()
	line, err := p.readLine(open, "Answer ", "(or Enter for later): ", "")
	switch {
	case ctx.Err() != nil:
		return false, ctx.Err()
	case err != nil:
		log.line()
		return errors.Is(err, errMovedOn), nil // otherwise the input has ended, so the question waits
	case strings.TrimSpace(line) == "":
		return false, nil
	}
	_, err = p.session.Send(ctx, thread.ID, strings.TrimSpace(line))
	return true, err
}
