package config

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/pelletier/go-toml/v2/unstable"
)

// ErrInvalid matches, by errors.Is, every error in a configuration.
var ErrInvalid = errors.New("bad configuration")

// invalid marks an error as an ErrInvalid without changing its text.
type invalid struct{ error }

func (e invalid) Unwrap() []error { return []error{ErrInvalid, e.error} }

// Invalid marks err as an ErrInvalid. It is for faults that show only when a node starts.
func Invalid(err error) error { return invalid{err} }

// Errorf returns an ErrInvalid that names the file and the line of a key, such as "cluster.listen".
func (c Config) Errorf(key, format string, args ...any) error {
	return c.source.errorf(keyPath(key), format, args...)
}

// keyPath is the path to a value, as TOML writes it: agents.support.model, or mcp[2].name in the second [[mcp]].
type keyPath string

func (k keyPath) child(name string) keyPath {
	const bare = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-"
	if name == "" || strings.Trim(name, bare) != "" {
		name = strconv.Quote(name)
	}
	if k == "" {
		return keyPath(name)
	}
	return k + "." + keyPath(name)
}

func (k keyPath) item(index int) keyPath { return keyPath(fmt.Sprintf("%s[%d]", k, index+1)) }

// sourceMap knows where each key stands in a file. Its zero value serves a Config that was built in Go.
type sourceMap struct {
	name    string
	text    string
	offsets map[keyPath]int
}

// errorf returns an ErrInvalid that starts with the file and the key's line, where those are known.
func (s sourceMap) errorf(key keyPath, format string, args ...any) error {
	err := fmt.Errorf(format, args...)
	if offset, found := s.offsets[key]; found {
		err = fmt.Errorf("%s:%d: %w", s.name, 1+strings.Count(s.text[:offset], "\n"), err)
	} else if s.name != "" {
		err = fmt.Errorf("%s: %w", s.name, err)
	}
	return invalid{err}
}

// at reports err, unless it is nil, as an error in key's value. If the value is
// a table, it gives the line of the first of the table's keys that err mentions.
func (s sourceMap) at(key keyPath, err error) error {
	if err == nil {
		return nil
	}
	line := key
	words := regexp.MustCompile(`"[^"]*"|\w+`).FindAllString(err.Error(), -1)
	if i := slices.IndexFunc(words, func(word string) bool { _, found := s.offsets[key.child(word)]; return found }); i >= 0 {
		line = key.child(words[i])
	}
	// Some checks name their section themselves.
	if section, _, _ := strings.Cut(string(key), "["); len(words) > 0 && words[0] == section {
		return s.errorf(line, "%w", err)
	}
	return s.errorf(line, "%s: %w", key, err)
}

// newSourceMap takes text that is known to be valid TOML.
func newSourceMap(name, text string) sourceMap {
	s := sourceMap{name, text, map[keyPath]int{}}
	var (
		parser unstable.Parser
		table  keyPath
		items  = map[keyPath]int{} // how many [[key]] have been seen
	)
	for parser.Reset([]byte(text)); parser.NextExpression(); {
		node := parser.Expression()
		if node.Kind == unstable.KeyValue {
			s.noteValue(table, node)
			continue
		}
		table = ""
		for parts := node.Key(); parts.Next(); {
			table = s.note(table.child(string(parts.Node().Data)), parts.Node())
			if node.Kind == unstable.ArrayTable && parts.IsLast() {
				items[table]++
			}
			if count := items[table]; count > 0 {
				table = s.note(table.item(count-1), parts.Node())
			}
		}
	}
	return s
}

func (s sourceMap) note(key keyPath, node *unstable.Node) keyPath {
	if _, found := s.offsets[key]; !found && node.Raw.Length > 0 {
		s.offsets[key] = int(node.Raw.Offset)
	}
	return key
}

func (s sourceMap) noteValue(key keyPath, node *unstable.Node) {
	switch node.Kind {
	case unstable.KeyValue:
		for parts := node.Key(); parts.Next(); {
			key = s.note(key.child(string(parts.Node().Data)), parts.Node())
		}
		s.noteValue(key, node.Value())
	case unstable.InlineTable:
		for children := node.Children(); children.Next(); {
			s.noteValue(key, children.Node())
		}
	case unstable.Array:
		for i, children := 0, node.Children(); children.Next(); i++ {
			s.noteValue(s.note(key.item(i), children.Node()), children.Node())
		}
	default:
	}
}
