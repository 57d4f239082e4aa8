package models

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"github.com/skein/skein/host"
	"github.com/skein/skein/protocol"
)

// A server that has no parser for a model's calls, or whose parser fails, passes
// them on as text, in the form that the model was trained on.

var textCallForms = sync.OnceValue(func() (forms struct{ wrapper, named, element, parameter *regexp.Regexp }) {
	// What stands around and between calls.
	forms.wrapper = regexp.MustCompile(`^(?:\s|[;,]|` + "```(?:json|xml|tool_call|tool_code)?" +
		`|</?(?:\w+:)?(?:tool_calls?|tools|function_calls?|TOOLCALL)>|\[TOOL_CALLS\]|<\|(?:python_tag|tool_call|eom_id|eot_id)\|>)*`)
	// Mistral's name[ARGS]{…}, and GLM's name<arg_key>…
	forms.named = regexp.MustCompile(`^([\w-]+)\s*(?:\[CALL_ID\]\w+)?(?:\[ARGS\])?\s*`)
	// Llama's <function=name>{…}, Qwen's <function=name><parameter=…>, and <invoke name="…">.
	forms.element = regexp.MustCompile(`(?s)^<(?:function=|invoke name=")([\w-]+)"?>(.*?)</(?:function|invoke)>`)
	forms.parameter = regexp.MustCompile(`(?s)^\s*(?:<parameter(?:=| name=")([^>"]+)"?>\n?(.*?)\n?</parameter>|<arg_key>(.*?)</arg_key>\s*<arg_value>(.*?)</arg_value>)`)
	return forms
})

// callsInText returns the calls that a reply's text consists of. It returns none
// if the text holds anything else, or names a tool that was not offered: an
// answer may quote a call as an example.
func callsInText(r Request, text string) (calls []host.Call) {
	text = strings.TrimSpace(text)
	if text == "" || r.Actions.Len() == 0 || !strings.ContainsAny(text[:1], "<[{`") {
		return nil
	}
	tagged := text[0] == '<' || strings.HasPrefix(text, "[TOOL_CALLS]")
	if r.OutputSchema != "" && !tagged {
		return nil // JSON is the answer here, whatever its fields are called
	}
	forms := textCallForms()
	for {
		if text = text[len(forms.wrapper.FindString(text)):]; text == "" {
			return calls
		}
		var found []host.Call
		if match := forms.element.FindStringSubmatch(text); match != nil {
			call, rest := namedCall(r.Actions, match[1], strings.TrimSpace(match[2]))
			if !isBlank(rest) {
				return nil
			}
			found, text = []host.Call{call}, text[len(match[0]):]
		} else if match := forms.named.FindStringSubmatch(text); match != nil && tagged {
			call, rest := namedCall(r.Actions, match[1], text[len(match[0]):])
			found, text = []host.Call{call}, rest
		} else {
			value, rest := cutJSON(text)
			found, text = jsonCalls(gjson.Parse(value)), rest
		}
		if len(found) == 0 || len(calls) > protocol.MaxCalls || slices.ContainsFunc(found, func(c host.Call) bool { return !r.Actions.Has(c.Name) }) {
			return nil
		}
		calls = append(calls, found...)
	}
}

// cutJSON returns the JSON value that text starts with, or "", and what follows it.
func cutJSON(text string) (value, rest string) {
	decoder := jsontext.NewDecoder(strings.NewReader(text), lenient)
	raw, err := decoder.ReadValue()
	if err != nil {
		return "", text
	}
	return string(raw), text[decoder.InputOffset():]
}

// jsonCalls reads {"name", "arguments"} and its variants, or a list of them. A
// value that is not a call gives a call with no name.
func jsonCalls(value gjson.Result) (calls []host.Call) {
	if list := value.Get("tool_calls"); list.IsArray() && len(value.Map()) == 1 {
		value = list
	}
	for _, item := range value.Array() {
		if inner := item.Get("function"); inner.IsObject() {
			item = inner
		}
		call := host.Call{Arguments: "{}"}
		fields := item.Map()
		var names, arguments []string
		for key, field := range fields {
			switch key {
			case "name", "function", "tool", "tool_name":
				call.Name, names = field.Str, append(names, field.Str)
			case "arguments", "parameters", "args", "input":
				call.Arguments = cmp.Or(field.Str, field.Raw)
				arguments = append(arguments, call.Arguments)
			case "id", "type":
			default:
				return []host.Call{{}} // such as a tool's definition, which has a description
			}
		}
		ambiguous := len(slices.Compact(names)) > 1 || len(slices.Compact(arguments)) > 1
		if ambiguous || !gjson.Parse(call.Arguments).IsObject() || len(fields) < 2 {
			call.Name = ""
		}
		calls = append(calls, call)
	}
	return calls
}

// namedCall reads the arguments that text starts with: a JSON object, or elements.
func namedCall(actions host.Surface, name, text string) (call host.Call, rest string) {
	if strings.HasPrefix(text, "{") {
		arguments, rest := cutJSON(text)
		return host.Call{Name: name, Arguments: arguments}, rest
	}
	var properties schema
	for _, action := range actions.List() {
		if action.Name == name {
			properties = parseSchema(parseSchema(jsontext.Value(action.Parameters))["properties"])
		}
	}
	arguments := map[string]jsontext.Value{}
	for {
		match := textCallForms().parameter.FindStringSubmatch(text)
		if match == nil {
			return host.Call{Name: name, Arguments: string(protocol.Marshal(arguments))}, text
		}
		// An element's content has no type, so the tool's schema says whether it is a string.
		key, value := match[1]+match[3], match[2]+match[4]
		if arguments[key] = jsontext.Value(value); !arguments[key].IsValid() || strings.Contains(string(parseSchema(properties[key])["type"]), `"string"`) {
			arguments[key] = protocol.Marshal(value)
		}
		text = text[len(match[0]):]
	}
}
