package models

import (
	"strings"

	"github.com/skein/skein/host"
)

// A reply's opaque data is what the provider wants back in later requests, such
// as signed reasoning. It is logged as "provider/name json". The tag keeps it
// from going to another model after a fallback, a fork or a change of
// configuration. A "!" before the JSON says that the reply was made without the
// earlier reasoning, which therefore stays out of all later requests.

func (s *server) tag() string { return s.Provider + "/" + s.Name + " " }

// tagOpaque returns data as it is logged.
func (s *server) tagOpaque(data string, forgot bool) string {
	switch {
	case forgot:
		return s.tag() + "!" + data
	case data == "":
		return ""
	}
	return s.tag() + data
}

// opaqueReader selects the opaque data that may go back to the server.
type opaqueReader struct {
	tag string
	// from is the first message whose data is sent.
	from int
}

func (s *server) opaqueReader(messages []host.Message, q quirks) opaqueReader {
	o := opaqueReader{tag: s.tag()}
	if q&(forgetReasoning|noReasoning) != 0 {
		o.from = len(messages)
		return o
	}
	forgot := o.tag + "!"
	for i := range messages {
		if strings.HasPrefix(messages[i].Opaque, forgot) {
			o.from = i
		}
	}
	return o
}

// read returns the JSON in opaque, which belongs to message i, or "".
func (o opaqueReader) read(i int, opaque string) string {
	data, own := strings.CutPrefix(opaque, o.tag)
	if !own || i < o.from {
		return ""
	}
	return strings.TrimPrefix(data, "!")
}
