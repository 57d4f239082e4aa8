package models_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/models"
	"github.com/skein/skein/protocol"
)

// writeScript saves text as some Windows editors would.
func writeScript(t testing.TB, text string) models.Config {
	path := filepath.Join(t.TempDir(), "my scrïpt.json")
	if err := os.WriteFile(path, []byte("\ufeff"+strings.ReplaceAll(text, "\n", "\r\n")), 0o600); err != nil {
		t.Fatal(err)
	}
	return models.Config{Script: path}
}

func TestScript(t *testing.T) {
	config := writeScript(t, `{"replies": [
		{"text": "Looking.", "calls": [{"name": "lookup", "arguments": {"q": 1}}, {"name": "lookup"}], "repeat": 2},
		{"calls": [{"id": "x", "name": "lookup", "arguments": "{\"q"}], "finish": "length", "delay": "1h", "usage": {"input_tokens": 7, "output_tokens": 2}},
		{"error": "auth", "text": "No key."}],
		"actions": {"lookup": "42"}}`)
	config.Timeout = protocol.Duration(2 * time.Hour)
	synctest.Test(t, func(t *testing.T) {
		r := &rig{t: t, set: newSet(t, config)}
		equal(t, "actions", r.set.ScriptActions(), map[string]string{"lookup": "42"})
		messages := extend(hello(), r.ask())
		second := r.ask(messages...)
		equal(t, "calls", second.Calls, []host.Call{{ID: "call_1_0", Name: "lookup", Arguments: `{"q":1}`}, {ID: "call_1_1", Name: "lookup", Arguments: "{}"}})

		began := time.Now()
		messages = extend(messages, second)
		third := r.ask(messages...)
		equal(t, "delay", time.Since(began), time.Hour)
		equal(t, "finish", third.Finish, host.FinishLength)
		equal(t, "calls", third.Calls, []host.Call{{ID: "x", Name: "lookup", Arguments: `{"q`}})
		equal(t, "usage", third.Usage, protocol.Usage{InputTokens: 7, OutputTokens: 2})

		messages = extend(messages, third)
		equal(t, "class", r.complete(models.Request{Messages: messages}).Error, host.ModelAuth)
		contains(t, r.complete(models.Request{Messages: extend(messages, third)}).Detail, "scrïpt.json has run out", "reply 5 of 4")
	})
}

func TestBadScripts(t *testing.T) {
	for text, says := range map[string]string{
		``:                                     `:1: the script has no replies`,
		"\n\"caf\xe9\"":                        `:2: the text is not UTF-8`,
		"\n[]":                                 `:2: must be a JSON object`,
		"{\"replies\": [\n{\"txt\": \"a\"}]}":  `:2: unknown field "replies/0/txt"`,
		"{\"replies\": [\n{},\n{},]}":          `:3: broken JSON`,
		"{\"actions\":\n{\"a\": 42}}":          `:2: field "actions/a" must be a string`,
		"{\"replies\": [\n{\"delay\":\"x\"}]}": `:2: field "replies/0/delay"`,
		"{\"replies\": [{},\n\n{\"finish\": \"stop\"}]}": `:3: reply 2: finish "stop" is unknown`,
		"{\"replies\": [\n{\"calls\": [{}]}]}":           `:2: reply 1: a call has no name`,
		"{\"replies\": [{\"error\": \"stopped\"}]}":      `:1: reply 1: error "stopped" is unknown`,
		"{\"replies\": [{\"repeat\": 0}]}":               `:1: reply 1: repeat`,
	} {
		_, err := models.New(map[string]models.Config{"": writeScript(t, text)})
		contains(t, fmt.Sprint(err), "scrïpt.json"+says)
	}
}
