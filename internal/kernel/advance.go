package kernel

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
)

// run is what the kernel has under way for the open run. None of it is stored.
type run struct {
	orchestrator *session
	code         *session
	jobs         []*job
	// ending is how the run will end once its actions in flight have.
	ending *events.RunEnded
	// stopBy is when a run that was told to stop is ended by force.
	stopBy time.Time
	// agentsMDRead says that AGENTS.md has been read for this run.
	agentsMDRead bool
	// alone has the next session start in a worker of its own.
	alone bool
	// lost counts the sessions lost since the run last made a new call.
	lost int
	// parallel says whether the calls of batch parallelOf may run at once.
	parallel   bool
	parallelOf int
	// hasTools says that the node's servers have listed their tools.
	hasTools bool
	// awaitedAgent says that the thread has waited for the nodes to agree on whether its agent exists.
	awaitedAgent bool
	// serverUpFor is the seq of the approval whose call's server was last seen to be up.
	serverUpFor int
	edit        checkedEdit
}

type jobKind uint8

const (
	// callJob answers the pending host call, such as a model call or a search of memory.
	callJob jobKind = iota
	previewJob
	actionJob
	childJob
	stopJob
	parentJob
	serverJob
	replyJob
)

type job struct {
	id    ID
	kind  jobKind
	index int // of the call in its batch; for a serverJob, the seq of its approval
	// askAgain says that a child has moved since the job began, so that word of its waiting may be stale.
	askAgain bool
	// repeat says that an earlier try of the action was cut off.
	repeat bool
	// result is what a stopJob records for its call, once the child has stopped.
	result *events.ActionFinished
}

func (k *Kernel) startJob(kind jobKind, index int) ID {
	j := &job{id: k.newID(), kind: kind, index: index}
	k.jobs = append(k.jobs, j)
	return j.id
}

// finishJob returns nil if the job was cancelled.
func (k *Kernel) finishJob(now time.Time, id ID) *job {
	k.setTime(now)
	i := slices.IndexFunc(k.jobs, func(j *job) bool { return j.id == id })
	if i < 0 {
		return nil
	}
	j := k.jobs[i]
	k.jobs = slices.Delete(k.jobs, i, i+1)
	return j
}

func (k *Kernel) hasJob(kind jobKind) bool {
	return slices.ContainsFunc(k.jobs, func(j *job) bool { return j.kind == kind })
}

// cancelJobs cancels the jobs that drop selects, and returns the indexes of the actions among them that had not begun.
func (k *Kernel) cancelJobs(drop func(*job) bool) (notStarted []int) {
	k.jobs = slices.DeleteFunc(k.jobs, func(j *job) bool {
		switch {
		case !drop(j):
			return false
		case !k.withdraw(j.id):
			k.do(Cancel{j.id})
		case j.kind == actionJob:
			notStarted = append(notStarted, j.index)
		}
		return true
	})
	return notStarted
}

// advance does all that the state calls for.
func (k *Kernel) advance() {
	k.advancedAt = k.now
	for k.awake && k.state.Created != nil && k.step() {
	}
}

// step makes one move, and reports whether another may follow from it.
func (k *Kernel) step() bool {
	s := k.state
	switch {
	case !s.Running():
		return s.Due != "" && k.stepDue()
	case k.draining && k.ending == nil:
		k.Flush()
		return false
	case s.Status == host.StatusRunning && !k.parentNotified():
		return false
	case s.Stop:
		return k.stepStop()
	case k.outOfTime():
		return k.endRun(k.overBudget(host.ReasonWallClockLimit))
	case k.ending != nil:
		return !k.hasJob(actionJob) && k.endRun(*k.ending)
	case s.Suspend:
		k.stopAwaitingServer()
		k.endSessions()
		if len(k.jobs) == 0 {
			k.park(host.StatusSuspended)
		}
		return false
	}
	if step := s.Run.Pending(); step != nil {
		return k.stepCall(step)
	}
	return k.proceed() && k.stepSession()
}

// stepDue starts the run that is due, unless a signal forbids it. It does so
// while draining too: only a thread that is marked as running is recovered.
func (k *Kernel) stepDue() bool {
	s := k.state
	switch {
	case s.Suspend && !s.Stop:
		k.park(host.StatusSuspended)
		return false
	case s.Stop && s.Parent != "" && !k.proceed():
		k.Flush()
		return false
	case s.Stop:
		k.emit(&events.StatusChanged{Status: host.StatusStopped})
		k.publishResult()
		return false
	case s.Due == events.CauseReview:
		return k.stepReview()
	}
	k.startRun(s.Due)
	return true
}

func (k *Kernel) startRun(cause events.Cause) {
	s := k.state
	var settings *events.Settings
	if cause == events.CauseFollowUp || cause == events.CauseRetry || cause == events.CauseFork || cause == events.CauseGoal && s.Forked != nil {
		settings = k.newSettings()
	}
	var code events.Code
	switch {
	case cause == events.CauseRescue:
		code = k.world.Rescuer(s.Run.Started.Code)
	case cause == events.CauseFork && s.Settings.Version == nil:
		code = s.Run.Started.Code
	default:
		code = k.world.Pick(cmp.Or(settings, &s.Settings).Orchestrator, s.Settings.Version, fmt.Sprint(s.Nonce, s.Seq))
	}
	if cause == events.CauseRescue || s.Forked != nil {
		code.Activation, code.Trial = 0, 0
	}
	k.emit(&events.RunStarted{
		Code: code, Note: k.world.Notes(code.Source).Agents[s.Settings.Agent],
		Engine: k.world.Engine(), Cause: cause, Settings: settings, Environment: k.environment(settings),
	})
}

// proceed comes before any work. It marks the thread as running, and reports
// false while a parent that may be waiting has yet to hear of that, or the node's tools are not known yet.
func (k *Kernel) proceed() bool { return k.markRunning() && k.toolsListed() }

// markRunning is proceed for a step that needs no tools.
func (k *Kernel) markRunning() bool {
	if k.state.Status != host.StatusRunning {
		k.emit(&events.StatusChanged{Status: host.StatusRunning})
	}
	return k.parentNotified()
}

// park leaves the thread with nothing in memory that its log does not hold.
func (k *Kernel) park(status host.Status) {
	k.endSessions()
	if k.state.Status != status {
		k.emit(&events.StatusChanged{Status: status})
		k.publishResult()
	}
	k.Flush()
}
