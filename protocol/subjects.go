package protocol

// Subjects that carry no reply from a node.
const (
	// SubjectGoals takes a Goal. A stream holds it until its thread is on disk.
	SubjectGoals = "skein.goals"
	// ResultsPrefix, with a thread's id, carries the Thread each time it ends, waits or is suspended.
	ResultsPrefix = "skein.results."
	// EventsPrefix, with a thread's id, carries JSON arrays of stored events, at most once.
	EventsPrefix = "skein.events."
	// TextPrefix, with a thread's id, carries each TextPiece of a reply as the model writes it.
	TextPrefix = "skein.text."
	// ResultsStream keeps what is published under ResultsPrefix, for durable consumers.
	ResultsStream = "SKEIN_RESULTS"
)

// Requests that every role but a tool may make, as request -> reply.
const (
	SubjectRun          = "skein.api.run"           // Goal -> Thread, once it has settled
	SubjectSubmit       = "skein.api.submit"        // Goal -> Thread, once it is on disk
	SubjectWait         = "skein.api.wait"          // ThreadRequest -> Thread, once it has settled
	SubjectThread       = "skein.api.thread"        // ThreadRequest -> Thread
	SubjectThreads      = "skein.api.threads"       // Filter -> ThreadPage
	SubjectEvents       = "skein.api.events"        // EventsRequest -> EventPage
	SubjectAttachment   = "skein.api.attachment"    // AttachmentRequest -> Attachment
	SubjectBlob         = "skein.api.blob"          // BlobRequest -> BlobPart
	SubjectSignal       = "skein.api.signal"        // Signal -> Thread
	SubjectFork         = "skein.api.fork"          // Fork -> Thread, once it is on disk
	SubjectApprovals    = "skein.api.approvals"     // ApprovalFilter -> ApprovalPage
	SubjectSchedules    = "skein.api.schedules"     // nothing -> Schedules
	SubjectStats        = "skein.api.stats"         // StatsRequest -> Stats
	SubjectStatus       = "skein.api.status"        // nothing -> Status
	SubjectVersions     = "skein.api.versions"      // VersionsRequest -> Versions
	SubjectMemorySearch = "skein.api.memory.search" // MemoryQuery -> Documents
)

// SubjectApproval takes a Decision from an approver or an admin, and replies with the Thread.
const SubjectApproval = "skein.api.approval"

// SubjectComplete takes a Completion from a tool or an admin, and replies with Completed.
const SubjectComplete = "skein.api.complete"

// Requests that only an admin may make.
const (
	AdminPrefix = "skein.admin."
	// SubjectAdminApproval is where a node hears an admin's request to
	// SubjectApproval, which is how it tells an admin from an approver.
	SubjectAdminApproval = "skein.admin.approval"
	SubjectCheck         = "skein.admin.check"         // Deploy -> GateReport
	SubjectDeploy        = "skein.admin.deploy"        // Deploy -> Deployed
	SubjectRollback      = "skein.admin.rollback"      // Rollback -> Versions
	SubjectReset         = "skein.admin.reset"         // Reset -> Versions
	SubjectImprove       = "skein.admin.improve"       // Improve -> the mission's Thread, once it is on disk
	SubjectDelete        = "skein.admin.delete"        // Delete -> Deleted
	SubjectMemoryAdd     = "skein.admin.memory.add"    // Document -> Document
	SubjectMemoryDelete  = "skein.admin.memory.delete" // DocumentIDs -> DocumentIDs
)

// ToolsPrefix starts the subject of every action and hook that is served over NATS.
const ToolsPrefix = "tools."

// HeaderTimeout on SubjectRun or SubjectWait says how long the sender listens, as a duration such as "10s".
const HeaderTimeout = "Skein-Timeout"

// Headers of a request to an action or a hook.
const (
	HeaderIdempotencyKey = "Skein-Idempotency-Key"
	HeaderLabels         = "Skein-Labels"
)
