package models

import (
	"strings"
	"unicode"

	"github.com/skein/skein/host"
	"github.com/skein/skein/protocol"
)

// sanitize makes any provider's reply safe to log: valid UTF-8, within the size limit, and free of keys.
func (s *Set) sanitize(reply Reply) Reply {
	if reply.Finish != host.FinishLength && reply.Finish != host.FinishRefusal {
		reply.Finish = host.FinishDone
	}
	reply.Text, reply.Opaque = s.clean(reply.Text), s.clean(reply.Opaque)
	var calls []host.Call
	for _, call := range reply.Calls {
		if strings.TrimSpace(call.Arguments) == "" && reply.Finish != host.FinishLength {
			call.Arguments = "{}"
		}
		calls = append(calls, host.Call{ID: s.clean(call.ID), Name: s.clean(call.Name), Arguments: s.clean(call.Arguments), Opaque: s.clean(call.Opaque)})
	}
	reply.Calls = calls
	if reply.size() > protocol.MaxCallBytes {
		return Reply{Text: protocol.Cut(reply.Text, protocol.MaxCallBytes), Finish: host.FinishLength}
	}
	reply.Reasoning = protocol.Cut(s.clean(strings.TrimSpace(reply.Reasoning)), protocol.MaxCallBytes-reply.size())
	return reply
}

// clean returns what a model wrote as UTF-8 without keys. A key that is a plain
// word is left in: the model is never shown a key, so it meant the word.
func (s *Set) clean(text string) string {
	text = strings.ToValidUTF8(text, "\ufffd")
	for _, secret := range s.secrets.all() {
		if !isWord(secret) {
			text = strings.ReplaceAll(text, secret, "[redacted]")
		}
	}
	return text
}

func isWord(secret string) bool {
	const longestWord = 16
	return len(secret) < longestWord && strings.Trim(secret, "abcdefghijklmnopqrstuvwxyz-_") == ""
}

// detail returns an error's text, much of which is a server's, as one short line with no keys or control characters.
func (s *Set) detail(text string) string {
	for _, secret := range s.secrets.all() {
		text = strings.ReplaceAll(text, secret, "[redacted]")
	}
	words := strings.FieldsFunc(strings.ToValidUTF8(text, "\ufffd"), func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) })
	return protocol.Cut(strings.Join(words, " "), maxDetailBytes)
}
