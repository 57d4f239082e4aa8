package httpapi

import (
	"bytes"
	"encoding"
	"maps"
	"net/http"
	"net/url"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/skein/skein/events"
	"github.com/skein/skein/internal/service"
	"github.com/skein/skein/protocol"
)

// HeaderIdempotencyKey makes a request safe to repeat, in place of an id or a key in its body.
const HeaderIdempotencyKey = "Idempotency-Key"

var textType = reflect.TypeFor[encoding.TextMarshaler]()

// object is a request whose fields are still JSON.
type object map[string]jsontext.Value

// endpoint is a route, with what is worked out once.
type endpoint struct {
	Route
	pathFields []string
	parameters []Parameter
}

// request joins the path, the query and the body into the JSON that the operation takes on NATS.
func (e endpoint) request(r *http.Request, caller service.Caller, query url.Values, body []byte) ([]byte, error) {
	key := r.Header.Get(HeaderIdempotencyKey)
	if e.KeyField == "" {
		key = ""
	}
	if e.HasBody() && len(query) == 0 && len(e.pathFields) == 0 && key == "" {
		return body, nil
	}
	if !e.HasBody() {
		body = nil
	}
	fields, err := e.parse(body)
	if err == nil {
		err = e.addQuery(fields, query)
	}
	if err != nil {
		return nil, err
	}
	for _, name := range e.pathFields {
		var given string
		if value := r.PathValue(name); !fields.has(name) || protocol.Unmarshal(fields[name], &given) == nil && given == value {
			fields[name] = protocol.Marshal(value)
		} else {
			return nil, protocol.ErrInvalid.Errorf("the body's %q is not the one in the path; leave it out", name)
		}
	}
	if key != "" && !fields.has(e.KeyField) {
		// Keys are often counters, so each caller has its own.
		fields[e.KeyField] = protocol.Marshal(events.Hash(protocol.Marshal([]string{e.ID, r.URL.Path, caller.Name, caller.Owner, key})))
	}
	return protocol.Marshal(fields), nil
}

// has treats null and "" as absent, as the requests' types do.
func (o object) has(name string) bool {
	return !slices.Contains([]string{"", "null", `""`}, string(o[name]))
}

func (e endpoint) parse(body []byte) (object, error) {
	if e.Request == service.Run.Request && !bytes.HasPrefix(bytes.TrimLeft(body, "\ufeff \t\r\n"), []byte("{")) {
		goal, err := protocol.ParseGoal(body) // a goal may be plain text
		return object{"goal": protocol.Marshal(goal.Text)}, err
	}
	fields, err := protocol.Parse[object]("request", body)
	if fields == nil {
		fields = object{}
	}
	return fields, err
}

func (e endpoint) addQuery(fields object, query url.Values) error {
	nested := map[string]object{"": fields}
	for name, values := range withPlainLabels(query) {
		i := slices.IndexFunc(e.parameters, func(p Parameter) bool { return p.JSON == name })
		if i < 0 {
			return e.unknownParameter(name)
		}
		parameter := e.parameters[i]
		value, err := queryValue(parameter.Type, values)
		if err != nil {
			return protocol.ErrInvalid.Errorf("the query parameter %s: %v", name, err)
		}
		if nested[parameter.parent] == nil {
			nested[parameter.parent] = object{}
		}
		nested[parameter.parent][name] = value
	}
	for parent, inner := range nested {
		if parent != "" {
			fields[parent] = protocol.Marshal(inner)
		}
	}
	return nil
}

func (e endpoint) unknownParameter(name string) error {
	if len(e.parameters) == 0 {
		return protocol.ErrInvalid.Errorf("unknown query parameter %.80q; leave it out, or put it in the body of a POST", name)
	}
	var known []string
	for _, parameter := range e.parameters {
		known = append(known, parameter.JSON)
	}
	return protocol.ErrInvalid.Errorf("unknown query parameter %.80q; use %s", name, strings.Join(known, ", "))
}

// withPlainLabels rewrites label=K=V, as on the command line, and labels[K]=V, as many libraries write a map, to labels=K=V.
func withPlainLabels(query url.Values) url.Values {
	plain := url.Values{}
	for _, name := range slices.Sorted(maps.Keys(query)) {
		for _, value := range query[name] {
			if key, found := strings.CutPrefix(name, "labels["); found && strings.HasSuffix(key, "]") {
				plain.Add("labels", key[:len(key)-1]+"="+value)
			} else if name == "label" {
				plain.Add("labels", value)
			} else {
				plain.Add(name, value)
			}
		}
	}
	return plain
}

// queryValue turns a parameter's text into JSON. What does not fit its type becomes a string, which the request's decoder explains.
func queryValue(t reflect.Type, values []string) (jsontext.Value, error) {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	switch kind := t.Kind(); {
	case kind == reflect.Slice:
		return protocol.Marshal(values), nil
	case kind == reflect.Map:
		pairs := map[string]string{}
		for _, pair := range values {
			key, value, found := strings.Cut(pair, "=")
			if earlier, repeated := pairs[key]; !found || repeated && earlier != value {
				return nil, protocol.ErrInvalid.Errorf("%.80q must be KEY=VALUE, with one value for each key", pair)
			}
			pairs[key] = value
		}
		return protocol.Marshal(pairs), nil
	case len(values) > 1:
		return nil, protocol.ErrInvalid.Errorf("it is given %d times; give it once", len(values))
	case kind == reflect.Bool:
		on, err := parseSwitch(values[0])
		return protocol.Marshal(on), err
	case kind != reflect.String && !t.Implements(textType):
		if number := jsontext.Value(values[0]); number.Kind() == '0' && number.IsValid() {
			return number, nil
		}
	}
	return protocol.Marshal(values[0]), nil
}

func parseSwitch(text string) (bool, error) {
	on, err := strconv.ParseBool(text)
	if err != nil {
		return false, protocol.ErrInvalid.Errorf("%.40q is neither true nor false", text)
	}
	return on, nil
}
