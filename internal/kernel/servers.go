package kernel

import (
	"time"

	"github.com/skein/skein/internal/kernel/policy"
	"github.com/skein/skein/projections"
)

// toolsListed reports whether the node's servers have listed their tools, and otherwise waits for that.
// A thread that ran earlier would be told that those tools do not exist. Commands are served meanwhile.
func (k *Kernel) toolsListed() bool {
	if k.hasTools || k.state.Stop || k.outOfTime() { // ending a run needs no tool
		return true
	}
	// A thread may have moved to a node that is yet to be reloaded. It would lose every action there.
	agentMayArrive := !k.awaitedAgent && k.world.Clustered() && k.world.Agent(k.state.Settings.Agent) == nil
	if k.hasTools = !agentMayArrive && !k.view().Offer().Incomplete; k.hasTools {
		k.stopAwaitingServer()
	} else {
		k.awaitServer("", 0)
	}
	return k.hasTools
}

// waitsForServer reports whether an approved call must wait until its server is known to be up.
// The call has not started, so its approval survives the outage, and any restart during it.
func (k *Kernel) waitsForServer(call *projections.Call, ruling policy.Ruling) bool {
	approved := call.Started == nil && call.Decision != nil && call.Decision.Approved
	if approved && ruling.Remote && (ruling.Refusal != "" || k.serverUpFor != call.ApprovalSeq) {
		k.awaitServer(call.Name, call.ApprovalSeq)
		return true
	}
	k.stopAwaitingServer() // the call may have been revoked while it waited
	return false
}

func (k *Kernel) awaitServer(action string, approval int) {
	if !k.hasJob(serverJob) {
		k.do(AwaitServer{Job: k.startJob(serverJob, approval), Action: action})
		k.Flush()
	}
}

func (k *Kernel) stopAwaitingServer() {
	if k.hasJob(serverJob) {
		k.cancelJobs(func(j *job) bool { return j.kind == serverJob })
	}
}

// ServerUp takes the end of an AwaitServer.
func (k *Kernel) ServerUp(now time.Time, id ID) {
	if j := k.finishJob(now, id); j != nil {
		k.serverUpFor, k.awaitedAgent = j.index, true
		k.advance()
	}
}
