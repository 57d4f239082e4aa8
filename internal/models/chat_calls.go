package models

import (
	"bytes"
	"cmp"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/skein/skein/host"
)

type chatCallDelta struct {
	Index    *int   `json:"index"`
	ID       string `json:"id"`
	Function struct {
		Name string `json:"name"`
		// Arguments should be a piece of a string. Some servers send the object itself.
		Arguments jsontext.Value `json:"arguments"`
	} `json:"function"`
	chatSignature
}

// callCollector joins the pieces of streamed calls. OpenAI numbers the calls
// and names each once. Others give every call index 0 or none, repeat the id
// and name in each piece, use one id twice, or make up an id for each piece.
type callCollector struct {
	calls []*partialCall
	// latest is the last call of each index and id, and under the id "" of each index.
	latest map[callKey]*partialCall
	kept   int
}

type callKey struct {
	index int // -1 for none
	id    string
}

type partialCall struct {
	id, name  string
	arguments []byte
	signature chatSignature
}

func (c *callCollector) add(d *chatCallDelta) {
	if c.latest == nil {
		c.latest = map[callKey]*partialCall{}
	}
	index := *cmp.Or(d.Index, new(-1))
	name, piece := d.Function.Name, argumentText(d.Function.Arguments)
	call := c.latest[callKey{index, d.ID}]
	if last := c.latest[callKey{index, ""}]; call == nil && last != nil && (name == "" && piece != "" || last.id == "" && !last.whole()) {
		call = last
	}
	if call == nil || call.endsBefore(d.ID, name, piece) {
		call = &partialCall{}
		c.calls = append(c.calls, call)
		c.kept += framingBytes
	}
	c.kept -= call.size()
	call.id = cmp.Or(call.id, d.ID)
	if name != call.name {
		call.name += name
	}
	call.arguments = append(call.arguments, piece...)
	if present(d.ExtraContent) {
		call.signature.ExtraContent = d.ExtraContent
	}
	call.signature.ThoughtSignature = cmp.Or(d.ThoughtSignature, call.signature.ThoughtSignature)
	c.kept += call.size()
	for _, key := range []callKey{{index, call.id}, {index, ""}, {-1, call.id}, {-1, ""}} {
		c.latest[key] = call
	}
}

// endsBefore reports whether a piece that names an action starts another call.
func (p *partialCall) endsBefore(id, name, piece string) bool {
	switch {
	case name == "" || p.name == "":
		return false
	case name != p.name:
		// Only a call that has an id and no arguments yet can be getting the rest of its name.
		return id != "" || p.id == "" || len(p.arguments) > 0
	}
	return (id == "" && p.id == "" && piece == "" || strings.HasPrefix(piece, "{")) && p.whole()
}

func (p *partialCall) whole() bool {
	return bytes.HasSuffix(bytes.TrimSpace(p.arguments), []byte("}")) && jsontext.Value(p.arguments).IsValid(lenient)
}

func (p *partialCall) size() int {
	return len(p.id) + len(p.name) + len(p.arguments) + len(p.signature.ExtraContent) + len(p.signature.ThoughtSignature)
}

func (c *callCollector) list() (calls []host.Call) {
	for _, p := range c.calls {
		if p.size() > 0 {
			calls = append(calls, host.Call{ID: p.id, Name: p.name, Arguments: string(p.arguments), Opaque: opaqueText(p.signature)})
		}
	}
	return calls
}
