package protocol

// Role is what a set of credentials may do.
type Role string

// The roles.
const (
	// RoleClient submits, reads and signals.
	RoleClient Role = "client"
	// RoleApprover also decides on actions.
	RoleApprover Role = "approver"
	// RoleAdmin also decides on new versions, deploys and deletes.
	RoleAdmin Role = "admin"
	// RoleTool only serves subjects under ToolsPrefix, and completes calls.
	RoleTool Role = "tool"
)

// Access says who may send a request, and where.
type Access struct {
	Subject string
	Roles   []Role
	// AdminSubject, if set, is where a node hears an admin's request to Subject.
	// NATS does not tell a node who sent a request, so this is how it recognises an admin.
	AdminSubject string
}
