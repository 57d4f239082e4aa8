package config

import (
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/skein/skein/events"
	"github.com/skein/skein/internal/models"
	"github.com/skein/skein/protocol"
)

// Reload returns next, resolved, for a node that is running with c. The keys that a
// node reads only when it starts keep c's values, and are returned if next has others.
func (c Config) Reload(next Config) (_ Config, needsRestart []string, err error) {
	next.Data = c.Data
	wanted, err := next.Resolve()
	if err != nil {
		return Config{}, nil, err
	}
	eachKey("", reflect.TypeFor[Config](), nil, func(key keyPath, index []int, live bool) {
		running := reflect.ValueOf(c).FieldByIndex(index)
		if !live && c.hash(running) != wanted.hash(reflect.ValueOf(wanted).FieldByIndex(index)) {
			needsRestart = append(needsRestart, string(key))
			reflect.ValueOf(&next).Elem().FieldByIndex(index).Set(running)
		}
	})
	if needsRestart == nil {
		return wanted, nil, nil
	}
	next, err = next.Resolve() // some defaults depend on the keys that were kept
	return next, needsRestart, err
}

// eachKey visits the keys of a section. It enters a table unless the whole of it is live, or it is optional.
func eachKey(section keyPath, t reflect.Type, at []int, visit func(key keyPath, index []int, live bool)) {
	fields := keysOf(t)
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		field, index := t.Field(fields[name]), append(slices.Clip(at), fields[name])
		if live := field.Tag.Get("reload") == "live"; live || field.Type.Kind() != reflect.Struct {
			visit(section.child(name), index, live)
		} else {
			eachKey(section.child(name), field.Type, index, visit)
		}
	}
}

// Digest holds a hash of each key that a reload can change, such as "mcp" or "agents.support".
type Digest map[string]string

// Digest describes a resolved configuration.
func (c Config) Digest() Digest {
	digest := Digest{}
	eachKey("", reflect.TypeFor[Config](), nil, func(key keyPath, index []int, live bool) {
		switch value := reflect.ValueOf(c).FieldByIndex(index); {
		case !live:
		case value.Kind() == reflect.Map:
			for name, table := range value.Seq2() {
				digest[string(key.child(name.String()))] = c.hash(table)
			}
		default:
			digest[string(key)] = c.hash(value)
		}
	})
	return digest
}

// hash leaves out the file's folder, which may differ between nodes that have the same file.
func (c Config) hash(value reflect.Value) string {
	text, _ := json.Marshal(value.Interface(), json.Deterministic(true), json.FormatNilSliceAsNull(true), // Resolve refuses what JSON cannot hold
		json.WithMarshalers(json.MarshalFunc(func(models.Func) ([]byte, error) { return []byte("null"), nil })))
	folder := strings.TrimSuffix(string(protocol.Marshal(c.Dir)), `"`)
	return events.Hash([]byte(strings.ReplaceAll(string(text), folder, `"`)))[:12]
}

// Hash is the same for equal digests.
func (d Digest) Hash() string { return events.Hash(protocol.Marshal(d))[:8] }

// HasAgent reports whether the configuration has an agent of that name.
func (d Digest) HasAgent(name string) bool { return d[string(keyPath("agents").child(name))] != "" }

// Differences returns the keys on which the digests do not all agree, in order.
func Differences(digests ...Digest) []string {
	differ := map[string]bool{}
	for _, digest := range digests {
		for key, hash := range digest {
			if slices.ContainsFunc(digests, func(other Digest) bool { return other[key] != hash }) {
				differ[key] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(differ))
}
