// Package narration says in words what each of a thread's events means, for the command
// line and the console alike. It decides the wording; they decide the layout.
package narration

import (
	"cmp"
	"fmt"
	"time"

	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/text/display"
	"github.com/skein/skein/projections"
	"github.com/skein/skein/protocol"
)

// Kind is what a Step is about.
type Kind int

// The kinds. A Progress or a Result belongs to the latest Call with the same Index.
const (
	// Notice is any step that needs no layout of its own.
	Notice Kind = iota
	Goal
	Message
	Turn
	Call
	Progress
	Result
	Decision
	RunEnd
	// Note is of minor interest, and may be cut to one line.
	Note
)

// Tone is how a step went. The console uses the values as CSS classes.
type Tone string

// The tones. The zero value is neutral.
const (
	Good    Tone = "good"
	Bad     Tone = "bad"
	Waiting Tone = "wait"
	Busy    Tone = "busy"
)

// CodeStep is the Index of a code step, which is narrated as a call.
const CodeStep = -1

// Step is one thing that happened. Its strings come from users, models and tools, and are not yet safe to print.
type Step struct {
	Kind Kind
	Tone Tone
	// Title is a few words in lower case, or an action's name.
	Title string
	// Problem is the class of a failure, and Detail any other short qualifier.
	Problem, Detail string
	// Text is what was said: a goal, a reply, arguments or an output.
	Text string
	// Thread is another thread that the step speaks of.
	Thread string
	Index  int
	// Took is nil if the step has no duration, or began before the first event narrated.
	Took  *time.Duration
	Usage protocol.Usage
	// Reasoning is what the model thought before a Turn.
	Reasoning string
}

// Facts returns the step's time and cost.
func (s Step) Facts() string {
	if s.Took == nil {
		return display.Spending(s.Usage)
	}
	return display.Dotted(display.Elapsed(*s.Took), display.Spending(s.Usage))
}

// Narrator takes a thread's events in order, from any of them on. Its zero value is ready.
type Narrator struct {
	projections.Clock
	// Turns and Calls count those narrated so far.
	Turns, Calls int
	// Replying says that the latest model call was for a reply during a wait.
	Replying bool

	// fromStart says that Turns is also the number of the latest turn.
	fromStart   bool
	aside       bool
	codeStarted time.Time
}

// Next returns the steps that an event stands for. Many events stand for none.
func (n *Narrator) Next(event events.Event) []Step {
	n.Tick(event)
	var steps []Step
	add := func(step Step) { steps = append(steps, step) }
	switch body := event.Body.(type) {
	case *events.ThreadCreated:
		n.fromStart = true
		if body.Goal.Instructions != "" {
			add(Step{Title: "added instructions", Text: body.Goal.Instructions})
		}
		for _, turn := range body.Goal.History {
			add(Step{Title: "earlier turn", Text: turn.Text, Detail: string(turn.Role)})
		}
		add(Step{Kind: Goal, Title: "goal", Text: protocol.WithReferences(body.Goal.Text, body.Goal.Attachments), Detail: withSender(agent(body.Settings.Agent), body.By)})
	case *events.ThreadForked:
		add(Step{Tone: Busy, Title: fmt.Sprintf("forked from %s at event %d", body.From, body.At), Detail: withSender("", body.By), Thread: body.From})
	case *events.ThreadDeleted:
		add(Step{Title: "deleted"})
	case *events.RunStarted:
		add(runStarted(body))
		if body.Settings != nil {
			add(Step{Title: "took the agent's changed settings"})
		}
	case *events.RunEnded:
		add(runEnded(body))
	case *events.AnswerScored:
		add(scored(body))
	case *events.StatusChanged:
		add(Step{Tone: ToneOf(body.Status), Title: string(body.Status), Problem: string(body.Reason), Text: body.Detail})
	case *events.SignalReceived:
		add(signal(body))
	case *events.ModelRequested:
		n.aside, n.Replying = body.Aside, body.Waiting
	case *events.ModelReplied:
		add(n.modelReplied(event.Time, body))
	case *events.ActionsRequested:
		for i, call := range body.Calls {
			n.Calls++
			add(Step{Kind: Call, Index: i, Title: call.Name, Text: call.Arguments})
		}
	case *events.ApprovalRequested:
		add(Step{Kind: Progress, Index: body.Index, Tone: Waiting, Title: body.Action + " needs approval", Detail: protocol.ApprovalID(event.Thread, event.Seq)})
	case *events.ApprovalDecided:
		add(Decided(body))
	case *events.ActionStarted:
		add(Step{Kind: Progress, Index: body.Index, Tone: Busy, Title: "running", Thread: body.Child})
	case *events.ChildWaiting:
		add(childWaiting(body))
	case *events.WaitRequested:
		if body.Wait != (events.Wait{}) {
			add(waitBegan(event.Time, body.Wait))
		}
	case *events.ActionWaiting:
		step := waitBegan(event.Time, body.Wait)
		step.Kind, step.Index = Progress, body.Index
		add(step)
	case *events.WaitEnded:
		add(waitEnded(body))
	case *events.ActionFinished:
		add(n.actionFinished(event.Time, body))
	case *events.CodeStarted:
		n.codeStarted = event.Time
		add(Step{Kind: Call, Index: CodeStep, Tone: Busy, Title: "code step", Text: body.Code})
	case *events.CodeFinished:
		add(Step{
			Kind: Result, Index: CodeStep, Tone: goodUnless(body.Error != ""), Title: "code step",
			Text: body.Stdout + cmp.Or(body.Error, body.Return), Took: since(n.codeStarted, event.Time),
		})
	case *events.DocsRetrieved:
		for _, doc := range body.Docs {
			add(Step{Kind: Note, Title: "recalled " + doc.Type + ": " + doc.Title})
		}
	case *events.AgentsMDRead:
		add(Step{Kind: Note, Title: "read AGENTS.md"})
	case *events.NoteEmitted:
		add(Step{Kind: Note, Title: "note " + body.Name, Text: body.Text})
	}
	return steps
}

func agent(name string) string {
	if name == "" {
		return ""
	}
	return "agent " + name
}

func runStarted(run *events.RunStarted) Step {
	switch run.Cause {
	case events.CauseGoal:
		return Step{Title: fmt.Sprint("run on version ", run.Version)}
	case events.CauseRescue:
		return Step{Tone: Waiting, Title: fmt.Sprintf("rescued: version %d carries on", run.Version)}
	default:
		return Step{Title: fmt.Sprint("new run on version ", run.Version), Detail: string(run.Cause)}
	}
}

func runEnded(run *events.RunEnded) Step {
	step := Step{Kind: RunEnd, Tone: ToneOf(run.Status), Title: string(run.Status), Problem: string(run.Reason), Text: cmp.Or(run.Detail, run.Answer)}
	if run.Next == events.CauseReview {
		step.Title = fmt.Sprintf("%s on version %d, which is on probation", run.Status, run.Version)
	}
	if run.Next == events.CauseRescue {
		step.Tone, step.Title, step.Problem = Bad, fmt.Sprintf("version %d faulted", run.Version), ""
		if run.Verdict != events.VerdictFault {
			step.Title = fmt.Sprintf("version %d was rolled back", run.Version)
		}
	}
	return step
}

// withSender adds to a step's detail who caused it, if that is known.
func withSender(detail, by string) string {
	switch {
	case by == "":
		return detail
	case detail == "":
		return "by " + by
	}
	return detail + ", by " + by
}

func signal(received *events.SignalReceived) Step {
	step := Step{Tone: Busy, Title: "signal " + string(received.Signal), Detail: withSender(received.Name, received.By), Text: protocol.WithReferences(received.Text, received.Attachments)}
	if received.Signal == protocol.SignalInject {
		step.Kind = Message
	}
	return step
}

func (n *Narrator) modelReplied(at time.Time, reply *events.ModelReplied) Step {
	step := Step{Kind: Turn, Title: "aside", Text: reply.Text, Reasoning: reply.Reasoning, Took: since(n.Asked, at), Usage: reply.Usage}
	step.Usage.Unpriced = false // the thread's total says so, once
	if n.Replying {
		step.Title = "reply during the wait"
	}
	if !n.aside {
		n.Turns++
		step.Title = "model"
		if n.fromStart {
			step.Title = fmt.Sprint("turn ", n.Turns)
		}
	}
	switch {
	case reply.Error != "":
		step.Tone, step.Problem, step.Text = Bad, string(reply.Error), reply.Detail
	case reply.Finish == host.FinishLength || reply.Finish == host.FinishRefusal:
		step.Tone, step.Title = Waiting, step.Title+" ended by "+string(reply.Finish)
	}
	return step
}

func (n *Narrator) actionFinished(at time.Time, result *events.ActionFinished) Step {
	began, _ := n.Started(result.Index)
	step := Step{
		Kind: Result, Index: result.Index, Tone: goodUnless(result.Error != ""),
		Title: result.Action, Problem: string(result.Error), Text: result.Output, Took: since(began, at),
	}
	if result.Simulated {
		step.Title += " (simulated)"
	} else if result.Recorded != nil {
		step.Title += " (recorded)"
	}
	if result.Spent != nil {
		step.Usage = result.Spent.Usage
	}
	return step
}

// Decided narrates a decision on an approval. The step's Text holds the reason, and any edited arguments.
func Decided(decision *events.ApprovalDecided) Step {
	step := Step{Kind: Decision, Tone: goodUnless(!decision.Approved), Title: "denied", Text: decision.Reason}
	if decision.Approved {
		step.Title = "approved"
	}
	if decision.By != "" {
		step.Title += " by " + decision.By
	}
	if decision.Always {
		step.Title += " for the rest of the thread"
	}
	if decision.Arguments != "" {
		step.Title, step.Text = step.Title+" with other arguments", display.Dotted(decision.Arguments, decision.Reason)
	}
	return step
}

// ToneOf returns the tone of a thread's status.
func ToneOf(status host.Status) Tone {
	return map[host.Status]Tone{
		host.StatusCompleted: Good, host.StatusFailed: Bad, host.StatusRunning: Busy, host.StatusWaiting: Waiting, host.StatusSuspended: Waiting,
	}[status]
}

func goodUnless(failed bool) Tone {
	if failed {
		return Bad
	}
	return Good
}

func since(began, at time.Time) *time.Duration {
	if began.IsZero() {
		return nil
	}
	return new(at.Sub(began))
}
