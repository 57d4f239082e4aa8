package e2e

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/skein/skein/client"
	"github.com/skein/skein/e2e/rig"
	"github.com/skein/skein/internal/testsupport/standin"
	"github.com/skein/skein/protocol"
)

const webInstructions = "The discount code is PLUGH."

// startWeb runs a node that serves HTTP, and returns a client with an approver's key.
func startWeb(t *testing.T, top string) (*site, rig.API) {
	t.Parallel()
	s := newSite(t, standin.OpenAI, fmt.Sprintf("[agents.default]\ninstructions = %q\n", webInstructions))
	s.Write("skein.toml", strings.Replace(s.Read("skein.toml"), "console = ''", "console = '127.0.0.1:0'\n"+top, 1))
	s.up()
	return s, s.API(s.Key("approver"))
}

func TestHTTP(t *testing.T) {
	s, api := startWeb(t, `cors_origins = ["HTTPS://App.example.com:443/"]`)
	for name, test := range map[string]func(*testing.T, *site, rig.API){
		"a thread from goal to fork":      httpThread,
		"repeats do their work once":      httpRepeats,
		"refusals":                        httpRefusals,
		"only listed origins":             httpOrigins,
		"a stream goes on from every id":  streamResumes,
		"a failed try is withdrawn":       streamWithdraws,
		"an owner's stream":               streamOfOwner,
		"a child's approval":              streamOfParent,
		"a slow reader misses nothing":    streamOfSlowReader,
		"an owner's streams have a limit": streamsAreLimited,
		"a revoked key ends its streams":  streamEndsWithKey,
	} {
		t.Run(name, func(t *testing.T) {
			api := api
			api.TB = t
			test(t, s, api)
		})
	}
	streamOutlastsCrash(t, s, api)
}

func showMessages(messages []protocol.Message) string {
	var shown []string
	for _, m := range messages {
		shown = append(shown, string(m.Role)+":"+m.Text)
	}
	return strings.Join(shown, " | ")
}

func httpThread(t *testing.T, s *site, api rig.API) {
	goal := `{"id": "whole", "goal": "Do task whole.", "labels": {"team": "a=b"}}`
	equal(t, "the answer", rig.Ask[client.Thread](api, "POST /v1/threads?wait=true", goal).Answer, "Done.")
	equal(t, "the score", *rig.Ask[client.Thread](api, "POST /v1/threads/whole/scores", `{"id": "whole", "value": 0.25}`).Score, 0.25)
	for query, want := range map[string]int{
		"labels=team=a%3Db&status=completed&score_below=0.5&limit=5": 1, "label=team=a=b": 1, "labels[team]=a=b": 1, "labels=team=c": 0,
	} {
		equal(t, query, len(rig.Ask[protocol.ThreadPage](api, "GET /v1/threads?"+query, "").Threads), want)
	}
	equal(t, "groups", rig.Ask[protocol.Stats](api, "GET /v1/stats?by=label:team&labels=team=a=b", "").Groups[0].Key, "a=b")

	page := rig.Ask[protocol.MessagePage](api, "GET /v1/threads/whole/messages", "")
	equal(t, "the conversation", showMessages(page.Messages), "user:Do task whole. | assistant:Done.")
	overNATS := rig.Must(s.c.Messages(s.ctx, client.MessagesRequest{ID: "whole", Calls: true}))
	equal(t, "with calls", showMessages(overNATS), "user:Do task whole. | assistant: | tool:did whole | assistant:Done.")
	equal(t, "the command", s.Skein("messages", "whole"), "user: Do task whole.\nassistant: Done.\n")
	equal(t, "the result's call", overNATS[2].Result.CallID, overNATS[1].Call.ID)

	rig.Ask[client.Thread](api, "POST /v1/threads/whole/signals", `{"signal": "inject", "text": "I did whole too."}`)
	equal(t, "the stream after the messages", rig.Show(api.Stream("whole", "?after="+page.LastEventID, "").Until(protocol.StreamSettled)),
		"message:I did whole too. | text:Done. | settled:completed")
	fork := rig.Ask[client.Thread](api, "POST /v1/threads/whole/forks", `{"at": 1, "live": true}`)
	equal(t, "the fork's answer", rig.Ask[client.Thread](api, "GET /v1/threads/"+fork.ID+"?wait=true", "").Answer, "Done.")
}

func httpRepeats(t *testing.T, s *site, api rig.API) {
	const key = "Idempotency-Key: 1"
	ids := map[string]bool{}
	for range 2 {
		thread := rig.Ask[client.Thread](api, "POST /v1/threads?wait=true", task("again"), key)
		rig.Ask[client.Thread](api, "POST /v1/threads/"+thread.ID+"/signals", `{"signal": "inject", "text": "You did again."}`, key)
		rig.Ask[client.Thread](api, "GET /v1/threads/"+thread.ID+"?wait=true", "")
		ids[thread.ID] = true
	}
	equal(t, "threads", len(ids), 1)
	equal(t, "requests to the model", s.requests("again"), 3)
	status, _, _ := api.Do("POST /v1/threads", "Something else.", key)
	equal(t, "the key with another goal", status, http.StatusConflict)
	equal(t, "another caller shares the key", ids[rig.Ask[client.Thread](api.AsOwner("ann"), "POST /v1/threads?wait=true", task("again"), key).ID], false)
}

func httpRefusals(t *testing.T, s *site, api rig.API) {
	s.begin("busy")
	for _, c := range []struct {
		key, line, body, header string
		status                  int
		says                    string
	}{
		{"", "GET /v1/threads", "", "", 401, "Authorization: Bearer"},
		{api.Key + "x", "GET /v1/threads", "", "", 401, `"unauthorized"`},
		{"", "GET /v1/threads/busy/stream?access_token=" + api.Key, "", "", 401, "takes only a token"},
		{api.Key, "POST /v1/admin/reset", "{}", "", 403, `"forbidden"`},
		{api.Key, "GET /v1/threads/nobody/stream", "", "", 404, `"not_found"`},
		{api.Key, "GET /v1/thread", "", "", 404, "openapi.json"},
		{api.Key, "PUT /v1/threads", "", "", 405, "use POST, GET"},
		{api.Key, "POST /v1/threads", `{"gaol": "x"}`, "", 400, "gaol"},
		{api.Key, "POST /v1/threads?wait=perhaps", "x", "", 400, "neither true nor false"},
		{api.Key, "GET /v1/threads?state=failed", "", "", 400, "use status"},
		{api.Key, "GET /v1/threads?limit=ten", "", "", 400, "whole number"},
		{api.Key, "POST /v1/threads/busy/signals", `{"id": "other", "signal": "stop"}`, "", 400, "not the one in the path"},
		{api.Key, "GET /v1/threads/busy/stream", "", "Last-Event-ID: soon", 400, "not the id of an event"},
		{api.Key, "GET /v1/threads/busy/stream?after=9999", "", "", 400, "has no event"},
		{api.Key, "POST /v1/threads", `{"id": "busy", "goal": "Another."}`, "", 409, `"conflict"`},
		{api.Key, "POST /v1/threads", strings.Repeat("x", protocol.MaxGoalBytes+1), "", 413, `"too_large"`},
		{api.Key, "GET /v1/threads/busy?wait=true", "", "Skein-Timeout: 20ms", 202, `"status":"running"`},
		{"", "GET /v1/openapi.json", "", "", 200, "/v1/threads/{id}/stream"},
	} {
		caller := api
		caller.Key = c.key
		status, header, reply := caller.Do(c.line, c.body, cmp.Or(c.header, "Accept: */*"))
		equal(t, c.line, status, c.status)
		equal(t, "the type", header.Get("Content-Type"), "application/json")
		contains(t, reply, c.says)
	}
	s.ok(s.c.Stop(s.ctx, "busy"))
}

func httpOrigins(t *testing.T, _ *site, api rig.API) {
	for origin, want := range map[string]string{"https://app.example.com": "https://app.example.com", "https://app.example.com.test": "", "null": ""} {
		_, header, _ := api.Do("OPTIONS /v1/threads", "", "Origin: "+origin, "Access-Control-Request-Method: POST", "Access-Control-Request-Headers: authorization")
		equal(t, "the preflight of "+origin, header.Get("Access-Control-Allow-Origin"), want)
		_, header, _ = api.Do("GET /v1/threads/nobody", "", "Origin: "+origin)
		equal(t, "a refusal to "+origin, header.Get("Access-Control-Allow-Origin"), want)
	}
}
