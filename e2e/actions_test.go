package e2e

import (
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/skein/skein/client"
	"github.com/skein/skein/e2e/rig"
	"github.com/skein/skein/internal/testsupport/standin"
	"github.com/skein/skein/natsconf"
	"github.com/skein/skein/protocol"
)

func TestACallQuotaCountsAcrossRestartsAndRuns(t *testing.T) {
	s := start(t, "")
	th := s.submit(client.Goal{ID: "a", Actions: []string{"lab__*"}, Leases: []client.Lease{
		{Actions: "lab__write", Uses: new(2)},
		{Actions: "lab__read", Expires: new(client.Duration(time.Microsecond))},
	}})
	th.asked().call(tool("read", "expired"), shell("echo > ungranted"), heldTool("write", "one"))
	s.lab.held()
	s.crash()
	th.asked().call(tool("write", "two"), tool("write", "three"))
	contains(t, th.finish().text("tool"), "expired", "used up")
	s.ok(s.c.Send(s.ctx, th.id, "Again."))
	th.asked().call(tool("write", "four"))
	th.finish()
	equal(t, "outcomes", th.outcomes(), "denied not_found outcome_unknown ok denied denied")
	s.lab.saw("one two")
	s.replays()
}

func TestRevokeReachesCallsThatAreAlreadyAskedFor(t *testing.T) {
	s := start(t, "")
	th := s.begin("a")
	inFlight := th.asked()
	s.ok(s.c.Revoke(s.ctx, th.id, "lab__write"))
	inFlight.call(tool("write", "revoked"), tool("guarded", "gated"))
	approval := th.approval()
	s.ok(s.c.Revoke(s.ctx, th.id, "lab__g*"))
	th.asked()
	s.crash()
	s.refused(approval.ID, "void")
	last := th.finish()
	if tools := strings.Join(last.Tools, " "); !strings.Contains(tools, "lab__read") || regexp.MustCompile("lab__write|lab__guarded").MatchString(tools) {
		t.Errorf("the model is offered %s", tools)
	}
	s.lab.saw("")
	s.replays()
}

func TestALongOutputIsReadInPartsAfterARestart(t *testing.T) {
	s := start(t, "context_tokens = 1000000")
	th := s.begin("a")
	th.asked().call(labArguments{Tag: "long", Pad: 250_000, Say: "the end"}.to("write"))
	th.asked()
	s.crash()
	dots, readOn := 0, regexp.MustCompile(`read_output.*(\{.*\})`)
	for {
		asked := th.asked()
		part := asked.Last().Text
		dots += len(regexp.MustCompile(`\.{10,}`).FindString(part))
		if len(part) > protocol.MaxShownBytes+1000 {
			t.Errorf("the model got %d bytes at once", len(part))
		}
		if strings.Contains(part, "the end") {
			asked.say("Done.")
			break
		}
		how := readOn.FindStringSubmatch(part)
		if how == nil {
			t.Fatalf("the part does not say how to read on: %q", strings.ReplaceAll(part, "..", ""))
		}
		contains(t, strings.Join(asked.Tools, " "), "read_output")
		asked.call(standin.Call{Name: "read_output", Arguments: how[1]})
	}
	th.settles(client.StatusCompleted)
	equal(t, "bytes read", dots, 250_000)
	s.lab.saw("long")
	s.replays()
}

// leaks fails the test if a secret is in a thread's events or views, the node's log, or a file of its data.
func (s *site) leaks(secrets ...string) {
	s.t.Helper()
	places := map[string]string{"the node's log": s.Log()}
	for _, thread := range collect(s.t, s.c.Threads(s.ctx, client.Filter{})) {
		places["the events of "+thread.ID] = string(protocol.Marshal(s.log(thread.ID)))
		places["the story of "+thread.ID] = s.Skein("show", "--full", thread.ID)
	}
	s.Stop()
	rig.Check(s.t, filepath.WalkDir(s.Path("data"), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() && filepath.Ext(path) != ".json" { // those hold the node's own credentials
			places[path] = string(rig.Must(os.ReadFile(path)))
		}
		return err
	}))
	for place, text := range places {
		for _, secret := range secrets {
			if strings.Contains(text, secret) {
				s.t.Errorf("%s is in %s", secret, place)
			}
		}
	}
}

func TestSecretsInOutputsReachNothing(t *testing.T) {
	t.Parallel()
	s := newSite(t, standin.OpenAI, "[[service]]\nname = 'leaky'\nsubject = 'tools.leaky'\n[actions.leaky]\npermission = 'allow'")
	secrets := []string{"Zq8vK2mXw7LpR4tY", "ghp_" + "m3N4o5P6q7R8A1b2C3d4E5f6G7h8I9j0K1l2"}
	s.atTop("secret_env = ['SHOP_PASSWORD']")
	s.Env = []string{"SHOP_PASSWORD=" + secrets[0]}
	s.up()
	secrets = append(secrets, rig.Must(natsconf.ReadContext(s.Admin)).Password)
	text := strings.Join(secrets, " and ") + "\n"
	s.Write("work/notes", text)
	s.Write("work/long", strings.Repeat(strings.Repeat("x", 200)+" "+text, 1000))
	nc := s.ConnAs(natsconf.Tool)
	rig.Must(nc.Subscribe("tools.leaky", func(m *nats.Msg) {
		_ = m.RespondMsg(&nats.Msg{Header: nats.Header{"Nats-Service-Error": {secrets[0]}}, Data: protocol.Marshal(secrets)}) // the outcome tells
	}))
	rig.Check(t, nc.Flush())

	th := s.begin("a")
	th.asked().call(
		standin.Call{Name: "read_file", Arguments: `{"path": "notes"}`},
		standin.Call{Name: "search_files", Arguments: `{"pattern": "and", "path": "notes"}`},
		shell("cat notes >&2; env; exit 1"), shell("cat long"), standin.Call{Name: "leaky", Arguments: "{}"},
		standin.Call{Name: "write_file", Arguments: `{"path": "notes", "content": "none\n"}`},
	)
	approval := th.approval()
	contains(t, approval.Preview, "[REDACTED]")
	s.ok(s.c.Deny(s.ctx, approval.ID, "the test", ""))
	th.asked().say("```repl\nout, _ := Call(\"read_file\", map[string]any{\"path\": \"notes\"})\nfmt.Println(out)\n```")
	last := th.finish()
	contains(t, last.Last().Text, "[REDACTED]")
	equal(t, "outcomes", th.outcomes(), "ok ok failed ok failed denied ok")
	for _, secret := range secrets {
		equal(t, "the model saw "+secret, strings.Contains(string(last.Body), secret), false)
	}
	s.leaks(secrets...)
}

func TestSecretFilesNeedAnApproval(t *testing.T) {
	s := start(t, "")
	const secret = "Zq8vK2mXw7LpR4tY"
	s.Write("work/.env", "PIN="+secret+"\n")
	th := s.begin("a")
	th.asked().call(
		standin.Call{Name: "search_files", Arguments: `{"pattern": "PIN"}`},
		standin.Call{Name: "read_file", Arguments: `{"path": "README.md", "offset": "1", "limit": null}`},
		standin.Call{Name: "read_file", Arguments: `{"path": ".env"}`},
		standin.Call{Name: "write_file", Arguments: `{"path": ".env", "content": "PIN=none\n"}`},
	)
	for _, shown := range []string{"may hold secrets", "-PIN=[REDACTED]\n+PIN=none"} {
		approval := th.approval()
		contains(t, approval.Preview, shown)
		s.ok(s.c.Deny(s.ctx, approval.ID, "the test", ""))
	}
	th.finish()
	equal(t, "outcomes", th.outcomes(), "ok ok denied denied")
	s.replays()
	s.leaks(secret)
}

func TestAnOutdatedDiffIsNotApplied(t *testing.T) {
	s := start(t, "")
	first, second := s.begin("a"), s.begin("b")
	var approvals []client.Approval
	for _, th := range []*thread{first, second} {
		th.asked().call(standin.Call{Name: "write_file", Arguments: fmt.Sprintf(`{"path": "README.md", "content": %q}`, th.id)})
		approvals = append(approvals, th.approval())
	}
	s.crash()
	s.ok(s.c.Approve(s.ctx, approvals[0].ID, "the test"))
	first.finish()
	s.ok(s.c.Approve(s.ctx, approvals[1].ID, "the test"))
	contains(t, second.finish().Last().Text, "has changed since")
	equal(t, "the file", s.Read("work/README.md"), "a")
	s.replays()
}

// behind puts the lab behind a proxy, which first gives each request to admit.
func (s *site) behind(admit func(http.ResponseWriter) bool) {
	lab := httputil.NewSingleHostReverseProxy(rig.Must(url.Parse(s.lab.url)))
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if admit(w) {
			lab.ServeHTTP(w, r)
		}
	}))
	s.t.Cleanup(func() { proxy.CloseClientConnections(); proxy.Close() })
	s.lab.url = proxy.URL
	s.configure("")
}

func TestAnApprovedCallWaitsForItsServer(t *testing.T) {
	t.Parallel()
	s := newSite(t, standin.OpenAI, "")
	var down atomic.Bool
	s.behind(func(w http.ResponseWriter) bool {
		if down.Load() {
			w.WriteHeader(http.StatusBadGateway)
			return false
		}
		return true
	})
	s.up()
	threads, approvals := map[string]*thread{}, map[string]string{}
	for _, id := range []string{"before", "after", "stopped"} {
		threads[id] = s.begin(id)
		threads[id].asked().call(tool("guarded", id))
		approvals[id] = threads[id].approval().ID
	}
	approve := func(id string) {
		s.ok(s.c.Approve(s.ctx, approvals[id], "the test"))
		rig.Eventually(t, func() error {
			return rig.Unless(regexp.MustCompile("waits for its server.*"+id).MatchString(s.Log()), "%s does not wait", id)
		})
	}
	down.Store(true)
	approve("before")
	s.crash()
	s.ok(s.c.Send(s.ctx, "after", "A message leaves the approval open."))
	approve("after")
	approve("stopped")
	s.ok(s.c.Stop(s.ctx, "stopped"))
	down.Store(false)
	for _, id := range []string{"before", "after"} {
		threads[id].finish()
		equal(t, "outcomes", threads[id].outcomes(), "ok")
		equal(t, "calls", s.lab.count(id), 1)
	}
	equal(t, "outcomes", threads["stopped"].outcomes(), "skipped")
	s.replays()
}

func TestAnApprovedCallWaitsForItsService(t *testing.T) {
	s := start(t, "[[service]]\nname = 'charge'\nsubject = 'tools.charge'")
	th := s.begin("a")
	th.asked().call(standin.Call{Name: "charge", Arguments: "{}"})
	s.ok(s.c.Approve(s.ctx, th.approval().ID, "the test"))
	rig.Eventually(t, func() error {
		return rig.Unless(strings.Contains(s.Log(), "waits for a service to listen on tools.charge"), "the call does not wait")
	})
	s.crash()
	charges := rig.Must(s.ConnAs(natsconf.Tool).SubscribeSync("tools.*"))
	rig.Check(t, rig.Must(charges.NextMsg(rig.Patience)).Respond([]byte("Charged.")))
	contains(t, th.finish().text("tool"), "Charged.")
	equal(t, "outcomes", th.outcomes(), "ok")
	s.replays()
}

func TestAGoalIsAcceptedWhileAServerStarts(t *testing.T) {
	t.Parallel()
	s := newSite(t, standin.OpenAI, "")
	started := make(chan struct{})
	s.behind(func(http.ResponseWriter) bool {
		select {
		case <-started:
		case <-t.Context().Done():
		}
		return true
	})
	s.up()
	th := s.begin("a")
	close(started)
	contains(t, strings.Join(th.finish().Tools, " "), "lab__read")
}
