package kernel

import (
	"runtime"
	"slices"
	"time"

	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/kernel/policy"
)

// ReadAgentsMD reads AGENTS.md in a workspace. Report to AgentsMDDone.
type ReadAgentsMD struct {
	Job       ID
	Workspace string
}

func (ReadAgentsMD) effect() {}

// environment returns what a new run is told of when and where it works, less AGENTS.md. Changed holds its settings, if they are new.
func (k *Kernel) environment(changed *events.Settings) host.Environment {
	rights := k.Rights()
	if changed != nil {
		rights = currentRights(k.world, *changed, k.world.Agent(changed.Agent))
	}
	today := k.now
	if mark := k.state.Settings.Evaluation; mark != nil && len(mark.Dates) > 0 {
		if recorded, err := time.Parse(time.DateOnly, mark.Dates[min(len(k.state.Answers), len(mark.Dates)-1)]); err == nil {
			today = recorded
		}
	}
	environment := host.Environment{Date: today.Format(time.DateOnly), Weekday: today.Weekday().String()}
	if rights.Workspace != "" && slices.ContainsFunc(policy.WorkspaceActions(), rights.view.Offer().Surface.Has) {
		environment.Workspace, environment.System = rights.Workspace, runtime.GOOS+"/"+runtime.GOARCH
	}
	return environment
}

// awaitAgentsMD starts to read the file if the run needs it, and reports whether the run must wait.
// Once a run has made a host call, its input can no longer change.
func (k *Kernel) awaitAgentsMD() bool {
	run := k.state.Run
	workspace := run.Started.Environment.Workspace
	if workspace == "" || k.agentsMDRead || len(run.Steps) > 0 {
		return false
	}
	if !k.hasJob(callJob) {
		k.do(ReadAgentsMD{Job: k.startJob(callJob, 0), Workspace: workspace})
	}
	return true
}

// AgentsMDDone takes the text that a ReadAgentsMD found. It is logged only if it has changed since the last run.
func (k *Kernel) AgentsMDDone(now time.Time, job ID, text string) {
	if k.finishJob(now, job) == nil {
		return
	}
	k.agentsMDRead = true
	if text != k.state.AgentsMD {
		k.emit(&events.AgentsMDRead{Text: text})
	}
	k.advance()
}
