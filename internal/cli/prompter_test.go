package cli

import "testing"

func TestAnApprovalShowsAScriptAsItReads(t *testing.T) {
	for arguments, want := range map[string]string{
		`{"command":"echo \"one\"\n\"n\":","n":2}`: "\"command\":\n  echo \"one\"\n  \"n\":\n\"n\":\n  2\n",
		`{"command":"ls\n"}`:                       "{\n  \"command\": \"ls\\n\"\n}",
	} {
		if got := readableArguments([]byte(arguments)); got != want {
			t.Errorf("%s is shown as %q", arguments, got)
		}
	}
}
