package redact

import (
	"slices"
	"strings"
)

// urlSecrets finds the passwords in URLs: before the host, and in the query.
func urlSecrets(text string) (spans []span) {
	for at := 0; ; {
		i := strings.Index(text[at:], "://")
		if i < 0 {
			return spans
		}
		at += i + len("://")
		rest := text[at:]
		// Stopping at the next URL keeps the time linear.
		rest, _, _ = strings.Cut(rest, "://")
		if end := strings.IndexAny(rest, " \t\r\n\"'`<>\\"); end >= 0 {
			rest = rest[:end]
		}
		for _, s := range append(queryPasswords(rest), userPassword(rest)) {
			if s.end > s.start && !isTemplate(rest[s.start:s.end]) {
				spans = append(spans, span{at + s.start, at + s.end})
			}
		}
	}
}

// userPassword finds the password in user:password@host, or a token that stands in place of both.
func userPassword(address string) span {
	const shortestToken = 20
	hostEnd := strings.IndexAny(address+"/", "/?#")
	user, after, hasColon := strings.Cut(address[:hostEnd], ":")
	end := strings.LastIndexByte(address[:hostEnd], '@')
	if end < 0 && hasColon && !strings.HasPrefix(user, "[") && strings.Trim(after, "0123456789") != "" && !isTemplate(after) {
		end = strings.IndexByte(address, '@') // what follows the colon is no port, so the password holds an unescaped "/", "?" or "#"
	}
	switch {
	case end > len(user):
		return span{len(user) + 1, end}
	case end >= shortestToken && !strings.Contains(address[:end], "."):
		return span{0, end}
	}
	return span{}
}

func queryPasswords(address string) (spans []span) {
	names := []string{"password", "passwd", "pwd", "secret", "client_secret", "api_key", "apikey", "api-key", "access_token"}
	for at := strings.IndexAny(address, "?;") + 1; at > 0 && at < len(address); {
		length := strings.IndexAny(address[at:], "&;#")
		if length < 0 {
			length = len(address) - at
		}
		if name, _, ok := strings.Cut(address[at:at+length], "="); ok && slices.Contains(names, strings.ToLower(name)) {
			spans = append(spans, span{at + len(name) + 1, at + length})
		}
		at += length + 1
	}
	return spans
}

// isTemplate recognises what source code and documentation write in place of a password.
func isTemplate(value string) bool {
	variable, isVariable := strings.CutPrefix(value, "$")
	return strings.Contains(value, "{") && strings.Contains(value, "}") || isVariable && capitals(variable) ||
		slices.Contains([]string{"%s", "%v", "%d", "password", "pass"}, strings.ToLower(value)) || strings.Trim(value, "*") == ""
}
