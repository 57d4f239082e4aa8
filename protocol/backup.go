package protocol

// Requests of a backup and a restore, which only an admin may make.
const (
	SubjectBackup  = "skein.admin.backup"  // BackupRequest -> BackupPage
	SubjectRestore = "skein.admin.restore" // RestoreRequest -> Restored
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
}
