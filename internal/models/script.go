package models

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/text/plaintext"
	"github.com/skein/skein/protocol"
)

// script stands in for a model. Reply n answers a request that holds n
// assistant messages, so it keeps no state and survives a restart.
type script struct {
	Replies []scriptReply     `json:"replies"`
	Actions map[string]string `json:"actions"`

	path string
	// ends[i] is how many turns the replies up to and including i answer.
	ends []int
}

type scriptReply struct {
	Text   string            `json:"text"`
	Calls  []scriptCall      `json:"calls"`
	Finish host.Finish       `json:"finish"`
	Usage  protocol.Usage    `json:"usage"`
	Delay  protocol.Duration `json:"delay"`
	Repeat *int32            `json:"repeat"`
	// Error fails the call with this class, and with Text as the detail.
	Error host.ModelError `json:"error"`
}

type scriptCall struct {
	ID   string `json:"id"`
	Name string `json:"name"`
	// Arguments that are a string are given as written, so that they can be broken.
	Arguments jsontext.Value `json:"arguments"`
}

func readScript(path string) (*script, error) {
	text, err := plaintext.ReadFile(path, protocol.MaxOutputBytes)
	if err != nil {
		return nil, fmt.Errorf("cannot read the script: %w", err)
	}
	data := []byte(text)
	s, err := protocol.Parse[script](path, data)
	if err != nil {
		// Parse again, to report the error with its line.
		_, err = protocol.Parse[script](place(path, data, faultOffset(data)), data)
		return nil, err
	}
	if len(s.Replies) == 0 {
		return nil, fmt.Errorf(`%s:1: the script has no replies; write {"replies": [{"text": "Hello."}]}`, path)
	}
	s.path = path
	turns := 0
	for i, reply := range s.Replies {
		if err := reply.check(); err != nil {
			return nil, fmt.Errorf("%s: reply %d: %w", place(path, data, replyOffset(data, i)), i+1, err)
		}
		turns += int(*cmp.Or(reply.Repeat, new(int32(1))))
		s.ends = append(s.ends, turns)
	}
	return &s, nil
}

func (r scriptReply) check() error {
	switch {
	case !slices.Contains([]host.Finish{"", host.FinishDone, host.FinishLength, host.FinishRefusal}, r.Finish):
		return fmt.Errorf(`finish %q is unknown; use "done", "length" or "refusal"`, r.Finish)
	case r.Error != "" && !isProviderClass(r.Error):
		return fmt.Errorf(`error %q is unknown; use "unavailable", "auth", "context_too_long" or "invalid"`, r.Error)
	case r.Repeat != nil && *r.Repeat < 1:
		return errors.New("repeat must be at least 1")
	case slices.ContainsFunc(r.Calls, func(c scriptCall) bool { return c.Name == "" }):
		return errors.New(`a call has no name; write {"name": "read_file", "arguments": {"path": "a.txt"}}`)
	}
	return nil
}

func place(path string, data []byte, offset int64) string {
	return fmt.Sprintf("%s:%d", path, 1+bytes.Count(data[:min(int(offset), len(data))], []byte("\n")))
}

func faultOffset(data []byte) int64 {
	err := json.Unmarshal(data, new(script), json.RejectUnknownMembers(true))
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return syntax.ByteOffset
	}
	if meaning, ok := errors.AsType[*json.SemanticError](err); ok {
		return meaning.ByteOffset
	}
	return 0
}

func replyOffset(data []byte, index int) int64 {
	want := jsontext.Pointer(fmt.Sprintf("/replies/%d", index))
	decoder := jsontext.NewDecoder(bytes.NewBuffer(data))
	for decoder.StackPointer() != want {
		if _, err := decoder.ReadToken(); err != nil {
			return 0
		}
	}
	return decoder.InputOffset()
}

func (s *script) ask(ctx context.Context, r Request) (Reply, error) {
	turn := r.Turn()
	index, _ := slices.BinarySearch(s.ends, turn+1)
	if index == len(s.Replies) {
		return Reply{}, &Error{Class: host.ModelInvalid, Detail: fmt.Sprintf(
			"the script %s has run out: the thread asks for reply %d of %d; add a reply", s.path, turn+1, s.ends[index-1])}
	}
	scripted := &s.Replies[index]
	if scripted.Delay > 0 {
		select {
		case <-time.After(time.Duration(scripted.Delay)):
		case <-ctx.Done():
			return Reply{}, ctx.Err()
		}
	}
	if scripted.Error != "" {
		return Reply{Usage: scripted.Usage}, &Error{Class: scripted.Error, Detail: cmp.Or(scripted.Text, "the script fails here")}
	}
	r.Text(scripted.Text)
	reply := Reply{Text: scripted.Text, Finish: scripted.Finish, Usage: scripted.Usage}
	for i, call := range scripted.Calls {
		id := cmp.Or(call.ID, fmt.Sprintf("call_%d_%d", turn, i))
		reply.Calls = append(reply.Calls, host.Call{ID: id, Name: call.Name, Arguments: argumentText(call.Arguments)})
	}
	return reply, nil
}

// argumentText returns what a JSON string holds, and any other value but null as compact JSON.
func argumentText(value jsontext.Value) string {
	var text string
	if len(value) == 0 || unmarshal(value, &text) == nil {
		return text
	}
	value = value.Clone()
	_ = value.Compact() // it has been parsed once
	return string(value)
}

// lenient accepts invalid UTF-8 and repeated names, so that one such fault does not fail a whole reply.
var lenient = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
