package kernel_test

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aymanbagabas/go-udiff"

	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/kernel"
	"github.com/skein/skein/internal/kernel/hostcall"
	"github.com/skein/skein/internal/kernel/policy"
	"github.com/skein/skein/protocol"
)

var rewrite = flag.Bool("rewrite", false, "replace the output in testdata with the kernel's")

// TestScenarios plays each file of testdata against one kernel. A line is a comment (#), an input (see
// driver.input), or indented output: an event as it reaches the disk, or "=>" and the work that the kernel starts.
func TestScenarios(t *testing.T) {
	files, _ := filepath.Glob("testdata/*.txt") // the pattern is valid
	if len(files) == 0 {
		t.Fatal("there are no scenarios")
	}
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			want := string(must(os.ReadFile(file)))
			d := &driver{t: t, sim: newSim(t, 1)}
			for line := range strings.Lines(want) {
				if strings.HasPrefix(line, " ") {
					continue
				}
				d.out.WriteString(line)
				if line = strings.TrimSpace(line); line != "" && line[0] != '#' {
					d.input(line)
					d.pump()
				}
			}
			if *rewrite {
				must(0, os.WriteFile(file, []byte(d.out.String()), 0o600))
			} else if diff := udiff.Unified(file, "the kernel", want, d.out.String()); diff != "" {
				t.Errorf("if the kernel is right, run with -rewrite:\n%s", diff)
			}
		})
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func parse[T any](text string, into T) T {
	return *must(&into, protocol.Unmarshal([]byte(cmp.Or(text, "{}")), &into))
}

// driver plays the disk, the orchestrator, the model and the tools. The actions are those of the simulation.
type driver struct {
	t      *testing.T
	sim    *sim
	out    strings.Builder
	kernel *kernel.Kernel
	id     string
	log    []events.Event
	backup []events.Event

	session kernel.ID
	// made holds the run's host calls, which a new session replays.
	made []hostcall.Call
	// jobs are under way, oldest first.
	jobs []kernel.ID
	// key is that of the call that started last.
	key string
}

func (d *driver) input(line string) {
	k, now := d.kernel, d.sim.now
	word, rest, _ := strings.Cut(line, " ")
	var err error
	switch word {
	case "submit": // submit [SETTINGS]
		d.load("t", nil)
		settings := parse(rest, events.Settings{Agent: "support", CheckpointBytes: 100})
		err = d.kernel.Create(now, events.ThreadCreated{Goal: protocol.Goal{Text: "Help."}, Settings: settings, Nonce: "N"})
		d.kernel.Wake(now)
	case "fork": // fork REQUEST
		request, log := parse(rest, protocol.Fork{ID: d.id}), d.log
		d.load("fork", nil)
		err = d.kernel.Fork(now, kernel.Origin{Request: request, Log: log[:request.At], Nonce: "F"})
		d.kernel.Wake(now)
	case "version": // version N: the one that new runs get
		d.sim.version = parse(rest, 0)
	case "rollback": // rollback: of the version that new runs get, with the supervisor's request for a rescue
		d.sim.version, d.sim.rolledBack = 0, append(d.sim.rolledBack, d.sim.version)
		err = k.Rescue(now, k.State().Run.EndedSeq)
	case "agent": // agent RIGHTS: the configuration from the next restart on
		d.sim.agent = parse(rest, &policy.Agent{})
	case "wait": // wait DURATION, with the node up
		d.sim.now = now.Add(must(time.ParseDuration(rest)))
		k.Tick(d.sim.now)
	case "crash": // crash [DOWNTIME]
		d.sim.now = now.Add(must(time.ParseDuration(cmp.Or(rest, "0s"))))
		d.load(d.id, d.log)
		d.kernel.Wake(d.sim.now)
	case "hold": // hold: the partition is about to move
		k.HoldWrites()
	case "backup":
		d.backup = slices.Clone(d.log)
	case "restore":
		d.load(d.id, d.backup)
		d.kernel.Wake(now)
	case "signal": // signal KIND [TEXT]
		kind, text, _ := strings.Cut(rest, " ")
		err = k.Signal(now, protocol.Signal{Signal: protocol.SignalKind(kind), Text: text})
		k.Flush() // as before any reply
	case "event": // event NAME TEXT
		name, text, _ := strings.Cut(rest, " ")
		err = k.Signal(now, protocol.Signal{Signal: protocol.SignalEvent, Name: name, Text: text})
	case "complete": // complete OUTPUT: for the call that started last
		err = k.Complete(now, protocol.Completion{Key: d.key, Output: rest}, kernel.ActionResult{Output: rest})
	case "pause": // pause WAIT: instead of a result
		k.ActionDone(now, d.nextJob(), kernel.ActionResult{Pause: &policy.Pause{Wait: parse(rest, events.Wait{})}})
	case "show":
		state := k.State()
		d.printf("the thread is %s %s, and has used %s of its time", state.Status, protocol.Marshal(state.Thread().Waiting), state.Spending.Elapsed(now))
	case "approve", "deny": // approve ID [DECISION]
		id, options, _ := strings.Cut(rest, " ")
		err = k.Decide(now, parse(options, protocol.Decision{ID: id, Approve: new(word == "approve")}), false)
		k.Flush()
	case "loop":
		d.loop(rest)
	case "model": // model REPLY
		k.ModelDone(now, d.nextJob(), parse(rest, events.ModelReplied{}))
	case "result": // result RESULT
		k.ActionDone(now, d.nextJob(), parse(rest, kernel.ActionResult{}))
	case "child-stopped": // child-stopped SPENT
		k.ChildStopped(now, d.nextJob(), parse(rest, &events.Spent{}))
	default:
		d.t.Fatalf("unknown input %q", line)
	}
	if err != nil {
		d.printf("refused: %v", err)
	}
}

// loop makes the orchestrator's next move.
func (d *driver) loop(move string) {
	word, rest, _ := strings.Cut(move, " ")
	var call hostcall.Call
	switch word {
	case "calls": // calls NAME ARGUMENTS [; NAME ARGUMENTS]...
		call.Kind = hostcall.Actions
		for one := range strings.SplitSeq(rest, " ; ") {
			name, arguments, _ := strings.Cut(one, " ")
			call.Calls = append(call.Calls, host.Call{Name: name, Arguments: arguments})
		}
	case "asks": // asks BYTES: a request with that much text, and no history
		call = hostcall.Call{Kind: hostcall.Model, Request: &events.ModelRequested{Add: []host.Message{host.User(strings.Repeat("x", parse(rest, 0)))}}}
	case "waits": // waits WAIT
		call = hostcall.Call{Kind: hostcall.Wait, Text: rest}
	case "saves":
		call = hostcall.Call{Kind: hostcall.Checkpoint, Text: rest}
	case "answers":
		call = hostcall.Call{Kind: hostcall.Return, Outcome: new(host.Completed(rest))}
	case "fails":
		call = hostcall.Call{Kind: hostcall.Return, Outcome: new(host.FailedWith(host.ReasonGaveUp, rest))}
	case "panics":
		d.kernel.Fault(d.sim.now, d.session, hostcall.Fault{Detail: "panic"})
		return
	default:
		d.t.Fatalf("unknown move %q", move)
	}
	d.made = append(d.made, call)
	d.kernel.Calls(d.sim.now, d.session, []hostcall.Call{call})
}

func (d *driver) load(id string, log []events.Event) {
	d.id, d.log, d.jobs = id, slices.Clone(log), nil
	d.kernel = must(kernel.Load(world{d.sim, d.sim.agent}, id, log, nil))
}

func (d *driver) nextJob() kernel.ID {
	if len(d.jobs) == 0 {
		d.t.Fatalf("no work is under way:\n%s", &d.out)
	}
	job := d.jobs[0]
	d.jobs = d.jobs[1:]
	return job
}

func (d *driver) printf(format string, args ...any) {
	d.out.WriteString(strings.TrimRight("    "+fmt.Sprintf(format, args...), " ") + "\n")
}

// pump stores and performs until the kernel has nothing more ready.
func (d *driver) pump() {
	for d.kernel != nil {
		entry, effects := d.kernel.Ready()
		if len(entry.Events)+len(effects) == 0 {
			return
		}
		for _, effect := range effects {
			d.perform(effect)
		}
		for _, e := range entry.Events {
			d.log = append(d.log, e)
			d.printf("%d %s %s", e.Seq, e.Body.Type(), describe(e.Body))
		}
		d.kernel.Stored(d.sim.now, len(d.log))
	}
}

func (d *driver) perform(effect kernel.Effect) {
	switch e := effect.(type) {
	case kernel.StartRun:
		d.session, d.made = e.Session, d.made[:len(d.kernel.State().Run.Steps)]
		d.kernel.Calls(d.sim.now, e.Session, d.made)
	case kernel.Cancel:
		d.jobs = slices.DeleteFunc(d.jobs, func(job kernel.ID) bool { return job == e.ID })
	case kernel.Preview:
		d.kernel.PreviewDone(d.sim.now, e.Job, policy.Preview{}, nil)
	case kernel.CallModel:
		d.jobs = append(d.jobs, e.Job)
		d.printf("=> call the model%s", unlessZero(" for at most %d tokens", e.MaxOutputTokens))
		if d.kernel.State().Run.Replying != 0 {
			for _, m := range e.Messages {
				d.printf("   %s: %.60q", m.Role, m.Text)
			}
		}
	case kernel.RunAction:
		d.jobs = append(d.jobs, e.Job)
		if d.key = e.Key; e.Resumed != nil {
			d.printf("=> resume %s, woken by %s%s", e.Call.Name, e.Resumed.By, unlessZero(" %q", e.Resumed.Text))
			return
		}
		d.printf("=> run %s %s with key %s", e.Call.Name, e.Call.Arguments, e.Key)
		if e.Child != nil {
			d.printf("   as child %s", e.Child.ID)
			for _, signal := range e.Child.Signals {
				d.printf("   after the signal %s%s%s", signal.Signal, unlessZero(" %q", signal.Text), unlessZero(" with key %s", signal.Key))
			}
		}
	case kernel.StopChild:
		d.jobs = append(d.jobs, e.Job)
		d.printf("=> stop child %s", e.Child)
	}
}

func unlessZero[T comparable](format string, value T) string {
	if value == *new(T) {
		return ""
	}
	return fmt.Sprintf(format, value)
}

// describe gives the fields of an event that scenarios are about.
func describe(body events.Body) string {
	switch b := body.(type) {
	case *events.RunStarted:
		return fmt.Sprintf("%s on version %d", b.Cause, b.Version)
	case *events.RunEnded:
		return string(b.Status) + unlessZero(" %s", b.Reason) + unlessZero(": %s", b.Detail)
	case *events.StatusChanged:
		return string(b.Status) + unlessZero(" (recovered: %t)", b.Recovered)
	case *events.SignalReceived:
		return string(b.Signal)
	case *events.WaitEnded:
		return "by " + string(b.By) + unlessZero(" %d", b.Signal)
	case *events.ApprovalDecided:
		return b.Message + unlessZero(" %s", b.Arguments)
	case *events.ModelReplied:
		return string(b.Error)
	case *events.ActionStarted:
		return b.Action + unlessZero(" with the budget %s", strings.TrimPrefix(string(protocol.Marshal(b.Budget)), "{}"))
	case *events.ActionFinished:
		text := cmp.Or(string(b.Error), "ok") + unlessZero(" (reuses event %d)", b.Reuses)
		if b.Spent != nil {
			text += fmt.Sprintf(" (charged %d tokens)", b.Spent.Usage.Tokens())
		}
		return text + unlessZero(": %s", b.Output)
	}
	return ""
}
