package config

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/skein/skein/internal/secret"
)

// resolveSecret checks a pair of keys such as password_env and password_file, and makes
// the file's path absolute. Only the node needs the secret, so the file need not exist yet.
func (c *Config) resolveSecret(section keyPath, name, variable string, file *string) (err error) {
	switch {
	case variable != "" && *file != "":
		return c.source.at(section, fmt.Errorf("%s_env and %[1]s_file are both set; remove one", name))
	case variable != "":
		return c.checkVariables(section.child(name+"_env"), variable)
	}
	*file, err = absolutePath(c.Dir, *file)
	return c.source.at(section.child(name+"_file"), err)
}

func (c *Config) resolveOtherSecrets() error {
	c.SecretFile = slices.Clone(c.SecretFile)
	for i := range c.SecretFile {
		if err := c.resolveSecret("", "secret", "", &c.SecretFile[i]); err != nil {
			return err
		}
	}
	return c.checkVariables("secret_env", c.SecretEnv...)
}

// checkVariables shows no value, since the usual mistake is to paste the secret itself.
func (c *Config) checkVariables(key keyPath, names ...string) error {
	for _, name := range names {
		if !regexp.MustCompile(`^[A-Za-z_]\w*$`).MatchString(name) {
			return c.source.errorf(key, `%s takes the name of an environment variable, such as "MY_SECRET", not the secret itself`, key)
		}
	}
	return nil
}

// secretSources returns what the keys that end in _env and _file name, apart from the models' keys.
func (c Config) secretSources() (sources []secret.Source) {
	for _, name := range c.SecretEnv {
		sources = append(sources, secret.Source{Variable: name})
	}
	for _, file := range c.SecretFile {
		sources = append(sources, secret.Source{File: file})
	}
	for _, server := range c.MCP {
		sources = append(sources, server.SecretSources()...)
	}
	sources = append(sources, c.webhookSecrets()...)
	for _, scorer := range c.Scorers() {
		sources = append(sources, scorer.Token())
	}
	if c.Cluster != nil {
		sources = append(sources, c.Cluster.secret())
	}
	if c.NATS != nil {
		sources = append(sources, c.NATS.password())
	}
	return sources
}

func (c ClusterConfig) secret() secret.Source {
	return secret.Source{Variable: c.SecretEnv, File: c.SecretFile}
}

func (n NATSConfig) password() secret.Source {
	return secret.Source{Variable: n.PasswordEnv, File: n.PasswordFile}
}

// Secrets returns the secret values that the configuration holds or names, apart from the models' keys.
func (c Config) Secrets() []string {
	return append(c.writtenSecrets(), secret.Values(c.secretSources())...)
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
			if secretName.MatchString(name) && !strings.Contains(value, "${") {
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
	for _, source := range c.secretSources() {
		if source.File != "" {
			files = append(files, source.File)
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
