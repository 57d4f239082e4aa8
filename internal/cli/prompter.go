package cli

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/user"
	"slices"
	"strings"
	"time"

	"github.com/skein/skein/client"
	"github.com/skein/skein/internal/cli/lineedit"
	"github.com/skein/skein/internal/retry"
	"github.com/skein/skein/internal/text/display"
	"github.com/skein/skein/protocol"
)

// prompter asks the person at the terminal to approve or deny calls, and to answer questions.
type prompter struct {
	session *session
	// editor reads the lines, if it is set. Otherwise keys does.
	editor *lineedit.Editor
	keys   *bufio.Reader
	// typing is the line that is being read, if one is. A read cannot be cancelled.
	typing <-chan outcome[string]
}

// errMovedOn means that the thread changed while a prompt was open, as when someone else decided.
var errMovedOn = errors.New("the thread has moved on")

func (p *prompter) present() bool { return p.session.app.log.terminal && isTerminal(os.Stdin) }

// ask prompts for a thread's first approval. It returns its id once that
// is decided, by them or by someone else, or "" if they leave it for later.
func (p *prompter) ask(ctx context.Context, thread client.Thread) (decided string, err error) {
	log, approval := p.session.app.log, thread.Approvals[0]
	if len(p.typing) > 0 {
		p.typing = nil // typed for an earlier question, which was decided elsewhere
	}
	printApproval(log, approval, false)
	always := ""
	if approval.Like != "" {
		always = "[a]lways, "
	}
	open, cancel := p.session.while(ctx, thread.ID, func(now client.Thread) bool { return awaits(now, approval.ID) })
	defer cancel()
	for typed := ""; ; {
		line, err := p.readLine(open, "Allow "+approval.Action+"? ", "[y]es, "+always+"[e]dit JSON, [n]o and why, [s]how all, [l]ater: ", typed)
		typed = ""
		switch {
		case errors.Is(err, errMovedOn):
			log.line()
			return approval.ID, nil
		case ctx.Err() != nil:
			return "", ctx.Err()
		case errors.Is(err, lineedit.ErrInterrupted):
			return "", err
		case err != nil: // the input has ended
			log.line()
			return "", nil // nobody is there, so the approval waits
		}
		word, rest, _ := strings.Cut(strings.TrimSpace(line), " ")
		word = strings.ToLower(strings.TrimRight(word, ",:"))
		decision := client.Decision{ID: approval.ID, Approve: new(true), By: userName()}
		switch {
		// "yes, but ..." is not a yes to these arguments.
		case (word == "y" || word == "yes") && rest == "":
			return p.decide(ctx, decision)
		case (word == "a" || word == "always") && rest == "" && always != "":
			decision.Always = true
			return p.decide(ctx, decision)
		case word == "e" || word == "edit":
			if decision.Arguments = []byte(rest); !decision.Edits() && p.editor != nil {
				typed = "e " + printableJSON(approval.Arguments)
			} else if !decision.Edits() {
				log.printf("Type e and then all of the arguments, on one line:\n  e %s", approval.Arguments)
			} else if decided, err := p.decide(ctx, decision); decided != "" || err != nil {
				return decided, err
			} else {
				typed = line
			}
		case word == "n" || word == "no":
			decision.Approve, decision.Reason = new(false), strings.TrimSpace(rest)
			return p.decide(ctx, decision)
		case word == "s" || word == "show":
			printApproval(log, approval, true)
		case word == "l" || word == "later":
			return "", nil
		}
	}
}

func (p *prompter) decide(ctx context.Context, decision client.Decision) (string, error) {
	_, err := p.session.Decide(ctx, decision)
	switch {
	case errors.Is(err, client.ErrInvalid): // these credentials may not decide, or the arguments do not fit, so the approval still waits
		p.session.app.log.line(red.of(err.Error()))
		return "", nil
	case errors.Is(err, client.ErrConflict), errors.Is(err, client.ErrNotFound):
		p.session.app.log.line(yellow.of(err.Error()))
		return decision.ID, nil
	}
	return decision.ID, err
}

// readLine asks a question. With an editor, the answer starts as typed. If ctx ends first, its cause is returned.
func (p *prompter) readLine(ctx context.Context, question, choices, typed string) (string, error) {
	log := p.session.app.log
	if p.editor != nil {
		columns, _ := log.size()
		log.note("%s", strings.TrimSuffix(choices, ": "))
		line, err := p.editor.Read(ctx, lineedit.Prompt{Label: log.render(bold.of(oneLine(question, columns/2) + " ")), Text: typed})
		log.line(bold.of(question), plain.of(oneLine(line, 400)))
		return line, err
	}
	log.prompt(bold.of(question), dim.of(choices))
	if p.keys == nil {
		p.keys = bufio.NewReader(os.Stdin)
	}
	if p.typing == nil {
		p.typing = inBackground(func() (string, error) { return p.keys.ReadString('\n') })
	}
	select {
	case typed := <-p.typing:
		p.typing = nil
		return typed.value, typed.err
	case <-ctx.Done():
		return "", context.Cause(ctx)
	}
}

// while returns a context that ends, with the cause errMovedOn, once a condition on a thread no longer holds.
func (s *session) while(ctx context.Context, thread string, holds func(client.Thread) bool) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	go func() {
		for thread != "" && retry.Sleep(ctx, 250*time.Millisecond) == nil {
			if now, err := s.Thread(ctx, thread); err == nil && !holds(now) {
				cancel(errMovedOn)
			}
		}
	}()
	return ctx, func() { cancel(nil) }
}

// argumentBytes is how much of a call's arguments is shown at first beside a preview.
const argumentBytes = 400

// printApproval shows what a call would do. If the call has no preview, it shows all of the arguments.
func printApproval(s *screen, approval client.Approval, full bool) {
	facts := approval.ID
	if approval.Admin {
		facts += " · only an admin may decide"
	}
	if !approval.ExpiresAt.IsZero() {
		facts += " · denied at " + moment(approval.ExpiresAt)
	}
	s.line()
	s.line(yellow.of(approval.Action+" needs approval"), dim.of(" · "+facts))

	arguments := readableArguments(approval.Arguments)
	if !full && approval.Preview != "" && len(arguments) > argumentBytes {
		arguments = protocol.Cut(arguments, argumentBytes) + "… (" + count(len(arguments)-argumentBytes, "more byte") + ")"
	}
	s.diff("  │ ", arguments)
	if approval.Preview != "" {
		s.line()
		s.diff("  │ ", approval.Preview)
	}
	if approval.Like != "" {
		s.line(dim.of(`  "Always" also approves ` + approval.Action + " " + approval.Like + ", for the rest of the thread."))
	}
	s.line()
}

// readableArguments returns indented JSON, unless a string has several lines, as a script does. Then each
// argument comes under its name, and is set in so that none of its lines can pass for another argument.
func readableArguments(arguments []byte) string {
	members := display.Arguments(arguments)
	if !slices.ContainsFunc(members, func(a display.Argument) bool { return !a.JSON && strings.Contains(strings.TrimSpace(a.Value), "\n") }) {
		return display.Indented(string(arguments))
	}
	var text strings.Builder
	for _, member := range members {
		fmt.Fprintf(&text, "%q:\n  %s\n", member.Name, strings.ReplaceAll(strings.TrimSuffix(member.Value, "\n"), "\n", "\n  "))
	}
	return text.String()
}

// userName is who the log says decided.
func userName() string {
	if current, err := user.Current(); err == nil {
		return current.Username
	}
	return cmp.Or(os.Getenv("USER"), "the command line")
}
