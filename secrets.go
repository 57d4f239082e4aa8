package skein

import (
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/skein/skein/natsconf"
)

// secrets returns the values that no action's output may show.
func (n *Node) secrets() []string {
	c := n.config
	secrets, variables := slices.Concat(n.models.Secrets(), c.writtenSecrets()), slices.Clone(c.SecretEnv)
	if c.Cluster != nil {
		variables = append(variables, c.Cluster.SecretEnv)
	}
	if c.NATS != nil {
		variables = append(variables, c.NATS.PasswordEnv)
	}
	for _, name := range variables {
		secrets = append(secrets, strings.TrimSpace(os.Getenv(name)))
	}
	for _, role := range natsconf.Roles() {
		secrets = append(secrets, n.Context(role).Password, n.web.tokens[role])
	}
	return slices.DeleteFunc(secrets, func(secret string) bool { return secret == "" })
}

// writtenSecrets returns the headers and variables in the configuration whose
// names mark them as secret. The file usually lies in the workspace, where an agent can read it.
func (c Config) writtenSecrets() []string {
	tables := []map[string]string{c.Model.Headers}
	for _, model := range c.Models {
		tables = append(tables, model.Headers)
	}
	for _, server := range c.MCP {
		tables = append(tables, server.Env, server.Headers)
	}
	secretName := regexp.MustCompile(`(?i)key|token|secret|passw|auth|cookie|credential`)
	var secrets []string
	for _, table := range tables {
		for name, value := range table {
			if secretName.MatchString(name) {
				secrets = append(secrets, strings.TrimPrefix(value, "Bearer "))
			}
		}
	}
	return secrets
}

// secretFiles returns the files outside the data folder that no action may reach.
func (c Config) secretFiles() []string {
	var files []string
	if c.TLS != nil && c.TLS.KeyFile != "" {
		files = append(files, c.TLS.KeyFile)
	}
	if c.NATS != nil && c.NATS.CredsFile != "" {
		files = append(files, c.NATS.CredsFile)
	}
	return files
}

func (c Config) hasWorkspace() bool {
	for _, agent := range c.Agents {
		if agent.Workspace != "" {
			return true
		}
	}
	return false
}
