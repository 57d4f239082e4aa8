package actions

import (
	"cmp"
	"fmt"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/skein/skein/internal/secret"
	"github.com/skein/skein/protocol"
)

// variableReference matches ${NAME}, ${env:NAME} and ${NAME:-default}, and a value that is only $NAME or "Bearer $NAME".
var variableReference = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\$\{(?:env:)?(\w+)(:-[^}]*)?\}|^(\w+ )?\$([A-Z_][A-Z0-9_]*)$`)
})

// expand replaces the references in text with the values that lookup gives.
func expand(text string, lookup func(name string) string) (expanded string, err error) {
	return variableReference().ReplaceAllStringFunc(text, func(reference string) string {
		parts := variableReference().FindStringSubmatch(reference)
		name, fallback, scheme := cmp.Or(parts[1], parts[4]), parts[2], parts[3]
		value := lookup(name)
		if value == "" && fallback == "" {
			err = fmt.Errorf("the variable %s is not set; set it in the node's environment", name)
		}
		return scheme + cmp.Or(value, strings.TrimPrefix(fallback, ":-"))
	}), err
}

// withVariables returns the settings with references expanded, and with SecretEnv and SecretFile added to Env.
func (m MCP) withVariables() (MCP, error) {
	m, _, err := m.expandReferences()
	if err != nil {
		return m, err
	}
	for _, name := range m.SecretEnv {
		if m.Env[name], err = (secret.Source{Variable: name}).Current(); err != nil {
			return m, err
		}
	}
	for name, file := range m.SecretFile {
		if m.Env[name], err = (secret.Source{File: file}).Current(); err != nil {
			return m, err
		}
	}
	if source := m.bearerToken(); source.String() != "" {
		_, err = source.Current()
	}
	if err == nil && m.URL != "" {
		_, err = parseWebURL(m.URL)
	}
	return m, err
}

// expandReferences also returns the values that are secrets, even if a variable is missing.
func (m MCP) expandReferences() (_ MCP, secrets []string, firstErr error) {
	var own map[string]string // the server's env, once that is filled in
	fill := func(text string, alwaysSecret bool) string {
		text, err := expand(text, func(name string) string {
			value := cmp.Or(own[name], strings.TrimSpace(os.Getenv(name)))
			if alwaysSecret || namesSecret(name) {
				secrets = append(secrets, value)
			}
			return value
		})
		firstErr = cmp.Or(firstErr, err)
		return text
	}
	fillTable := func(table map[string]string, alwaysSecret bool) map[string]string {
		filled := map[string]string{}
		for name, value := range table {
			if filled[name] = fill(value, alwaysSecret); namesSecret(name) {
				secrets = append(secrets, strings.TrimPrefix(filled[name], "Bearer "))
			}
		}
		return filled
	}
	m.URL = fill(m.URL, true)
	if address, err := url.Parse(m.URL); err == nil { // the scheme and the host are no secret
		secrets = slices.DeleteFunc(secrets, func(value string) bool { return strings.Contains(address.Scheme+"://"+address.Host+"/", value) })
	}
	m.Env, m.Headers = fillTable(m.Env, false), fillTable(m.Headers, true)
	if m.ImportedFrom != "" {
		own, m.Command = m.Env, slices.Clone(m.Command)
		for i, word := range m.Command {
			if strings.Contains(word, "${") { // a bare $NAME is for the shell that the command may start
				m.Command[i] = fill(word, false)
			}
		}
	}
	return m, secrets, firstErr
}

// passedVariables returns the node's variables that PassEnv names, as NAME=value.
func (c Config) passedVariables() []string {
	return slices.DeleteFunc(os.Environ(), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return !protocol.Matches(name, c.PassEnv...)
	})
}

// allSecrets returns Secrets, and the credentials that the shell and the MCP servers are given.
func (c Config) allSecrets() []string {
	secrets := slices.Clone(c.Secrets)
	for _, server := range c.MCP {
		_, own, _ := server.expandReferences() // a missing variable is reported when the server starts
		secrets = slices.Concat(secrets, own, secret.Values(server.SecretSources()))
	}
	for _, variable := range c.passedVariables() {
		if name, value, _ := strings.Cut(variable, "="); namesSecret(name) {
			secrets = append(secrets, value)
		}
	}
	return secrets
}

func namesSecret(name string) bool {
	return slices.ContainsFunc([]string{"key", "token", "secret", "password", "authorization", "cookie"}, func(ending string) bool {
		return strings.HasSuffix(strings.ToLower(name), ending)
	})
}
