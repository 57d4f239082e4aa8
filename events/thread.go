package events

import (
	"github.com/go-json-experiment/json/jsontext"

	"github.com/skein/skein/host"
	"github.com/skein/skein/protocol"
)

// ThreadCreated is every thread's first event.
type ThreadCreated struct {
	Format   int           `json:"format"`
	Goal     protocol.Goal `json:"goal"`
	Settings Settings      `json:"settings"`
	// Nonce is part of every idempotency key, so that no other data folder makes the same ones.
	Nonce string `json:"nonce"`
	// Parent spawned this thread, which is Depth spawns away from a user's goal.
	Parent string `json:"parent,omitzero"`
	Depth  int    `json:"depth,omitzero"`
	// Inherited holds the lists of actions by which the goals of its ancestors were narrowed. They bind it too.
	Inherited [][]string `json:"inherited,omitempty"`
	// By names the key or token that submitted the goal. It is empty if the goal came another way, such as over NATS.
	By string `json:"by,omitzero"`
	// Traceparent is the W3C trace context that the goal came with.
	Traceparent string `json:"traceparent,omitzero"`
}

// Settings are the agent's, narrowed by the goal. They are recorded so that a thread replays the same under any
// configuration. A later configuration takes actions away at once. Its other changes apply from the next run.
type Settings struct {
	Agent        string `json:"agent"`
	Instructions string `json:"instructions,omitzero"`
	// Model is a name under [models], or "" for [model].
	Model           string          `json:"model,omitzero"`
	ContextTokens   int             `json:"context_tokens,omitzero"`
	OutputSchema    string          `json:"output_schema,omitzero"`
	Workspace       string          `json:"workspace,omitzero"`
	Budget          protocol.Budget `json:"budget"`
	Grant           Grant           `json:"grant,omitzero"`
	CodeSteps       bool            `json:"code_steps,omitzero"`
	CheckpointBytes int             `json:"checkpoint_bytes"`
	// ConfirmWrites makes every call that is not a read ask for approval. It is set in a fork that is not live.
	ConfirmWrites bool `json:"confirm_writes,omitzero"`
	// ModelPinned says that a fork chose Model, so later runs do not take the agent's.
	ModelPinned bool `json:"model_pinned,omitzero"`
	// Orchestrator names the loop of the thread's runs. It is empty for protocol.MainOrchestrator.
	Orchestrator string `json:"orchestrator,omitzero"`
	// Version pins the thread's runs to one version. By default each takes the active one.
	Version *int `json:"version,omitzero"`
	// Evaluation is set in a run of an evaluation.
	Evaluation *Evaluation `json:"evaluation,omitzero"`
}

// Grant says which actions a thread has. The zero Grant has all but the private ones.
type Grant struct {
	// Allow holds lists of names and globs. An action must match every list.
	Allow [][]string `json:"allow,omitempty"`
	// Withhold holds names and globs that the thread may not use, whatever Allow says.
	Withhold []string `json:"withhold,omitempty"`
	// Permissions are the agent's, by name or glob. They are weighed with the node's: the strictest wins.
	Permissions map[string]Permission `json:"permissions,omitempty"`
	// Delegates holds the description of each agent that spawn_thread may name.
	Delegates map[string]string `json:"delegates,omitempty"`
	// Private names sets of actions that only the runtime hands out. Allow does not narrow them.
	Private []string `json:"private,omitempty"`
}

// The private sets of actions.
const (
	// PrivateOutput reads the rest of a long output.
	PrivateOutput = "output"
	// PrivateMission reads failed threads and the orchestrator, and proposes a version.
	PrivateMission = "mission"
)

// Permission is the policy for an action.
type Permission string

// The permissions, from the loosest to the strictest.
const (
	Allow Permission = "allow"
	Ask   Permission = "ask"
	Deny  Permission = "deny"
)

// ThreadForked follows the events that a fork copied from another thread.
type ThreadForked struct {
	From string `json:"from"`
	At   int    `json:"at"`
	// Nonce and Settings replace the original's.
	Nonce    string   `json:"nonce"`
	Settings Settings `json:"settings"`
	// Edited says that the result in event At was replaced, and Message that a message was added.
	Edited  bool `json:"edited,omitzero"`
	Message bool `json:"message,omitzero"`
	// Request is the hash of what was asked for, so that asking again starts nothing.
	Request string `json:"request"`
	// By names the key or token that asked, if one did.
	By string `json:"by,omitzero"`
}

// ThreadDeleted is all that is left of a deleted thread. It keeps the id taken.
type ThreadDeleted struct{}

// StatusChanged records that a thread waits, is suspended or runs again, or
// that it ended with no run open: stopped before one began, or refused.
type StatusChanged struct {
	Status host.Status `json:"status"`
	Reason host.Reason `json:"reason,omitzero"`
	Detail string      `json:"detail,omitzero"`
	// Recovered says that a node has picked up a running thread. The time since the event before is not charged to its budget.
	Recovered bool `json:"recovered,omitzero"`
}

// SignalReceived records a signal, before it is acknowledged.
type SignalReceived struct {
	Signal protocol.SignalKind `json:"signal"`
	Name   string              `json:"name,omitzero"`
	Text   string              `json:"text,omitzero"`
	Key    string              `json:"key,omitzero"`
	// Attachments are a message's. Their data is in the thread's blobs.
	Attachments []protocol.Attachment `json:"attachments,omitempty"`
	// By names the key or token that sent it, if one did.
	By string `json:"by,omitzero"`
}

// Cause is why a run started.
type Cause string

// The causes. The first three start with a fresh budget.
const (
	CauseGoal     Cause = "goal"
	CauseFollowUp Cause = "follow_up"
	CauseRetry    Cause = "retry"
	CauseFork     Cause = "fork"
	// CauseRescue follows a run that faulted or whose version was rolled back. It is on that version's parent.
	CauseRescue Cause = "rescue"
	// CauseReview starts no run, and is found only in RunEnded.Next. The version is on probation: if it is
	// rolled back in the next moments the thread is rescued, and otherwise a StatusChanged ends it as the run ended.
	CauseReview Cause = "review"
	// CauseEngine follows a run that another engine recorded and this one could not replay.
	CauseEngine Cause = "engine"
)

// Code names the source that a run executes.
type Code struct {
	// Orchestrator is empty for protocol.MainOrchestrator.
	Orchestrator string `json:"orchestrator,omitzero"`
	Version      int    `json:"version"`
	// Source is the hash of the blob that holds the files.
	Source string `json:"source"`
	// Activation is the event of the versions' log that put the version in
	// service. It is zero where the run is not to count for or against it.
	Activation int `json:"activation,omitzero"`
	// Trial is the activation of the canary that was on trial, whether the run is on the canary or on its parent.
	Trial int `json:"trial,omitzero"`
}

// RunStarted begins a run. Messages that wait enter the history here.
type RunStarted struct {
	Code
	// Note is the version's note for the agent, which is added to its instructions.
	Note   string `json:"note,omitzero"`
	Engine string `json:"engine"`
	Cause  Cause  `json:"cause"`
	// Settings replace the thread's. They are set if its agent has changed since the run before.
	Settings *Settings `json:"settings,omitzero"`
	// Environment lacks AgentsMD, which is that of the thread's latest AgentsMDRead. Format 1 has none.
	Environment host.Environment `json:"environment,omitzero"`
}

// AgentsMDRead records the workspace's AGENTS.md, before a run's first host call, if it has changed since the run before.
type AgentsMDRead struct {
	Text string `json:"text"`
}

// Verdict is what the end of a run says about its version.
type Verdict string

// The verdicts.
const (
	// VerdictAnswer clears the version's count of failures.
	VerdictAnswer Verdict = "answer"
	// VerdictFault is the version's own doing: a panic, a runaway, a divergence or a broken rule.
	VerdictFault Verdict = "fault"
	// VerdictSuspect is a failure that the version may have caused.
	VerdictSuspect Verdict = "suspect"
	// VerdictNeutral says nothing about the version: an outage, a stop or a budget.
	VerdictNeutral Verdict = "neutral"
)

// RunEnded ends a run. Every call before it has a result.
type RunEnded struct {
	Version int            `json:"version"`
	Status  host.Status    `json:"status"`
	Answer  string         `json:"answer,omitzero"`
	Output  jsontext.Value `json:"output,omitzero"`
	Reason  host.Reason    `json:"reason,omitzero"`
	Detail  string         `json:"detail,omitzero"`
	Verdict Verdict        `json:"verdict"`
	// Returned is the hash of the Outcome that Run returned, for replay to
	// compare. It is empty where the kernel ended the run.
	Returned string `json:"returned,omitzero"`
	// Next is set if the thread does not end here, but carries on in a run of that cause.
	Next Cause `json:"next,omitzero"`
}
