package natsconf

import (
	_ "embed" // for the template
	"slices"
	"strings"
	"text/template"

	"github.com/skein/skein/protocol"
)

// Role is what a set of credentials may do.
type Role string

// The roles.
const (
	// Client submits, reads and signals.
	Client Role = "client"
	// Approver also decides on actions.
	Approver Role = "approver"
	// Admin also decides on new versions, deploys and deletes.
	Admin Role = "admin"
	// Tool only serves subjects under protocol.ToolsPrefix.
	Tool Role = "tool"

	// node and route are users whose credentials never leave the process.
	node  Role = "node"
	route Role = "route"
)

// Roles lists the roles that have a context file.
func Roles() []Role { return []Role{Admin, Approver, Client, Tool} }

// forever is how long a server keeps the way back to a requester in another
// account, in place of its default of two minutes. It forgets the way sooner
// if the requester disconnects.
const forever = "87600h"

// service is a subject of the node's account that other accounts may send to.
type service struct {
	Subject string
	Roles   []Role
	// Streamed lets one request have many replies.
	Streamed bool
	// Patience replaces the server's default for how long a reply may take.
	Patience string
}

// grant lets roles send to Subject, which the node hears as AtNode.
type grant struct {
	Subject, AtNode string
	Roles           []Role
}

// callers are the roles that make requests.
func callers() []Role { return []Role{Client, Approver, Admin} }

// services are the node's exports. The grants narrow them.
func services() []service {
	all := callers()
	return []service{
		{Subject: protocol.SubjectGoals, Roles: all},
		{Subject: "skein.api.>", Roles: all, Patience: forever},
		{Subject: protocol.AdminPrefix + ">", Roles: []Role{Admin}, Patience: forever},
		{Subject: guardPrefix + ">", Roles: all},
		{Subject: "$SRV.>", Roles: all, Streamed: true},
		{Subject: "$JS.API.INFO", Roles: all},
		{Subject: "$JS.API.*.*." + protocol.ResultsStream, Roles: all},
		{Subject: "$JS.API.CONSUMER.*." + protocol.ResultsStream + ".*", Roles: all},
		{Subject: "$JS.API.CONSUMER.MSG.NEXT." + protocol.ResultsStream + ".*", Roles: all, Streamed: true, Patience: "1h"},
		{Subject: "$JS.ACK.>", Roles: all},
	}
}

// grants are the table of access. A subject that is not in it is out of every role's reach.
func grants() []grant {
	const results = protocol.ResultsStream
	all := callers()
	var table []grant
	for _, subject := range []string{
		protocol.SubjectGoals, protocol.SubjectRun, protocol.SubjectSubmit, protocol.SubjectWait,
		protocol.SubjectThread, protocol.SubjectThreads, protocol.SubjectEvents, protocol.SubjectBlob,
		protocol.SubjectSignal, protocol.SubjectFork, protocol.SubjectApprovals, protocol.SubjectStats,
		protocol.SubjectStatus, protocol.SubjectVersions, protocol.SubjectMemorySearch,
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
	const approval, admin = protocol.SubjectApproval, protocol.AdminPrefix + ">"
	return append(table,
		grant{approval, refusePrefix + approval, []Role{Client}},
		grant{approval, approval, []Role{Approver}},
		grant{approval, protocol.SubjectAdminApproval, []Role{Admin}},
		grant{admin, refusePrefix + admin, []Role{Client, Approver}},
		grant{admin, admin, []Role{Admin}},
	)
}

//go:embed skein.conf.tmpl
var confTemplate string

// serverConf returns the settings and accounts in nats-server's configuration
// language. password gives the text that stands for a user's password.
func serverConf(password func(Role) string) (string, error) {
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
		Feeds                  []string
		Exports                []service
		Callers                []caller
	}{
		MaxPayload: protocol.MaxMessageBytes,
		MaxPending: 8 * protocol.MaxMessageBytes,
		Tools:      protocol.ToolsPrefix + ">",
		Forever:    forever,
		Feeds:      []string{protocol.ResultsPrefix + ">", protocol.EventsPrefix + ">", protocol.TextPrefix + ">"},
		Exports:    services(),
	}
	for _, role := range callers() {
		imports := slices.DeleteFunc(grants(), func(g grant) bool { return !slices.Contains(g.Roles, role) })
		data.Callers = append(data.Callers, caller{role, imports})
	}
	var text strings.Builder
	err = conf.Execute(&text, data)
	return text.String(), err
}
