package natsconf

import (
	_ "embed" // for the template
	"slices"
	"strings"
	"text/template"

	"github.com/skein/skein/protocol"
)

// Role is what a set of credentials may do.
type Role = protocol.Role

// The roles.
const (
	// Client submits, reads and signals.
	Client = protocol.RoleClient
	// Approver also decides on actions.
	Approver = protocol.RoleApprover
	// Admin also decides on new versions, deploys and deletes.
	Admin = protocol.RoleAdmin
	// Tool only serves subjects under protocol.ToolsPrefix, and completes calls.
	Tool = protocol.RoleTool

	// node and route are users whose credentials never leave the process.
	node  Role = "node"
	route Role = "route"
)

// Roles lists the roles that have a context file.
func Roles() []Role { return []Role{Admin, Approver, Client, Tool} }

// forever is how long a server keeps the reply route to a requester in another
// account, in place of its default of two minutes. It forgets the route sooner
// if the requester disconnects.
const forever = "87600h"

// export is a subject of the node's account that other accounts may send to.
type export struct {
	Subject string
	Roles   []Role
	// Streamed lets one request have many replies.
	Streamed bool
	// Threshold replaces the server's default for how long a reply may take.
	Threshold string
}

// grant lets roles send to Subject, which the node hears as AtNode.
type grant struct {
	Subject, AtNode string
	Roles           []Role
}

// callers are the roles that make requests.
func callers() []Role { return []Role{Client, Approver, Admin} }

// exports returns what the node's account offers. The grants narrow it for each role.
func exports() []export {
	all := callers()
	return []export{
		{Subject: protocol.SubjectGoals, Roles: all},
		{Subject: "skein.api.>", Roles: append(callers(), Tool), Threshold: forever},
		{Subject: protocol.AdminPrefix + ">", Roles: []Role{Admin}, Threshold: forever},
		{Subject: guardPrefix + ">", Roles: all},
		{Subject: "$SRV.>", Roles: all, Streamed: true},
		{Subject: "$JS.API.INFO", Roles: all},
		{Subject: "$JS.API.*.*." + protocol.ResultsStream, Roles: all},
		{Subject: "$JS.API.CONSUMER.*." + protocol.ResultsStream + ".*", Roles: all},
		{Subject: "$JS.API.CONSUMER.MSG.NEXT." + protocol.ResultsStream + ".*", Roles: all, Streamed: true, Threshold: "1h"},
		{Subject: "$JS.ACK.>", Roles: all},
	}
}

// grants lists every subject that a role can reach: the operations, the queue of goals and the results' stream.
func grants(operations []protocol.Access) []grant {
	const results = protocol.ResultsStream
	all := callers()
	table := []grant{{protocol.SubjectGoals, protocol.SubjectGoals, all}}
	for _, operation := range operations {
		if !strings.HasPrefix(operation.Subject, protocol.AdminPrefix) {
			table = append(table, grantsOf(operation)...)
		}
	}
	for _, subject := range []string{
		"$SRV.>",
		// Client libraries ask for this one before anything else. Importing it also keeps the
		// server from answering the rest of the JetStream API with "not enabled".
		"$JS.API.INFO",
		"$JS.API.STREAM.INFO." + results,
		"$JS.API.CONSUMER.NAMES." + results,
		"$JS.API.CONSUMER.LIST." + results,
		"$JS.API.CONSUMER.INFO." + results + ".*",
		"$JS.API.CONSUMER.DELETE." + results + ".*",
		"$JS.API.CONSUMER.MSG.NEXT." + results + ".*",
		"$JS.ACK." + results + ".>",
		"$JS.ACK._.*." + results + ".>", // the longer form, which names a domain and an account
	} {
		table = append(table, grant{subject, subject, all})
	}
	for _, subject := range []string{
		"$JS.API.CONSUMER.CREATE." + results,
		"$JS.API.CONSUMER.CREATE." + results + ".>",
		"$JS.API.CONSUMER.DURABLE.CREATE." + results + ".*",
	} {
		table = append(table, grant{subject, checkPrefix + strings.TrimPrefix(subject, consumerAPI), all})
	}
	// One wildcard covers all of the admins' operations, so that a new one needs no change to a user's own NATS.
	return append(table, grantsOf(protocol.Access{Subject: protocol.AdminPrefix + ">", Roles: []Role{Admin}})...)
}

// grantsOf routes each role's request to the node or, if the role may not send it, to a refusal that says so.
func grantsOf(operation protocol.Access) (table []grant) {
	for _, role := range callers() {
		atNode := operation.Subject
		if !slices.Contains(operation.Roles, role) {
			atNode = refusePrefix + operation.Subject
		} else if role == Admin && operation.AdminSubject != "" {
			atNode = operation.AdminSubject
		}
		table = append(table, grant{operation.Subject, atNode, []Role{role}})
	}
	return table
}

//go:embed skein.conf.tmpl
var confTemplate string

// serverConf returns the settings and accounts in nats-server's configuration
// language. password gives the text that stands for a user's password.
func serverConf(operations []protocol.Access, password func(Role) string) (string, error) {
	account := func(role Role) string { return "SKEIN_" + strings.ToUpper(string(role)) }
	conf, err := template.New("skein.conf").Funcs(template.FuncMap{
		"password": password,
		"account":  account,
		"accounts": func(roles []Role) string {
			var names []string
			for _, role := range roles {
				names = append(names, account(role))
			}
			return strings.Join(names, ", ")
		},
	}).Parse(confTemplate)
	if err != nil {
		return "", err
	}
	type caller struct {
		Role    Role
		Imports []grant
	}
	data := struct {
		MaxPayload, MaxPending int
		Tools, Forever         string
		// ToolRequests are the operations that a tool may call.
		ToolRequests []string
		Feeds        []string
		Exports      []export
		Callers      []caller
	}{
		MaxPayload: protocol.MaxMessageBytes,
		MaxPending: 8 * protocol.MaxMessageBytes,
		Tools:      protocol.ToolsPrefix + ">",
		Forever:    forever,
		Feeds:      []string{protocol.ResultsPrefix + ">", protocol.EventsPrefix + ">", protocol.TextPrefix + ">"},
		Exports:    exports(),
	}
	for _, role := range callers() {
		imports := slices.DeleteFunc(grants(operations), func(g grant) bool { return !slices.Contains(g.Roles, role) })
		data.Callers = append(data.Callers, caller{role, imports})
	}
	for _, operation := range operations {
		if slices.Contains(operation.Roles, Tool) {
			data.ToolRequests = append(data.ToolRequests, operation.Subject)
		}
	}
	var text strings.Builder
	err = conf.Execute(&text, data)
	return text.String(), err
}
