package actions

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/skein/skein/protocol"
)

// variableReference matches ${NAME}, ${env:NAME} and ${NAME:-default}, and a value that is only $NAME or "Bearer $NAME".
var variableReference = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\$\{(?:env:)?(\w+)(:-[^}]*)?\}|^(\w+ )?\$([A-Z_][A-Z0-9_]*)$`)
})

// expand replaces the references in text with the node's variables, and calls used with each.
func expand(text string, used func(name, value string)) (expanded string, err error) {
	return variableReference().ReplaceAllStringFunc(text, func(reference string) string {
		parts := variableReference().FindStringSubmatch(reference)
		name, fallback, scheme := cmp.Or(parts[1], parts[4]), parts[2], parts[3]
		value := strings.TrimSpace(os.Getenv(name))
		switch {
		case value != "":
			used(name, value)
		case fallback != "":
			value = strings.TrimPrefix(fallback, ":-")
		default:
			err = fmt.Errorf("the variable %s is not set; set it in the node's environment", name)
		}
		return scheme + value
	}), err
}

// withVariables returns the settings with the node's variables filled in:
// references are expanded, SecretEnv is added to Env, and the token to Headers.
func (m MCP) withVariables() (MCP, error) {
	expanded, _, err := m.resolveVariables()
	return expanded, err
}

// resolveVariables also returns the values that are secrets, even if a variable is missing.
func (m MCP) resolveVariables() (_ MCP, secrets []string, firstErr error) {
	fill := func(text string, alwaysSecret bool) string {
		text, err := expand(text, func(name, value string) {
			if alwaysSecret || namesSecret(name) {
				secrets = append(secrets, value)
			}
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
	m.URL, m.Env, m.Headers = fill(m.URL, true), fillTable(m.Env, false), fillTable(m.Headers, true)
	for _, name := range m.SecretEnv {
		fill("${"+name+"}", true)
		m.Env[name] = os.Getenv(name)
	}
	if m.BearerTokenEnv != "" {
		maps.DeleteFunc(m.Headers, func(name, _ string) bool { return strings.EqualFold(name, "Authorization") })
		m.Headers["Authorization"] = fill("Bearer ${"+m.BearerTokenEnv+"}", true)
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
		_, own, _ := server.resolveVariables() // a missing variable is reported when the server starts
		secrets = append(secrets, own...)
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
