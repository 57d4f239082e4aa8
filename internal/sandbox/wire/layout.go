package wire

import (
	"strings"

	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/kernel/hostcall"
)

// Both ends forget all surfaces when they hold this much. They see the same
// surfaces in the same order, so they forget at the same moment.
const (
	maxSurfaces     = 256
	maxSurfaceBytes = 16 << 20
)

// surface sends a surface's actions only the first time that its ID appears.
func (c *coder) surface(s *host.Surface) {
	id := s.ID()
	text(c, &id)
	known, ok := c.surfaces[id]
	if !ok {
		var actions []host.Action
		if !c.reading {
			actions = s.List()
		}
		before := c.bytesLeft
		list(c, &actions, (*coder).action)
		if c.surfaces == nil || len(c.surfaces) >= maxSurfaces || c.surfaceBytes >= maxSurfaceBytes {
			c.surfaces, c.surfaceBytes = map[string]host.Surface{}, 0
		}
		c.surfaceBytes += before - c.bytesLeft
		if id = strings.Clone(id); c.reading {
			known = host.NewSurface(id, actions)
		}
		c.surfaces[id] = known
	}
	if c.reading {
		*s = known
	}
}

func (c *coder) action(v *host.Action) {
	text(c, &v.Name)
	text(c, &v.Description)
	text(c, &v.Parameters)
	text(c, &v.Effect)
	if c.reading {
		// A surface outlives the run that brought it, and must not keep that run's whole frame.
		*v = host.Action{
			Name: strings.Clone(v.Name), Description: strings.Clone(v.Description),
			Parameters: strings.Clone(v.Parameters), Effect: host.Effect(strings.Clone(string(v.Effect))),
		}
	}
}

func (c *coder) actionCall(v *host.Call) {
	text(c, &v.ID)
	text(c, &v.Name)
	text(c, &v.Arguments)
	text(c, &v.Opaque)
}

func (c *coder) message(v *host.Message) {
	number(c, &v.Seq)
	text(c, &v.Role)
	text(c, &v.Text)
	list(c, &v.Calls, (*coder).actionCall)
	text(c, &v.CallID)
	c.flag(&v.IsError)
	c.flag(&v.Untrusted)
	text(c, &v.Opaque)
}

func (c *coder) reply(v *host.Reply) {
	c.message(&v.Message)
	text(c, &v.Finish)
	number(c, &v.InputTokens)
	number(c, &v.OutputTokens)
	text(c, &v.Error)
	text(c, &v.Detail)
}

func (c *coder) result(v *host.Result) {
	number(c, &v.Seq)
	text(c, &v.CallID)
	text(c, &v.Name)
	text(c, &v.Output)
	text(c, &v.Error)
	c.flag(&v.Terminate)
}

func (c *coder) codeResult(v *host.CodeResult) {
	number(c, &v.Seq)
	text(c, &v.Stdout)
	text(c, &v.Return)
	list(c, &v.Results, (*coder).result)
	c.flag(&v.Final)
	text(c, &v.Answer)
	text(c, &v.Error)
}

func (c *coder) signals(v *host.Signals) {
	c.flag(&v.Stop)
	list(c, &v.Messages, (*coder).message)
}

func (c *coder) budget(v *host.Budget) {
	number(c, &v.Iterations)
	number(c, &v.MaxIterations)
	number(c, &v.Tokens)
	number(c, &v.MaxTokens)
	c.float(&v.USD)
	c.float(&v.MaxUSD)
	c.float(&v.Seconds)
	c.float(&v.MaxSeconds)
	text(c, &v.Exhausted)
}

func (c *coder) doc(v *host.Doc) {
	text(c, &v.ID)
	text(c, &v.Type)
	text(c, &v.Title)
	text(c, &v.Text)
}

func (c *coder) view(v *hostcall.View) {
	c.budget(&v.Budget)
	c.flag(&v.Quiet)
	c.flag(&v.SameSurface)
}

func (c *coder) answer(v *hostcall.Answer) {
	optional(c, &v.Reply, (*coder).reply)
	list(c, &v.Results, (*coder).result)
	optional(c, &v.Code, (*coder).codeResult)
	optional(c, &v.Signals, (*coder).signals)
	optional(c, &v.Budget, (*coder).budget)
	optional(c, &v.Surface, (*coder).surface)
	list(c, &v.Docs, (*coder).doc)
	optional(c, &v.View, (*coder).view)
}

func (c *coder) input(v *host.Input) {
	text(c, &v.Goal)
	list(c, &v.History, (*coder).message)
	text(c, &v.Checkpoint)
	text(c, &v.Settings.Agent)
	text(c, &v.Settings.Instructions)
	number(c, &v.Settings.ContextTokens)
	text(c, &v.Settings.OutputSchema)
	c.flag(&v.Settings.CodeSteps)
	number(c, &v.Settings.CheckpointBytes)
}

func (c *coder) run(v *hostcall.Run) {
	c.input(&v.Input)
	list(c, &v.Answers, (*coder).answer)
	c.flag(&v.Alone)
	c.flag(&v.Trace)
}

func (c *coder) code(v *hostcall.Code) {
	text(c, &v.Code)
	c.table(&v.State)
	list(c, &v.Answers, (*coder).answer)
}

func (c *coder) request(v *hostcall.Request) {
	number(c, &v.Keep)
	list(c, &v.Add, (*coder).message)
	text(c, &v.Surface)
	list(c, &v.Only, text[string])
	c.flag(&v.Aside)
}

func (c *coder) outcome(v *host.Outcome) {
	text(c, &v.Status)
	text(c, &v.Answer)
	text(c, &v.Reason)
	text(c, &v.Detail)
}

func (c *coder) codeOutcome(v *hostcall.CodeOutcome) {
	text(c, &v.Stdout)
	text(c, &v.Return)
	c.flag(&v.Final)
	text(c, &v.Answer)
	text(c, &v.Error)
	c.table(&v.State)
}

func (c *coder) call(v *hostcall.Call) {
	number(c, &v.Kind)
	c.flag(&v.Local)
	text(c, &v.Position)
	optional(c, &v.Request, (*coder).request)
	list(c, &v.Calls, (*coder).actionCall)
	text(c, &v.Text)
	text(c, &v.Name)
	number(c, &v.Limit)
	optional(c, &v.Outcome, (*coder).outcome)
	optional(c, &v.Code, (*coder).codeOutcome)
}

func (c *coder) fault(v *hostcall.Fault) {
	text(c, &v.Detail)
	number(c, &v.Blame)
}

func (c *coder) source(v *Source) {
	text(c, &v.Hash)
	text(c, &v.Blob)
	c.flag(&v.Trace)
}

func (c *coder) wall(v *Wall) {
	text(c, &v.Name)
	c.flag(&v.Stands)
	text(c, &v.Detail)
}

// body codes the field that f's kind names. Calls are coded one by one, by Writer.Call and Reader.Body.
func (c *coder) body(f *Frame) {
	switch f.Kind {
	case Load:
		c.source(&f.Source)
	case StartRun:
		c.run(&f.Run)
	case StartCode:
		c.code(&f.Code)
	case Answer:
		c.answer(&f.Answer)
	case Hello:
		list(c, &f.Walls, (*coder).wall)
	case Fault:
		c.fault(&f.Fault)
	case Abort, Loaded, Full:
	default:
		c.fail(ErrBroken)
	}
}
