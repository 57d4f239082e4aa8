package schema

import (
	"time"

	"github.com/dlclark/regexp2"
	"github.com/santhosh-tekuri/jsonschema/v6"
)

// matchTime bounds the backtracking of one match.
const matchTime = 200 * time.Millisecond

// pattern is in ECMAScript's dialect, as JSON Schema has it. Go's own lacks
// lookahead, which common schema generators put in every e-mail field.
type pattern struct{ *regexp2.Regexp }

func compilePattern(text string) (jsonschema.Regexp, error) {
	compiled, err := regexp2.Compile(text, regexp2.ECMAScript|regexp2.Unicode)
	if err != nil {
		return nil, err
	}
	compiled.MatchTimeout = matchTime
	return pattern{compiled}, nil
}

// MatchString reports false for a match that runs out of time.
func (p pattern) MatchString(text string) bool {
	matched, err := p.Regexp.MatchString(text)
	return matched && err == nil
}
