package protocol

// Requests of a backup, a restore and a verification, which only an admin may make.
const (
	SubjectBackup  = "skein.admin.backup"  // BackupRequest -> BackupPage
	SubjectRestore = "skein.admin.restore" // RestoreRequest -> Restored
	SubjectVerify  = "skein.admin.verify"  // {} -> Verification
)

// BackupRequest starts a backup, or with the Cursor of the page before carries it on. Any node may answer.
type BackupRequest struct {
	Cursor string `json:"cursor,omitzero"`
}

// BackupPage is the next part of a backup.
type BackupPage struct {
	Format int    `json:"format"`
	Data   []byte `json:"data"`
	// Cursor is empty on the last page.
	Cursor string `json:"cursor,omitzero"`
	// Done of about Total stored messages have been read.
	Done  int `json:"done"`
	Total int `json:"total"`
	// Lacks is what the stored data has lost, and the backup therefore lacks.
	Lacks []Damage `json:"lacks,omitempty"`
}

// RestoreStep is what a RestoreRequest asks for.
type RestoreStep string

// The steps, in order. From the first until the last, nodes refuse all other work.
const (
	RestoreBegin  RestoreStep = "begin"
	RestorePage   RestoreStep = "page"
	RestoreFinish RestoreStep = "finish"
)

// RestoreRequest is one step of a restore. None may be sent twice.
type RestoreRequest struct {
	Step RestoreStep `json:"step"`
	// Format is the sender's, which must be the node's.
	Format int    `json:"format"`
	Data   []byte `json:"data,omitzero"`
}

// Restored counts what a restore has brought back.
type Restored struct {
	// Threads leaves out those made from queued goals, which Goals counts.
	Threads int `json:"threads"`
	Goals   int `json:"goals"`
	// Suspended counts the threads of both kinds that wait to be resumed.
	Suspended int `json:"suspended"`
	// Lacks is what was lost before the backup was made.
	Lacks []Damage `json:"lacks,omitempty"`
}

// Verification is what a reading of all the stored data found.
type Verification struct {
	// Threads counts those that were read, and Rebuilt those whose record in the index was made again.
	Threads int      `json:"threads"`
	Rebuilt int      `json:"rebuilt"`
	Damage  []Damage `json:"damage,omitempty"`
}

// Damage is something that the stored data has lost.
type Damage struct {
	// Thread is empty if the loss is not one thread's.
	Thread string `json:"thread,omitzero"`
	// Events says that the thread's events are lost, so it cannot be read or go on. Its id stays taken.
	Events bool   `json:"events,omitzero"`
	Detail string `json:"detail"`
}

func (d Damage) String() string {
	if d.Thread == "" {
		return d.Detail
	}
	return "thread " + d.Thread + ": " + d.Detail
}
