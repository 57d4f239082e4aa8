package client_test

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/skein/skein"
	"github.com/skein/skein/client"
	"github.com/skein/skein/events"
	"github.com/skein/skein/internal/testsupport/standin"
	"github.com/skein/skein/natsconf"
)

// site is a real node on a data folder, with a stand-in for the model.
type site struct {
	t      *testing.T
	config skein.Config
	node   *skein.Node
}

func newSite(t *testing.T, model standin.Handler) *site {
	t.Helper()
	t.Parallel()
	return newSerialSite(t, model)
}

func newSerialSite(t *testing.T, model standin.Handler) *site {
	t.Helper()
	s := &site{t: t, config: skein.Config{
		Dir: t.TempDir(), Data: t.TempDir(), Listen: "127.0.0.1:0", Console: new(""),
		Model: skein.ModelConfig{Provider: "openai", Name: "stand-in", BaseURL: standin.Start(t, model).BaseURL(standin.OpenAI)},
	}}
	s.start()
	t.Cleanup(s.stop)
	return s
}

func (s *site) start() {
	s.t.Helper()
	s.node = must(skein.Start(s.t.Context(), s.config, skein.WithLogger(slog.New(slog.DiscardHandler))))
	s.config.Listen = strings.TrimPrefix(s.node.Context(natsconf.Client).URL, "nats://") // for a restart
}

func (s *site) stop() {
	if err := s.node.Stop(context.Background()); err != nil {
		s.t.Error(err)
	}
}

func (s *site) connect(role natsconf.Role) *client.Client {
	c := must(client.Connect(natsconf.ContextPath(s.config.Data, role)))
	s.t.Cleanup(c.Close)
	return c
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func echo(r standin.Request) standin.Reply { return standin.Reply{Text: "You said " + r.Last().Text} }

func TestRunSendAndRead(t *testing.T) {
	c, ctx := newSite(t, echo).connect(natsconf.Client), t.Context()

	// Text that starts like JSON is still text.
	thread := must(c.Run(ctx, client.Goal{Text: "{hello", Labels: map[string]string{"k": "v"}}))
	if thread.Answer != "You said {hello" {
		t.Fatalf("got %+v", thread)
	}
	must(c.Send(ctx, thread.ID, "more"))
	if thread = must(c.Wait(ctx, thread.ID)); thread.Answer != "You said more" {
		t.Errorf("after the follow-up: %+v", thread)
	}
	last := 0
	for event, err := range c.Events(ctx, thread.ID, 0) {
		if last++; err != nil || event.Seq != last {
			t.Fatalf("event %d is %+v, %v", last, event, err)
		}
	}
	if last != thread.Seq {
		t.Errorf("read %d events of %d", last, thread.Seq)
	}
	var listed []string
	for thread, err := range c.Threads(ctx, client.Filter{Labels: map[string]string{"k": "v"}}) {
		listed = append(listed, must(thread, err).ID)
	}
	if len(listed) != 1 || listed[0] != thread.ID {
		t.Errorf("listed %v", listed)
	}
	if files := must(c.Source(ctx, must(c.Versions(ctx)).Versions[0])); len(files) == 0 {
		t.Error("version 0 has no source")
	}
}

func TestRefusalsKeepTheirCodes(t *testing.T) {
	c, ctx := newSite(t, echo).connect(natsconf.Client), t.Context()
	must(c.Run(ctx, client.Goal{ID: "taken", Text: "one"}))
	second := func(_ any, err error) error { return err }
	for name, test := range map[string]struct{ got, want error }{
		"unknown id":    {second(c.Wait(ctx, "nobody")), client.ErrNotFound},
		"taken id":      {second(c.Run(ctx, client.Goal{ID: "taken", Text: "two"})), client.ErrConflict},
		"broken schema": {second(c.Run(ctx, client.Goal{Text: "x", OutputSchema: []byte("{")})), client.ErrInvalid},
		"huge goal":     {second(c.Run(ctx, client.Goal{Text: strings.Repeat("x", 3<<20)})), client.ErrTooLarge},
		"wildcard":      {second(c.Text(ctx, ">")), client.ErrInvalid},
		"not an admin":  {second(c.Rollback(ctx)), client.ErrInvalid},
	} {
		if !errors.Is(test.got, test.want) || !errors.As(test.got, new(*client.Error)) {
			t.Errorf("%s: got %v, want %v", name, test.got, test.want)
		}
	}
}

func TestApproval(t *testing.T) {
	site := newSite(t, standin.InOrder(
		standin.Reply{Calls: []standin.Call{{Name: "write_file", Arguments: `{"path":"a.txt","content":"hi"}`}}},
		standin.Reply{Text: "Written."},
	))
	c, approver, ctx := site.connect(natsconf.Client), site.connect(natsconf.Approver), t.Context()
	thread := must(c.Run(ctx, client.Goal{Text: "write"}))
	if thread.Status != client.StatusWaiting {
		t.Fatalf("got %+v", thread)
	}
	if _, err := c.Approve(ctx, thread.Approvals[0].ID, "a client"); err == nil {
		t.Error("a client approved")
	}
	for approval, err := range approver.Approvals(ctx, client.Filter{}) {
		must(approver.Approve(ctx, must(approval, err).ID, "an approver"))
	}
	thread = must(c.Wait(ctx, thread.ID))
	if written := must(os.ReadFile(filepath.Join(site.config.Dir, "a.txt"))); thread.Answer != "Written." || string(written) != "hi" {
		t.Errorf("got %+v, and the file %q", thread, written)
	}
}

func TestRunAndFollowSurviveARestart(t *testing.T) {
	site := newSite(t, standin.InOrder(
		standin.Reply{Text: "Never finished", Hold: make(chan struct{}), HoldAfter: 2},
		standin.Reply{Text: "After the restart."},
	))
	c, ctx := site.connect(natsconf.Client), t.Context()
	pieces := must(c.Text(ctx, "a"))
	ran := make(chan client.Thread)
	go func() { ran <- must(c.Run(ctx, client.Goal{ID: "a", Text: "hello"})) }()
	if piece := <-pieces; !strings.HasPrefix(piece.Text, "Never") {
		t.Errorf("the first piece is %+v", piece)
	}
	last := 0
	for event, err := range c.Follow(ctx, "a", 0) {
		if last++; err != nil || event.Seq != last {
			t.Fatalf("event %d is %+v, %v", last, event, err)
		}
		if last == 1 {
			site.stop()
			site.start()
		}
		if _, ended := event.Body.(*events.RunEnded); ended {
			break
		}
	}
	if thread := <-ran; thread.Answer != "After the restart." || thread.Seq != last {
		t.Errorf("got %+v, and %d events", thread, last)
	}
}

func TestResultsMissNone(t *testing.T) {
	site := newSite(t, echo)
	c, ctx := site.connect(natsconf.Client), t.Context()
	must(c.Run(ctx, client.Goal{ID: "before", Text: "one"}))

	failure := errors.New("the database is down")
	if err := c.Results(ctx, "billing", func(client.Thread) error { return failure }); !errors.Is(err, failure) {
		t.Fatalf("Results = %v", err)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	seen := map[string]bool{}
	err := c.Results(ctx, "billing", func(thread client.Thread) error {
		if len(seen) == 0 {
			site.stop()
			site.start()
			must(c.Submit(ctx, client.Goal{ID: "after", Text: "two"}))
		}
		if seen[thread.ID] = true; seen["before"] && seen["after"] {
			cancel()
		}
		return nil
	})
	if !errors.Is(err, context.Canceled) {
		t.Errorf("Results = %v, having seen %v", err, seen)
	}
}
