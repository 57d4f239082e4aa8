package skills

import (
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"
)

// FuzzParse holds that a skill's name and description are one line each, and that the instructions are kept whole and cannot change them.
func FuzzParse(f *testing.F) {
	for _, header := range []string{
		"name: a\ndescription: Use it.", "description: Use when: asked\nargument-hint: [a] [b]", "name: 'a'\ndescription: |\n  Two\n  lines\ndisable-model-invocation: true",
		"x: &x [a]\nname: *x\ndescription: \"\\n\\e\"", "description: !!binary /w==", "<<: {description: a}", "description:\u00a0a", "",
	} {
		f.Add(header, "# Steps\n---\nname: b\n---\n")
	}
	f.Fuzz(func(t *testing.T, header, body string) {
		if !utf8.ValidString(header+" "+body) || strings.Contains("\n"+header, "\n---") {
			return // a file is decoded before it is parsed
		}
		bare, bareErr := parse("---\n" + header + "\n---")
		skill, err := parse("---\n" + header + "\n---\n" + body)
		if bare.Instructions = strings.TrimSpace(body); (err == nil) != (bareErr == nil) || err == nil && !reflect.DeepEqual(skill, bare) {
			t.Fatalf("with its instructions it is %+v, %v; without, %+v, %v", skill, err, bare, bareErr)
		}
		if listed := skill.Name + skill.Description; err == nil && (skill.Description == "" || len(skill.Description) > maxDescriptionBytes || strings.ContainsAny(listed, "\r\n") || !utf8.ValidString(listed)) {
			t.Fatalf("it is listed as %q: %q", skill.Name, skill.Description)
		}
	})
}
