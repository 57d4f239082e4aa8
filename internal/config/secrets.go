package config

import (
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
)

// Secrets returns the secret values that the configuration holds or names, apart from the models' keys.
func (c Config) Secrets() []string {
	secrets, variables := c.writtenSecrets(), slices.Clone(c.SecretEnv)
	if c.Cluster != nil {
		variables = append(variables, c.Cluster.SecretEnv)
	}
	if c.NATS != nil {
		variables = append(variables, c.NATS.PasswordEnv)
	}
	for _, name := range variables {
		secrets = append(secrets, strings.TrimSpace(os.Getenv(name)))
	}
	return secrets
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

// SecretFiles returns the files outside the data folder that no action may reach.
func (c Config) SecretFiles() []string {
	var files []string
	for _, model := range append(slices.Collect(maps.Values(c.Models)), c.Model) {
		if model.APIKeyFile != "" {
			files = append(files, model.APIKeyFile)
		}
	}
	if c.TLS != nil && c.TLS.KeyFile != "" {
		files = append(files, c.TLS.KeyFile)
	}
	if c.NATS != nil && c.NATS.CredsFile != "" {
		files = append(files, c.NATS.CredsFile)
	}
	return files
}

// HasWorkspace reports whether any agent has a workspace.
func (c Config) HasWorkspace() bool {
	for _, agent := range c.Agents {
		if agent.Workspace != "" {
			return true
		}
	}
	return false
}
