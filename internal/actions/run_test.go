package actions

import (
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"reflect"
	"regexp"
	"runtime"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/protocol"
)

func TestMisbehavingActions(t *testing.T) {
	var log strings.Builder
	c := newCatalog(t, Config{Secrets: []string{"open-sesame"}, Logger: slog.New(slog.NewTextHandler(&log, nil))})
	for name, test := range map[string]struct {
		run   func() error
		class host.ActionError
		want  string
	}{
		"errs":    {func() error { return errors.New("bad key open-sesame \xff") }, host.ActionFailed, "bad key [REDACTED] \uFFFD"},
		"panics":  {func() error { panic("open-sesame") }, host.ActionFailed, "panic: [REDACTED]"},
		"exits":   {func() error { runtime.Goexit(); return nil }, host.ActionFailed, "did not return"},
		"nil":     {func() error { return (*fs.PathError)(nil) }, host.ActionFailed, "panic"},
		"classed": {func() error { return Errorf(host.ActionDenied, "not yours") }, host.ActionDenied, "not yours"},
	} {
		add(t, c, name, "", func(context.Context, Invocation) (Output, error) { return Output{}, test.run() })
		wantResult(t, run(t, c, name, nil), test.class, test.want)
	}
	if want := "thread=" + invoke("panics", nil).Thread + " action=panics"; !strings.Contains(log.String(), want) {
		t.Errorf("the log lacks %q:\n%s", want, &log)
	}
}

func TestCutOff(t *testing.T) {
	c := newCatalog(t, Config{Rules: map[string]Rule{"late_*": {Timeout: protocol.Duration(time.Millisecond)}}})
	for effect, want := range map[host.Effect]host.ActionError{
		host.EffectRead: host.ActionFailed, host.EffectIdempotent: host.ActionUnknown, host.EffectWrite: host.ActionUnknown,
	} {
		add(t, c, "late_"+string(effect), effect, func(ctx context.Context, _ Invocation) (Output, error) {
			<-ctx.Done()
			return Output{}, ctx.Err()
		})
		wantResult(t, run(t, c, "late_"+string(effect), nil), want, "timed out after 1ms")

		ctx, stop := context.WithCancel(t.Context())
		deaf := invoke("deaf_"+string(effect), nil)
		add(t, c, deaf.Action, effect, func(context.Context, Invocation) (Output, error) {
			stop()
			<-t.Context().Done()
			return Output{}, nil
		})
		wantResult(t, c.Run(ctx, deaf), want, "cancelled")
		wantResult(t, c.Run(ctx, deaf), host.ActionSkipped, "before it started")
	}
}

func TestHooks(t *testing.T) {
	c := newCatalog(t, Config{Secrets: []string{"open-sesame"}})
	var ran []string
	for _, name := range []string{"free", "refused", "crashed", "withheld", "broken"} {
		add(t, c, name, "", func(context.Context, Invocation) (Output, error) {
			if ran = append(ran, name); name == "broken" {
				return Output{}, errors.New("private")
			}
			return Output{Text: "private", Terminate: true}, nil
		})
	}
	c.AddHook(Hook{Actions: []string{"ref*"}, Before: func(_ context.Context, call Invocation) error {
		return errors.New("not for " + call.Labels["customer"])
	}})
	c.AddHook(Hook{Actions: []string{"crashed"}, Before: func(context.Context, Invocation) error { panic("oops") }})
	c.AddHook(Hook{Actions: []string{"withheld"}, After: func(_ context.Context, _ Invocation, o Output) (Output, error) { return o, errors.New("no") }})
	c.AddHook(Hook{After: func(_ context.Context, _ Invocation, o Output) (Output, error) {
		o.Text = strings.ToUpper(o.Text) + " open-sesame"
		return o, nil
	}})

	if got := run(t, c, "free", nil); !reflect.DeepEqual(got, Result{Output: "PRIVATE [REDACTED]", Terminate: true}) {
		t.Errorf("free: %+v", got)
	}
	wantResult(t, run(t, c, "refused", nil), host.ActionDenied, "not for Zoë")
	wantResult(t, run(t, c, "crashed", nil), host.ActionDenied, "oops")
	wantResult(t, run(t, c, "broken", nil), host.ActionFailed, "PRIVATE")
	if got := run(t, c, "withheld", nil); got.Error != host.ActionFailed || got.Terminate || strings.Contains(got.Output, "private") {
		t.Errorf("withheld: %+v", got)
	}
	if got := strings.Join(ran, " "); got != "free broken withheld" {
		t.Errorf("ran: %s", got)
	}
	c.AddHook(Hook{Actions: []string{"["}})
	wantResult(t, run(t, c, "free", nil), host.ActionDenied, "nor a glob")
}

func TestLongOutputIsReadToItsEnd(t *testing.T) {
	var whole *events.Blob
	c := newCatalog(t, Config{Secrets: []string{"open-sesame"}, ReadBlob: func(_ context.Context, thread, hash string) ([]byte, error) {
		if thread != "t1" || hash != whole.Hash {
			return nil, protocol.ErrNotFound
		}
		return whole.Data, nil
	}})
	text := strings.Repeat("a", pageBytes-4) + "open-sesame" + strings.Repeat("é😀", 50_001)
	add(t, c, "long", "", says(text))
	readOn := func(arguments string) Result {
		return c.Run(t.Context(), Invocation{Thread: "t1", Action: "read_output", Arguments: arguments, Grant: events.Grant{Private: []string{events.PrivateOutput}}})
	}
	result := run(t, c, "long", nil)
	whole = result.Whole
	notice := regexp.MustCompile(`\n\[Cut at .* read_output with (\{.*\})\.\]$`)
	var read string
	for {
		if len(result.Output) > protocol.MaxShownBytes || !utf8.ValidString(result.Output) || result.Error != "" {
			t.Fatalf("a part of %d bytes with error %q", len(result.Output), result.Error)
		}
		read += notice.ReplaceAllString(result.Output, "")
		next := notice.FindStringSubmatch(result.Output)
		if next == nil {
			break
		}
		result = readOn(next[1])
	}
	if want := strings.Replace(text, "open-sesame", "[REDACTED]", 1); read != want || string(whole.Data) != want {
		t.Errorf("read %d bytes and kept %d, want %d", len(read), len(whole.Data), len(want))
	}
	wantResult(t, readOn(`{"id":"`+whole.Hash+`","offset":9999999}`), host.ActionFailed, "nothing at offset")
	wantResult(t, readOn(`{"id":"other"}`), host.ActionFailed, "not_found")

	add(t, c, "endless", "", says(strings.Repeat("a", protocol.MaxOutputBytes+1)))
	if kept := run(t, c, "endless", nil).Whole.Data; len(kept) != protocol.MaxOutputBytes || !strings.HasSuffix(string(kept[len(kept)-10:]), "bytes.]") {
		t.Errorf("kept %d bytes", len(kept))
	}
}

func BenchmarkRun(b *testing.B) {
	c := newCatalog(b, Config{Secrets: []string{"open-sesame"}})
	for name, text := range map[string]string{
		"small": `{"answer": "The task is done, and the result is 42."}`,
		"20MB":  strings.Repeat(`{"line": "The task is \"done\".\n"},`, 20<<20/36),
	} {
		add(b, c, name, host.EffectRead, says(text))
		call := invoke(name, nil)
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				c.Run(b.Context(), call)
			}
		})
	}
}
