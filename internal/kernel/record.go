package kernel

import (
	"slices"
	"time"

	"github.com/skein/skein/events"
	"github.com/skein/skein/projections"
)

// runRecord describes a run that has ended, for the supervisor.
func (k *Kernel) runRecord(run *projections.Run, endedAt time.Time) events.RunRecord {
	settings := k.state.Settings
	record := events.RunRecord{
		Thread: k.id, Seq: run.EndedSeq, Time: endedAt, Version: run.Ended.Version, Verdict: run.Ended.Verdict, Reason: run.Ended.Reason,
		Usage: run.Usage, Mission: slices.Contains(settings.Grant.Private, events.PrivateMission),
		Agent: settings.Agent, Orchestrator: run.Started.Orchestrator, Rescues: run.Rescues,
	}
	record.SampledFailure = record.Failed() && k.sampled()
	if run.Counted {
		record.Activation, record.Trial = run.Started.Activation, run.Started.Trial
	}
	return record
}
