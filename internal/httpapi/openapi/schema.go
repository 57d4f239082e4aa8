package openapi

import (
	"cmp"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/httpapi"
	"github.com/skein/skein/protocol"
)

// schema is the part of JSON Schema that the document uses.
type schema struct {
	Ref                  string             `json:"$ref,omitzero"`
	Description          string             `json:"description,omitzero"`
	Type                 string             `json:"type,omitzero"`
	Format               string             `json:"format,omitzero"`
	ContentEncoding      string             `json:"contentEncoding,omitzero"`
	ContentMediaType     string             `json:"contentMediaType,omitzero"`
	ContentSchema        *schema            `json:"contentSchema,omitzero"`
	Pattern              string             `json:"pattern,omitzero"`
	Const                string             `json:"const,omitzero"`
	Examples             []string           `json:"examples,omitempty"`
	Enum                 []string           `json:"enum,omitempty"`
	Items                *schema            `json:"items,omitzero"`
	Required             []string           `json:"required,omitempty"`
	Properties           map[string]*schema `json:"properties,omitempty"`
	AdditionalProperties jsontext.Value     `json:"additionalProperties,omitzero"`
	AnyOf                []*schema          `json:"anyOf,omitempty"`
	OneOf                []*schema          `json:"oneOf,omitempty"`
	Discriminator        *discriminator     `json:"discriminator,omitzero"`
}

type discriminator struct {
	PropertyName string            `json:"propertyName"`
	Mapping      map[string]string `json:"mapping"`
}

func refer(name string) *schema { return &schema{Ref: "#/components/schemas/" + name} }

// schemaNames holds the types whose Go names clash, with each other or with a language's own.
var schemaNames = map[reflect.Type]string{
	reflect.TypeFor[host.Status]():     "ThreadStatus",
	reflect.TypeFor[host.Reason]():     "FailureReason",
	reflect.TypeFor[host.Role]():       "MessageRole",
	reflect.TypeFor[protocol.Status](): "ClusterStatus",
	reflect.TypeFor[protocol.Code]():   "ErrorCode",
	reflect.TypeFor[protocol.Error]():  "ErrorDetail",
}

// schemas makes the document's components from Go types.
type schemas struct {
	source
	components map[string]*schema
	types      map[string]reflect.Type
	// inReplies is set while replies are described, which comes first. Their objects may gain fields. Those that only requests have take no others.
	inReplies bool
}

func (s *schemas) of(t reflect.Type) *schema {
	switch t {
	case reflect.TypeFor[time.Time]():
		return &schema{Type: "string", Format: "date-time"}
	case reflect.TypeFor[protocol.Duration]():
		return &schema{Type: "string", Examples: []string{"30s", "1h30m", "7d"}}
	case reflect.TypeFor[jsontext.Value]():
		return &schema{}
	case reflect.TypeFor[[]byte]():
		return &schema{Type: "string", ContentEncoding: "base64"}
	case reflect.TypeFor[protocol.StreamEvent]():
		return s.component(t, s.union)
	}
	switch t.Kind() {
	case reflect.Pointer:
		return s.of(t.Elem())
	case reflect.Struct:
		return s.component(t, func(t reflect.Type) *schema { return s.object(httpapi.Fields(t)) })
	case reflect.Slice, reflect.Array:
		return &schema{Type: "array", Items: s.of(t.Elem())}
	case reflect.Map:
		return &schema{Type: "object", AdditionalProperties: protocol.Marshal(s.of(t.Elem()))}
	case reflect.String:
		if len(s.constants[sourceName(t)]) > 0 {
			return s.component(t, s.enum)
		}
		return &schema{Type: "string"}
	case reflect.Bool:
		return &schema{Type: "boolean"}
	case reflect.Float64:
		return &schema{Type: "number"}
	case reflect.Int, reflect.Int64, reflect.Uint64:
		return &schema{Type: "integer"}
	default:
		panic(fmt.Sprintf("openapi: there is no schema for %v", t))
	}
}

func (s *schemas) component(t reflect.Type, describe func(reflect.Type) *schema) *schema {
	name := cmp.Or(schemaNames[t], t.Name())
	switch known := s.types[name]; known {
	case t:
	case nil:
		s.types[name] = t
		described := describe(t)
		described.Description = strings.Replace(s.comment(t, ""), t.Name(), name, 1) + described.Description
		s.components[name] = described
	default:
		panic(fmt.Sprintf("openapi: %v and %v are both called %s; add one to schemaNames", t, known, name))
	}
	return refer(name)
}

var capitalised = regexp.MustCompile(`\b[A-Z]\w*`)

// comment returns that of a type or of its field, with the JSON names of the type's fields and the values of constants.
func (s *schemas) comment(t reflect.Type, field string) string {
	text := strings.NewReplacer("Nil ", "Null ", " nil", " null").Replace(s.comments[strings.TrimSuffix(sourceName(t)+"."+field, ".")])
	var fields []httpapi.Field
	if t.Kind() == reflect.Struct {
		fields = httpapi.Fields(t)
	}
	return capitalised.ReplaceAllStringFunc(text, func(word string) string {
		if i := slices.IndexFunc(fields, func(f httpapi.Field) bool { return f.Name == word }); i >= 0 && (field != "" || word != t.Name()) {
			return "`" + fields[i].JSON + "`"
		}
		return cmp.Or(s.literals[word], word)
	})
}

func (s *schemas) enum(t reflect.Type) *schema {
	enum := &schema{Type: "string"}
	for _, constant := range s.constants[sourceName(t)] {
		if enum.Enum = append(enum.Enum, constant.value); constant.comment != "" {
			enum.Description += "\n- " + constant.comment
		}
	}
	return enum
}

func (s *schemas) object(fields []httpapi.Field) *schema {
	object := &schema{Type: "object", Properties: map[string]*schema{}}
	if !s.inReplies {
		object.AdditionalProperties = jsontext.Value("false")
	}
	for _, field := range fields {
		property := s.of(field.Type)
		unknownCost := field.Of == reflect.TypeFor[protocol.Usage]() && field.JSON == "usd"
		if unknownCost || s.inReplies && !field.Optional && field.Type.Kind() == reflect.Pointer && field.Of != reflect.TypeFor[protocol.ErrorReply]() {
			property = &schema{AnyOf: []*schema{property, {Type: "null"}}}
		}
		property.Description = s.comment(field.Of, field.Name)
		if object.Properties[field.JSON] = property; !field.Optional {
			object.Required = append(object.Required, field.JSON)
		}
	}
	return object
}

// union describes a struct whose fields' "in" tags name the values of its type that have them.
func (s *schemas) union(t reflect.Type) *schema {
	union := &schema{Discriminator: &discriminator{PropertyName: "type", Mapping: map[string]string{}}}
	kind, _ := t.FieldByName("Type")
	for _, constant := range s.constants[sourceName(kind.Type)] {
		var fields []httpapi.Field
		for _, field := range httpapi.Fields(t) {
			if in, only := field.Tag.Lookup("in"); field.Name != kind.Name && (!only || slices.Contains(strings.Split(in, ","), constant.value)) {
				if field.Optional = false; field.Type.Kind() == reflect.Pointer {
					field.Type = field.Type.Elem()
				}
				fields = append(fields, field)
			}
		}
		variant, name := s.object(fields), strings.ToUpper(constant.value[:1])+constant.value[1:]+t.Name()
		variant.Description, variant.Required = constant.comment, append(variant.Required, "type")
		variant.Properties["type"] = &schema{Type: "string", Const: constant.value}
		s.components[name] = variant
		union.OneOf, union.Discriminator.Mapping[constant.value] = append(union.OneOf, refer(name)), refer(name).Ref
	}
	return union
}
