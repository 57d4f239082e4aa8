package service

import "github.com/skein/skein/protocol"

// Who may call an operation.
var (
	clients   = []protocol.Role{protocol.RoleClient, protocol.RoleApprover, protocol.RoleAdmin}
	approvers = []protocol.Role{protocol.RoleApprover, protocol.RoleAdmin}
	tools     = []protocol.Role{protocol.RoleTool, protocol.RoleAdmin}
	admins    = []protocol.Role{protocol.RoleAdmin}
)

// The operations. A row gives an operation its NATS endpoint and its grants in the NATS accounts.
// After adding one, run go test ./natsconf -run Sample -update, and describe it in docs/nats-api.md.
var (
	Run        = define(protocol.SubjectRun, clients, (*Service).run, "Start a thread, and reply once it has ended, waits or is suspended.")
	Submit     = define(protocol.SubjectSubmit, clients, (*Service).submit, "Start a thread, and reply once it is on disk.")
	Wait       = define(protocol.SubjectWait, clients, (*Service).wait, "Reply once a thread has ended, waits or is suspended.")
	Thread     = define(protocol.SubjectThread, clients, (*Service).thread, "Read a thread.")
	Threads    = define(protocol.SubjectThreads, clients, (*Service).threads, "List threads, newest first.")
	Events     = define(protocol.SubjectEvents, clients, (*Service).events, "Read a page of a thread's events.")
	Blob       = define(protocol.SubjectBlob, clients, (*Service).blob, "Read part of a value that events name by its hash.")
	Attachment = define(protocol.SubjectAttachment, clients, (*Service).attachment, "Read an image or a PDF of a thread.")
	Signal     = define(protocol.SubjectSignal, clients, (*Service).signal, "Send a thread a message or another signal.")
	Fork       = define(protocol.SubjectFork, clients, (*Service).fork, "Start a thread from part of another's history.")
	Score      = define(protocol.SubjectScore, clients, (*Service).score, "Score a thread's latest answer, from 0 to 1.")
	Approvals  = define(protocol.SubjectApprovals, clients, (*Service).approvals, "List the calls that wait for approval.")
	Stats      = define(protocol.SubjectStats, clients, (*Service).stats, "Sum up outcomes, tokens and cost.")
	Status     = define(protocol.SubjectStatus, clients, (*Service).status, "Describe the nodes, partitions and streams.", duringRestore)
	Versions   = define(protocol.SubjectVersions, clients, (*Service).versions, "List the orchestrator's versions.")
	Search     = define(protocol.SubjectMemorySearch, clients, (*Service).searchMemory, "Search the documents in memory.")

	Decide   = define(protocol.SubjectApproval, approvers, (*Service).decide, "Approve or deny a call.", adminsHeardAt(protocol.SubjectAdminApproval))
	Complete = define(protocol.SubjectComplete, tools, (*Service).complete, "Give the late result of a call, by its idempotency key.")

	Check        = define(protocol.SubjectCheck, admins, (*Service).check, "Put source through the deploy gate, and deploy nothing.")
	Deploy       = define(protocol.SubjectDeploy, admins, (*Service).deploy, "Make source the next version, if it passes the gate.")
	Rollback     = define(protocol.SubjectRollback, admins, (*Service).rollback, "Take the newest version out of service.")
	Reset        = define(protocol.SubjectReset, admins, (*Service).reset, "Make version 0 active.")
	Evaluate     = define(protocol.SubjectEvaluate, admins, (*Service).evaluate, "Take the next step of comparing a candidate with what is in service.")
	Improve      = define(protocol.SubjectImprove, admins, (*Service).improve, "Start the self-improvement mission on a thread's failure.")
	AddMemory    = define(protocol.SubjectMemoryAdd, admins, (*Service).addMemory, "Add a document to memory.")
	DeleteMemory = define(protocol.SubjectMemoryDelete, admins, (*Service).deleteMemory, "Erase documents from memory.")
	Reload       = define(protocol.SubjectReload, admins, (*Service).reload, "Have every node read its configuration again.")
	Verify       = define(protocol.SubjectVerify, admins, (*Service).verify, "Read all stored data, and name what is damaged.")
	Delete       = define(protocol.SubjectDelete, admins, (*Service).delete, "Erase threads that have ended.")
	Backup       = define(protocol.SubjectBackup, admins, (*Service).backup, "Read the next page of a backup.")
	Restore      = define(protocol.SubjectRestore, admins, (*Service).restore, "Do one step of a restore.", duringRestore)
)
