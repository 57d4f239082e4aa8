package host

// Input is what a run starts from. It does not name the thread, since a fork
// replays the run under another id.
type Input struct {
	// Goal is what the user first asked for.
	Goal string
	// History is the conversation so far: any earlier turns that the goal brought,
	// the goal, then users' messages, the model's replies and their results. It holds nothing that an earlier run
	// made up, such as instructions or nudges. Every call in it has a result.
	History []Message
	// Checkpoint is the state that an earlier run saved last, or "".
	Checkpoint  string
	Settings    Settings
	Environment Environment
}

// Environment is when and where a run works. Each run gets it afresh, and it is
// logged, so a replay sees the same. It is empty in a run recorded before skein had it.
type Environment struct {
	// Date is the day on which the run started, in UTC, such as "2027-01-31". Weekday is its name.
	Date    string `json:"date,omitzero"`
	Weekday string `json:"weekday,omitzero"`
	// Workspace is the agent's folder, and System the node's operating system and
	// architecture. Both are "" if the thread has no action that uses the folder.
	Workspace string `json:"workspace,omitzero"`
	System    string `json:"system,omitzero"`
	// AgentsMD is the text of AGENTS.md in Workspace, redacted and cut to 32 KiB, or "".
	AgentsMD string `json:"agents_md,omitzero"`
}

// Settings are those of the thread's agent, as they were when the run started.
type Settings struct {
	Agent        string
	Instructions string
	// ContextTokens is the size of the model's context window.
	ContextTokens int
	// OutputSchema is the JSON Schema that the answer must satisfy, or "".
	OutputSchema string
	// CodeSteps says whether ExecuteCodeStep is allowed.
	CodeSteps bool
	// CheckpointBytes is the longest state that SaveCheckpoint takes.
	CheckpointBytes int
}

// Status is where a thread stands.
type Status string

// The statuses. The last three are final: they end a run.
const (
	StatusCreated   Status = "created"
	StatusRunning   Status = "running"
	StatusWaiting   Status = "waiting"
	StatusSuspended Status = "suspended"
	StatusCompleted Status = "completed"
	StatusStopped   Status = "stopped"
	StatusFailed    Status = "failed"
)

// Final reports whether a thread of this status has ended.
func (s Status) Final() bool {
	return s == StatusCompleted || s == StatusStopped || s == StatusFailed
}

// Reason is why a thread failed.
type Reason string

// The reasons that an orchestrator may give. The kernel accepts a budget's or
// a model's reason only if the log bears it out, and records gave_up otherwise.
const (
	ReasonIterationLimit   Reason = "iteration_limit"
	ReasonWallClockLimit   Reason = "wall_clock_limit"
	ReasonTokenBudget      Reason = "token_budget"
	ReasonCostBudget       Reason = "cost_budget"
	ReasonNoProgress       Reason = "no_progress"
	ReasonCodeErrors       Reason = "code_errors"
	ReasonActionErrors     Reason = "action_errors"
	ReasonInvalidOutput    Reason = "invalid_output"
	ReasonModelUnavailable Reason = "model_unavailable"
	ReasonModelAuth        Reason = "model_auth"
	ReasonModelError       Reason = "model_error"
	ReasonGaveUp           Reason = "gave_up"
)

// The reasons that only the kernel gives.
const (
	ReasonInvalidGoal       Reason = "invalid_goal"
	ReasonOrchestratorError Reason = "orchestrator_error"
	ReasonPlannerContract   Reason = "planner_contract"
	ReasonCheckpointFailed  Reason = "checkpoint_failed"
	ReasonHostUnavailable   Reason = "host_unavailable"
)

// Outcome is how a run ended. Make one with Completed, Failed, FailedWith or Stopped.
type Outcome struct {
	Status Status
	Answer string
	Reason Reason
	Detail string
}

// Completed ends the run with an answer, which may not be blank and must
// satisfy Settings.OutputSchema.
func Completed(answer string) Outcome { return Outcome{Status: StatusCompleted, Answer: answer} }

// Failed ends the run with the reason gave_up. Detail is a sentence for people.
func Failed(detail string) Outcome { return FailedWith(ReasonGaveUp, detail) }

// FailedWith ends the run with a reason that programs can act on.
func FailedWith(reason Reason, detail string) Outcome {
	return Outcome{Status: StatusFailed, Reason: reason, Detail: detail}
}

// Stopped ends the run without an answer, as Signals.Stop asks.
func Stopped() Outcome { return Outcome{Status: StatusStopped} }

// Signals is what people have sent to a running thread.
type Signals struct {
	// Stop asks the run to return Stopped. Calls in flight have been cancelled,
	// and the kernel ends a run that starts another or does not return at once.
	Stop bool
	// Messages steer the run. They belong in the next request as they are. Besides users' messages,
	// they hold what approvers said, and the model's replies to messages that came while a call waited.
	Messages []Message
}

// Budget is what a thread has spent since its goal, follow-up or retry, beside
// its limits. A limit of zero is no limit.
type Budget struct {
	// Iterations counts model calls that are not asides.
	Iterations    int
	MaxIterations int
	Tokens        int
	MaxTokens     int
	USD           float64
	MaxUSD        float64
	// Seconds leaves out time spent waiting or suspended.
	Seconds    float64
	MaxSeconds float64
	// Exhausted names the limit that has been reached, or is "". The kernel
	// ends a run that asks the model again after that.
	Exhausted Reason
}

// Doc is a document from memory.
type Doc struct {
	ID    string `json:"id"`
	Type  string `json:"type"`
	Title string `json:"title"`
	Text  string `json:"text"`
}
