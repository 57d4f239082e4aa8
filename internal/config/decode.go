package config

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"github.com/go-json-experiment/json"

	"github.com/skein/skein/protocol"
)

// decode stores a parsed TOML value in a field of Config. The TOML library's
// own mapping is too lenient for rules that guard actions: it ignores the case
// of keys, and reads timeout = 30 as nanoseconds.
func (s sourceMap) decode(key keyPath, value any, into reflect.Value) error {
	if into.Kind() == reflect.Pointer {
		into.Set(reflect.New(into.Type().Elem()))
		return s.decode(key, value, into.Elem())
	}
	table, isTable := value.(map[string]any)
	list, isList := value.([]any)
	text, isText := value.(string)
	given, kind := reflect.ValueOf(value), into.Kind()
	switch {
	case kind == reflect.Struct && isTable:
		return s.decodeSection(key, table, into)
	case kind == reflect.Map && isTable:
		into.Set(reflect.MakeMap(into.Type()))
		for _, name := range s.inOrder(key, table) {
			element := reflect.New(into.Type().Elem()).Elem()
			if err := s.decode(key.child(name), table[name], element); err != nil {
				return err
			}
			into.SetMapIndex(reflect.ValueOf(name), element)
		}
	case kind == reflect.Slice && isList:
		into.Set(reflect.MakeSlice(into.Type(), len(list), len(list)))
		for i, element := range list {
			if err := s.decode(key.item(i), element, into.Index(i)); err != nil {
				return err
			}
		}
	case into.Type() == reflect.TypeFor[protocol.Duration]() && isText:
		return s.at(key, into.Addr().Interface().(*protocol.Duration).UnmarshalText([]byte(text)))
	case kind == reflect.Interface,
		kind == given.Kind() && (kind == reflect.String || kind == reflect.Bool || kind == reflect.Float64),
		given.CanInt() && (kind == reflect.Int || kind == reflect.Float64):
		into.Set(given.Convert(into.Type()))
	default:
		return s.errorf(key, "%s must be %s", key, describeType(key, into.Type()))
	}
	return nil
}

func (s sourceMap) decodeSection(key keyPath, table map[string]any, into reflect.Value) error {
	fields := keysOf(into.Type())
	for _, name := range s.inOrder(key, table) {
		index, known := fields[name]
		if !known {
			return s.unknownKey(key, name, fields)
		}
		key, value, field := key.child(name), table[name], into.Field(index)
		if _, isTable := value.(map[string]any); isTable && (name == "output_schema" || name == "parameters") {
			text, err := s.asJSON(key, value)
			if err != nil {
				return err
			}
			value = text
		}
		if err := s.decode(key, value, field); err != nil {
			return err
		}
		// In a Config, zero selects the default. Someone who writes zero in a file does not expect that.
		if field.IsZero() && (field.CanInt() || name == "workspace") {
			return s.errorf(key, "%s may not be zero or empty; leave it out for the default", key)
		}
	}
	return nil
}

// keysOf returns the index of each field that a file may set, by its key.
func keysOf(section reflect.Type) map[string]int {
	fields := map[string]int{}
	for field := range section.Fields() {
		if name := field.Tag.Get("toml"); name != "" && name != "-" {
			fields[name] = field.Index[0]
		}
	}
	return fields
}

// inOrder returns a table's keys as the file orders them.
func (s sourceMap) inOrder(key keyPath, table map[string]any) []string {
	offsets := make(map[string]int, len(table))
	for name := range table {
		offsets[name] = s.offsets[key.child(name)]
	}
	return slices.SortedFunc(maps.Keys(table), func(a, b string) int { return offsets[a] - offsets[b] })
}

func (s sourceMap) unknownKey(section keyPath, name string, fields map[string]int) error {
	where, advice := "", "docs/configuration.md lists the keys"
	if near := nearestKey(name, slices.Sorted(maps.Keys(fields))); near != "" {
		advice = fmt.Sprintf("did you mean %q?", near)
	}
	if section != "" {
		where = " in " + string(section)
		top := reflect.TypeFor[Config]()
		if index, found := keysOf(top)[name]; found && !holdsTables(top.Field(index).Type) {
			advice = "move it above the first [table]; otherwise, " + advice
		}
	}
	return s.errorf(section.child(name), "unknown key %.100q%s; %s", name, where, advice)
}

// nearestKey returns the known key that name is probably a slip for, or "" if none is close.
func nearestKey(name string, known []string) string {
	typed := strings.ReplaceAll(strings.ToLower(protocol.Cut(name, 100)), "-", "_")
	edits := func(key string) int { return levenshtein.ComputeDistance(typed, key) }
	hasWords := func(whole, words string) bool { return strings.Contains("_"+whole+"_", "_"+words+"_") }
	// From the best kind of match to the worst: "api_key" is nearer to "api_key_env" than to "api".
	for _, isClose := range []func(key string) bool{
		func(key string) bool {
			return edits(key) <= max(1, len(key)/4) || edits(key) == 2 && slices.Equal(slices.Sorted(slices.Values([]byte(typed))), slices.Sorted(slices.Values([]byte(key))))
		},
		func(key string) bool { return hasWords(key, typed) || len(typed) >= 4 && strings.HasPrefix(key, typed) },
		func(key string) bool { return hasWords(typed, key) },
	} {
		if near := slices.DeleteFunc(slices.Clone(known), func(key string) bool { return !isClose(key) }); len(near) > 0 {
			return slices.MinFunc(near, func(a, b string) int { return edits(a) - edits(b) })
		}
	}
	return ""
}

func holdsTables(t reflect.Type) bool {
	if t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice {
		t = t.Elem()
	}
	return t.Kind() == reflect.Struct || t.Kind() == reflect.Map
}

func describeType(key keyPath, t reflect.Type) string {
	switch kind := t.Kind(); {
	case t == reflect.TypeFor[protocol.Duration]():
		return `a duration in quotes, such as "30s", "10m" or "90d"`
	case kind == reflect.Slice && holdsTables(t):
		return fmt.Sprintf("a list of tables; start each with [[%s]]", key)
	case kind == reflect.Slice:
		return `a list, such as ["one", "two"]`
	case holdsTables(t):
		return fmt.Sprintf("a table; put its keys under [%s] or in braces", key)
	case kind == reflect.Bool:
		return "true or false, without quotes"
	case kind == reflect.Int:
		return "a whole number, without quotes"
	case kind == reflect.Float64:
		return "a number, without quotes"
	}
	return "text in quotes"
}

// asJSON keeps the file's order of keys, since a model writes an answer's fields in its schema's order.
func (s sourceMap) asJSON(key keyPath, value any) (string, error) {
	var parts []string
	switch value := value.(type) {
	case map[string]any:
		for _, name := range s.inOrder(key, value) {
			text, err := s.asJSON(key.child(name), value[name])
			if err != nil {
				return "", err
			}
			parts = append(parts, string(protocol.Marshal(name))+":"+text)
		}
		return "{" + strings.Join(parts, ",") + "}", nil
	case []any:
		for i, element := range value {
			text, err := s.asJSON(key.item(i), element)
			if err != nil {
				return "", err
			}
			parts = append(parts, text)
		}
		return "[" + strings.Join(parts, ",") + "]", nil
	}
	text, err := json.Marshal(value)
	return string(text), s.at(key, err)
}
