package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
)

// resolveMCP checks each [[mcp]], and replaces one that names a config with that file's servers.
func (c *Config) resolveMCP() error {
	var servers []MCPConfig
	for i, table := range c.MCP {
		key := keyPath("mcp").item(i)
		if err := c.resolveServerPaths(key, &table); err != nil {
			return err
		}
		own, err := c.serversOf(table)
		for _, server := range own {
			if err == nil && slices.ContainsFunc(servers, func(other MCPConfig) bool { return other.Name == server.Name }) {
				err = fmt.Errorf("mcp %q: that name is taken by an earlier [[mcp]]; rename one", server.Name)
			}
			servers = append(servers, server)
		}
		if err != nil {
			return c.source.at(key, err)
		}
	}
	c.MCP = servers
	return nil
}

func (c *Config) serversOf(table MCPConfig) ([]MCPConfig, error) {
	switch {
	case table.Config == "":
		return []MCPConfig{table}, table.Validate()
	case len(table.Command)+len(table.Dir)+len(table.Env)+len(table.URL)+len(table.Headers) > 0:
		return nil, errors.New("with config, the file gives command, dir, env, url and headers; remove them here")
	case table.Name == "" && !reflect.DeepEqual(table, MCPConfig{Config: table.Config, TrustHints: table.TrustHints}):
		return nil, errors.New("config takes only trust_hints; for other keys, add the name of the server that they are for")
	}
	return c.importServers(table)
}

func (c *Config) resolveServerPaths(key keyPath, server *MCPConfig) error {
	server.SecretFile = maps.Clone(server.SecretFile)
	for name, file := range server.SecretFile {
		if err := c.resolveSecret(key, "secret", "", &file); err != nil {
			return err
		}
		server.SecretFile[name] = file
	}
	return cmp.Or(
		c.locate(key.child("dir"), &server.Dir, aFolder),
		c.resolveSecret(key, "bearer_token", server.BearerTokenEnv, &server.BearerTokenFile),
		c.resolveSecret(key.child("oauth"), "client_secret", server.OAuth.ClientSecretEnv, &server.OAuth.ClientSecretFile),
	)
}

func (c *Config) resolveSkills() error {
	c.Skills = slices.Clone(c.Skills)
	for i := range c.Skills {
		if err := c.locate("skills", &c.Skills[i], aFolder); err != nil {
			return err
		}
	}
	return nil
}
