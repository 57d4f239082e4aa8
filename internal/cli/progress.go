package cli

import (
	"context"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/skein/skein/client"
	"github.com/skein/skein/events"
)

// progress tells a thread's events as they happen. On a terminal, what the
// thread is doing and the reply that the model is writing stand live below them.
type progress struct {
	session *session
	id      string
	// told is the last event that tell has had.
	told  int
	story *story
	tell  func(client.Event)
	// begin, if set, is called by until once no piece of a reply can be missed.
	begin func(context.Context) error
	// stream, if set, takes the whole reply so far to an event, and returns the part that it has not printed.
	stream func(seq int, draft string) (rest string)
	// missed says that a piece of the draft is missing, as when the reply began before anyone listened.
	missed bool
	// draft is the end of the reply so far to the event draftSeq. replied is the last reply that has been told.
	draft             string
	draftSeq, replied int
	// reasoning says that draft is the model's reasoning, which its text then replaces.
	reasoning bool
	// toolSays is a tool's latest progress report, until the next result.
	toolSays string
}

const (
	frameTime  = 80 * time.Millisecond
	draftLines = 8
	draftBytes = 4096
)

// newProgress tells the events with a seq above after.
func (s *session) newProgress(id string, after int, story *story) *progress {
	return &progress{session: s, id: id, told: after, story: story, tell: story.tell}
}

// until shows progress while settle runs, and returns what that does once every event up to then is told.
func (p *progress) until(ctx context.Context, settle func(context.Context) (client.Thread, error)) (client.Thread, error) {
	log := p.session.app.log
	defer log.live(nil)
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	pieces, _ := p.session.Text(ctx, p.id) // settle reports what keeps the node out of reach
	if p.begin != nil {
		if err := p.begin(ctx); err != nil {
			return client.Thread{}, err
		}
	}
	var frames <-chan time.Time
	if log.smart {
		frames = time.Tick(frameTime)
	}
	happened := p.follow(ctx)
	settled := inBackground(func() (client.Thread, error) { return settle(ctx) })
	for {
		select {
		case event := <-happened:
			p.take(event)
		case piece, open := <-pieces:
			if !open {
				pieces = nil
			}
			p.write(piece)
		case now := <-frames:
			log.live(p.frame(now))
		case end := <-settled:
			if end.err != nil {
				return end.value, end.err
			}
			return end.value, p.catchUp(ctx, end.value.Seq)
		}
	}
}

// follow falls silent on an error: catchUp reads what is missing, or reports the cause.
func (p *progress) follow(ctx context.Context) <-chan client.Event {
	happened := make(chan client.Event)
	feed := p.session.Follow(ctx, p.id, p.told)
	go func() {
		for event, err := range feed {
			if err != nil {
				return
			}
			select {
			case happened <- event:
			case <-ctx.Done():
				return
			}
		}
	}()
	return happened
}

func (p *progress) catchUp(ctx context.Context, seq int) error {
	defer p.story.release()
	if p.told >= seq {
		return nil
	}
	for event, err := range p.session.Events(ctx, p.id, p.told) {
		if err != nil || event.Seq > seq {
			return err
		}
		p.take(event)
	}
	return nil
}

func (p *progress) take(event client.Event) {
	p.told = event.Seq
	if _, isReply := event.Body.(*events.ModelReplied); isReply {
		p.replied = event.Seq
	} else if _, isResult := event.Body.(*events.ActionFinished); isResult {
		p.toolSays = ""
	}
	p.tell(event)
}

func (p *progress) write(piece client.TextPiece) {
	if piece.Progress != "" {
		p.toolSays = oneLine(piece.Progress, 40)
		return
	}
	if piece.Notice != "" {
		p.session.app.log.line(yellow.of(margin + oneLine(piece.Notice, 400)))
	}
	if piece.Reset || piece.Seq != p.draftSeq {
		p.draft, p.draftSeq, p.missed = "", piece.Seq, false
	}
	if reasoning := piece.Reasoning != ""; reasoning != p.reasoning && piece.Text+piece.Reasoning != "" {
		p.draft, p.reasoning = "", reasoning
	}
	p.missed = p.missed || piece.Text != "" && piece.Offset != len(p.draft)
	if p.draft += piece.Text + piece.Reasoning; len(p.draft) > 2*draftBytes && !p.streams() {
		p.draft = strings.ToValidUTF8(p.draft[len(p.draft)-draftBytes:], "")
	}
}

// streams reports whether the draft goes to stream.
func (p *progress) streams() bool { return p.stream != nil && !p.reasoning && !p.missed }

func (p *progress) frame(now time.Time) []span {
	var lines []span
	if p.draftSeq > p.replied {
		columns, height := p.session.app.log.size()
		draft, look, start, most := p.draft, plain, margin+"│ ", draftLines
		if p.streams() {
			draft, start, most = p.stream(p.draftSeq, draft), "", height
		} else if p.reasoning && draft != "" {
			draft, look = "reasoning: "+draft, dim
		}
		for row := range rows(draft, columns-utf8.RuneCountInString(start)-1) {
			lines = append(lines, look.of(start+row))
		}
		lines = lines[max(len(lines)-max(min(most, height-3), 0), 0):]
	}
	spinner := []rune("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏")
	turn := spinner[now.UnixMilli()/frameTime.Milliseconds()%int64(len(spinner))]
	status := fmt.Sprintf("%5c  %s", turn, dotted(p.story.activity(), p.toolSays))
	if since := now.Sub(p.story.Last); !p.story.Last.IsZero() && since >= time.Second {
		status += " · " + elapsed(since.Truncate(time.Second))
	}
	return append(lines, dim.of(status))
}

// tally shows how far a long job has got: live on a terminal, and otherwise in a line now and then.
type tally struct {
	log   *screen
	verb  string
	total int
	shown time.Time
}

func (a *app) newTally(verb string, total int) *tally {
	return &tally{log: a.log, verb: verb, total: total, shown: time.Now()}
}

func (t *tally) show(done int) {
	t.say(fmt.Sprintf("%s %s of %s", t.verb, grouped(done), grouped(t.total)))
}

func (t *tally) say(text string) {
	switch since := time.Since(t.shown); {
	case t.log.smart && since > frameTime:
		t.log.live([]span{dim.of(text)})
	case since > 2*time.Second:
		t.log.printf("%s", text)
	default:
		return
	}
	t.shown = time.Now()
}
