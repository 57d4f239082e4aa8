package service

import "github.com/skein/skein/protocol"

// Who may call an operation.
var (
	clients   = []protocol.Role{protocol.RoleClient, protocol.RoleApprover, protocol.RoleAdmin}
	approvers = []protocol.Role{protocol.RoleApprover, protocol.RoleAdmin}
	tools     = []protocol.Role{protocol.RoleTool, protocol.RoleAdmin}
	admins    = []protocol.Role{protocol.RoleAdmin}
)

// The operations. A row gives an operation its NATS endpoint, its grants in the NATS accounts and its HTTP route.
// Without limitedBy or ofThread (see owner_rules.go), it is closed to tokens and to keys with an owner or a list of agents.
// After adding one, run go test ./natsconf ./internal/httpapi/openapi -run 'Sample|Document' -update, and describe it in docs/nats-api.md.
var (
	Run        = define(protocol.SubjectRun, clients, (*Service).run, "Start a thread, and reply once it has ended, waits or is suspended.").limitedBy((*Service).limitGoal)
	Submit     = define(protocol.SubjectSubmit, clients, (*Service).submit, "Start a thread, and reply once it is on disk.").limitedBy((*Service).limitGoal)
	Wait       = define(protocol.SubjectWait, clients, (*Service).wait, "Reply once a thread has ended, waits or is suspended.").ofThread(threadID)
	Thread     = define(protocol.SubjectThread, clients, (*Service).thread, "Read a thread.").ofThread(threadID)
	Threads    = define(protocol.SubjectThreads, clients, (*Service).threads, "List threads, newest first.").limitedBy((*Service).limitFilter)
	Events     = define(protocol.SubjectEvents, clients, (*Service).events, "Read a page of a thread's events.").limitedBy((*Service).limitEvents)
	Blob       = define(protocol.SubjectBlob, clients, (*Service).blob, "Read part of a value that events name by its hash.").limitedBy((*Service).limitBlob)
	Attachment = define(protocol.SubjectAttachment, clients, (*Service).attachment, "Read an image or a PDF of a thread.").ofThread(func(r *protocol.AttachmentRequest) *string { return &r.ID })
	Signal     = define(protocol.SubjectSignal, clients, (*Service).signal, "Send a thread a message or another signal.").limitedBy((*Service).limitSignal)
	Fork       = define(protocol.SubjectFork, clients, (*Service).fork, "Start a thread from part of another's history.").limitedBy((*Service).limitFork)
	Score      = define(protocol.SubjectScore, clients, (*Service).score, "Score a thread's latest answer, from 0 to 1.").limitedBy((*Service).limitScore)
	Approvals  = define(protocol.SubjectApprovals, clients, (*Service).approvals, "List the calls that wait for approval.").limitedBy((*Service).limitApprovals)
	Stats      = define(protocol.SubjectStats, clients, (*Service).stats, "Sum up outcomes, tokens and cost.").limitedBy((*Service).limitStats)
	Status     = define(protocol.SubjectStatus, clients, (*Service).status, "Describe the nodes, partitions and streams.", duringRestore)
	Versions   = define(protocol.SubjectVersions, clients, (*Service).versions, "List the orchestrator's versions.")
	Schedules  = define(protocol.SubjectSchedules, clients, (*Service).schedules, "List the schedules, with their last and next times.")
	Search     = define(protocol.SubjectMemorySearch, clients, (*Service).searchMemory, "Search the documents in memory.").limitedBy((*Service).limitSearch)

	Messages = define(protocol.SubjectMessages, clients, (*Service).messages, "Read a thread's conversation.").ofThread(func(r *protocol.MessagesRequest) *string { return &r.ID })
	Stream   = define(protocol.SubjectStream, clients, (*Service).stream, "Read the next events of a thread's stream.").ofThread(func(r *protocol.StreamRequest) *string { return &r.ID })

	Decide   = define(protocol.SubjectApproval, approvers, (*Service).decide, "Approve or deny a call.", adminsHeardAt(protocol.SubjectAdminApproval)).limitedBy((*Service).limitDecision)
	Complete = define(protocol.SubjectComplete, tools, (*Service).complete, "Give the late result of a call, by its idempotency key.")

	Token     = define(protocol.SubjectToken, clients, (*Service).token, "Make a short-lived key for one end user.").limitedBy((*Service).limitToken)
	CreateKey = define(protocol.SubjectKeyCreate, admins, (*Service).createKey, "Create a named key, and show it once.")
	Keys      = define(protocol.SubjectKeys, admins, (*Service).keys, "List the keys in use.")
	RevokeKey = define(protocol.SubjectKeyRevoke, admins, (*Service).revokeKey, "Revoke a key, and the tokens that were made with it.")

	Check        = define(protocol.SubjectCheck, admins, (*Service).check, "Put source through the deploy gate, and deploy nothing.")
	Deploy       = define(protocol.SubjectDeploy, admins, (*Service).deploy, "Make source the next version, if it passes the gate.")
	Rollback     = define(protocol.SubjectRollback, admins, (*Service).rollback, "Take the newest version out of service.")
	Reset        = define(protocol.SubjectReset, admins, (*Service).reset, "Make version 0 active.")
	Evaluate     = define(protocol.SubjectEvaluate, admins, (*Service).evaluate, "Take the next step of comparing a candidate with what is in service.")
	Improve      = define(protocol.SubjectImprove, admins, (*Service).improve, "Start the self-improvement mission on threads that failed or scored low.")
	AddMemory    = define(protocol.SubjectMemoryAdd, admins, (*Service).addMemory, "Add a document to memory.")
	DeleteMemory = define(protocol.SubjectMemoryDelete, admins, (*Service).deleteMemory, "Erase documents from memory.")
	Reload       = define(protocol.SubjectReload, admins, (*Service).reload, "Have every node read its configuration again.")
	RemoveNode   = define(protocol.SubjectRemoveNode, admins, (*Service).removeNode, "Take a node that has stopped out of the cluster, and copy its replicas to the others.")
	Verify       = define(protocol.SubjectVerify, admins, (*Service).verify, "Read all stored data, and name what is damaged.")
	Delete       = define(protocol.SubjectDelete, admins, (*Service).delete, "Erase threads that have ended.")
	Backup       = define(protocol.SubjectBackup, admins, (*Service).backup, "Read the next page of a backup.")
	Restore      = define(protocol.SubjectRestore, admins, (*Service).restore, "Do one step of a restore.", duringRestore)
)
