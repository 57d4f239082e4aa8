package models

import (
	"strings"
	"unicode"

	"github.com/skein/skein/host"
	"github.com/skein/skein/protocol"
)

// tidy makes any provider's reply fit for the log.
func (s *Set) tidy(reply Reply) Reply {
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
	return reply
}

// clean returns text as UTF-8 without keys.
func (s *Set) clean(text string) string {
	text = strings.ToValidUTF8(text, "\ufffd")
	for _, secret := range s.secrets {
		text = strings.ReplaceAll(text, secret, "[redacted]")
	}
	return text
}

// detail returns text, much of which is a server's, as one short line that cannot steer a terminal.
func (s *Set) detail(text string) string {
	words := strings.FieldsFunc(s.clean(text), func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) })
	return protocol.Cut(strings.Join(words, " "), maxDetailBytes)
}
