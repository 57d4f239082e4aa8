package cli

import (
	"context"
	"fmt"
	"strconv"

	"github.com/skein/skein/client"
	"github.com/skein/skein/internal/text/display"
)

type showCmd struct {
	ThreadArg
	Full bool `help:"Cut no text short."`
}

func (c *showCmd) Run(ctx context.Context, a *app) error {
	s, err := c.open(ctx, a)
	if err != nil {
		return err
	}
	thread, err := s.Thread(ctx, c.ID)
	if err != nil {
		return err
	}
	if a.JSON {
		printJSON(a.out, thread)
		return nil
	}
	story := &story{screen: a.out, depth: digestOrWhole(c.Full), end: thread.Seq}
	for event, err := range s.Events(ctx, c.ID, 0) {
		if err != nil {
			return err
		}
		if event.Seq > thread.Seq {
			break
		}
		story.tell(event)
	}
	story.release()
	summarise(a.out, thread, story)

	switch {
	case thread.Status == client.StatusCompleted:
		a.out.line()
		a.out.printf("%s", answer(thread))
	case thread.Settled():
		if len(thread.Approvals) == 0 {
			a.out.line()
		}
		a.advise(a.out, thread)
	case s.hosts():
		a.out.line()
		a.unattended(a.out, thread)
	}
	return nil
}

func summarise(s *screen, thread client.Thread, story *story) {
	s.line()
	fact := func(name string, value span) {
		if value.text = oneLine(value.text, 2000); value.text != "" {
			s.line(dim.of(fmt.Sprintf("%-9s", name)), value)
		}
	}
	fact("status", statusSpan(thread.Status))
	fact("score", plain.of(display.Score(thread.Score)))
	fact("created", plain.of(moment(thread.CreatedAt)))
	fact("owner", plain.of(thread.Owner))
	fact("parent", plain.of(thread.Parent))
	if run := thread.Evaluation; run != nil {
		fact("run of", plain.of("evaluation "+run.ID+"; a candidate's run has the version number of its baseline"))
	}
	fact("labels", plain.of(pairs(thread.Labels)))
	fact("work", plain.of(dotted(count(story.Turns, "turn"), count(story.Calls, "call"), "version "+strconv.Itoa(thread.Version))))
	fact("time", plain.of(story.breakdown()))
	if usage := thread.Usage; usage.Tokens() > 0 {
		fact("cost", plain.of(dotted(spending(usage), fmt.Sprintf("%s in, %s out", grouped(usage.InputTokens), grouped(usage.OutputTokens))+some(usage.CachedTokens, "cached"))))
	}
	fact("children", plain.of(spending(thread.ChildUsage)))
}

func (a *app) unattended(s *screen, thread client.Thread) {
	s.printf("Nothing is running thread %s. To carry it on:\n  %s", thread.ID, a.suggest("resume", thread.ID))
}
