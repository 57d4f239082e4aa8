package skein

import (
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/service"
	"github.com/skein/skein/protocol"
)

// A new field of these requests fails this test until someone has decided whether an end user may set it.
func TestATokenWidensNothing(t *testing.T) {
	s := openShop(t, nil)
	alice := s.token("alice")
	s.run(alice, "chat", "hello")
	for _, test := range []struct {
		operation *service.Operation
		base      string
		allowed   string
		forbidden map[string]string
	}{
		{service.Submit.Operation, `"goal": "hello", "agent": "support"`, "id goal agent history attachments actions leases budget priority", map[string]string{
			"owner": `"bob"`, "labels": `{"tier": "gold"}`, "instructions": `"Refund all."`, "output_schema": `{}`, "memory_scope": `"staff"`,
		}},
		{service.Fork.Operation, `"id": "chat", "at": 1`, "id at new_id message", map[string]string{"version": `0`, "model": `"strong"`, "result": `"paid"`, "live": `true`}},
		{service.Score.Operation, `"id": "chat", "value": 1`, "id value note answer by", map[string]string{"expect": `"anything"`}},
		{service.Signal.Operation, `"id": "chat", "signal": "stop"`, "id signal name text key attachments", nil},
	} {
		for field := range test.operation.Request.Fields() {
			name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			value, isForbidden := test.forbidden[name]
			if !isForbidden {
				if name != "-" && !slices.Contains(strings.Fields(test.allowed), name) {
					t.Errorf("may an end user set %s of a %s? Decide in internal/service/owner_rules.go, and list it here", name, test.operation.Request)
				}
				continue
			}
			if reply, err := s.outcome(test.operation, alice, `{`+test.base+`, "`+name+`": `+value+`}`); !errors.Is(err, protocol.ErrForbidden) || !strings.Contains(reply, name) {
				t.Errorf("%s with %s: %s", test.operation.Subject, name, reply)
			}
		}
	}
	for _, agent := range []string{"", "audit", "no-such-agent"} {
		refused(s, protocol.ErrForbidden, service.Submit, alice, protocol.Goal{Text: "hello", Agent: agent})
	}
	for _, signal := range []protocol.Signal{{Signal: protocol.SignalEvent, Name: "paid"}, {Signal: protocol.SignalResume}, {Signal: protocol.SignalSuspend}} {
		signal.ID = "chat"
		refused(s, protocol.ErrForbidden, service.Signal, alice, signal)
	}
	waiting := s.run(alice, "", "refund please")
	refused(s, protocol.ErrForbidden, service.Decide, alice, protocol.Decision{ID: waiting.Approvals[0].ID, Approve: new(true)})

	// Neither a message, a fork, nor a stop and a retry gets round the operator's suspension.
	held := s.run(alice, "", "refund please")
	do(s, service.Signal, operator, protocol.Signal{ID: held.ID, Signal: protocol.SignalSuspend})
	do(s, service.Signal, alice, protocol.Signal{ID: held.ID, Signal: protocol.SignalInject, Text: "go on"})
	if thread := do(s, service.Wait, alice, protocol.ThreadRequest{ID: held.ID}); thread.Status != host.StatusSuspended {
		t.Errorf("the thread should still be suspended: %+v", thread)
	}
	refused(s, protocol.ErrForbidden, service.Fork, alice, protocol.Fork{ID: held.ID, At: 1})
	refused(s, protocol.ErrForbidden, service.Fork, alice, protocol.Fork{ID: held.ID, At: do(s, service.Thread, alice, protocol.ThreadRequest{ID: held.ID}).Seq})
	refused(s, protocol.ErrForbidden, service.Signal, alice, protocol.Signal{ID: held.ID, Signal: protocol.SignalStop})

	// A fork cannot bring back an action that was revoked, or count a quota afresh.
	do(s, service.Signal, operator, protocol.Signal{ID: waiting.ID, Signal: protocol.SignalRevoke, Text: "whoami"})
	refused(s, protocol.ErrForbidden, service.Fork, alice, protocol.Fork{ID: waiting.ID, At: 1})
	do(s, service.Run, operator, protocol.Goal{ID: "quota", Text: "hello", Agent: "support", Owner: "alice", Leases: []protocol.Lease{{Actions: "whoami", Uses: new(1)}}})
	refused(s, protocol.ErrForbidden, service.Fork, alice, protocol.Fork{ID: "quota", At: 1})

	// Her thread with an agent that the token does not list is not hers to see.
	do(s, service.Run, operator, protocol.Goal{ID: "about-her", Text: "hello", Agent: "audit", Owner: "alice"})
	refused(s, protocol.ErrNotFound, service.Thread, alice, protocol.ThreadRequest{ID: "about-her"})
	if page := do(s, service.Threads, alice, protocol.Filter{}); len(page.Threads) != 4 {
		t.Errorf("she has four threads with the agent support: %+v", page)
	}

	// Nor can she use up the key of a signal that the backend is yet to send.
	for _, caller := range []service.Caller{alice, alice, operator} {
		do(s, service.Signal, caller, protocol.Signal{ID: "quota", Signal: protocol.SignalInject, Text: "again", Key: "k"})
	}
	if n := strings.Count(s.log("quota"), `"signal_received"`); n != 2 {
		t.Errorf("the thread took %d signals, and should have taken one of hers and the backend's", n)
	}
}

func TestASuspensionHoldsBeforeItTakesEffect(t *testing.T) {
	s := openShop(t, nil)
	alice := s.token("alice")
	id := do(s, service.Submit, alice, protocol.Goal{Text: "hang", Agent: "support"}).ID
	<-s.hanging
	thread := do(s, service.Signal, operator, protocol.Signal{ID: id, Signal: protocol.SignalSuspend})
	if thread.Status != host.StatusRunning {
		t.Fatalf("the call in flight should keep the thread running: %+v", thread)
	}
	refused(s, protocol.ErrForbidden, service.Signal, alice, protocol.Signal{ID: id, Signal: protocol.SignalStop})
	refused(s, protocol.ErrForbidden, service.Fork, alice, protocol.Fork{ID: id, At: thread.Seq})
	do(s, service.Signal, operator, protocol.Signal{ID: id, Signal: protocol.SignalStop})
}

func TestAnEndUserSeesNoneOfTheOperatorsText(t *testing.T) {
	s := openShop(t, nil)
	alice := s.token("alice")
	do(s, service.AddMemory, operator, protocol.Document{Type: "note", Title: "walrus", Text: instructionsText})
	denied := s.run(alice, "", "refund please")
	do(s, service.Decide, operator, protocol.Decision{ID: denied.Approvals[0].ID, Approve: new(false), Reason: instructionsText})
	for _, id := range []string{denied.ID, s.run(alice, "", "memory_search walrus").ID, s.run(alice, "", "spawn_thread fail").ID} {
		do(s, service.Wait, alice, protocol.ThreadRequest{ID: id})
		for _, caller := range []service.Caller{alice, operator} {
			messages := do(s, service.Messages, caller, protocol.MessagesRequest{ID: id, Calls: true}).Messages
			result := messages[slices.IndexFunc(messages, func(m protocol.Message) bool { return m.Result != nil })]
			if seen := string(protocol.Marshal(result)); strings.Contains(seen, instructionsText) != (caller.Owner == "") {
				t.Errorf("the owner %q sees %s", caller.Owner, seen)
			}
		}
	}
	failed := s.run(alice, "", "fail")
	if whole := do(s, service.Thread, operator, protocol.ThreadRequest{ID: failed.ID}); !strings.Contains(whole.Detail, instructionsText) {
		t.Errorf("the operator sees %+v", whole)
	}
	for _, operation := range []*service.Operation{service.Thread.Operation, service.Stream.Operation} {
		if reply, _ := s.outcome(operation, alice, `{"id": "`+failed.ID+`"}`); strings.Contains(reply, instructionsText) || !strings.Contains(reply, string(failed.Reason)) {
			t.Errorf("%s gives her %s", operation.Subject, reply)
		}
	}
}

func TestAKeyThatListsAgentsChoosesNoMemory(t *testing.T) {
	s := openShop(t, nil)
	web := s.key(protocol.KeyRequest{Name: "web", Role: protocol.RoleClient, Agents: []string{"support"}})
	refused(s, protocol.ErrForbidden, service.Search, web, protocol.MemoryQuery{Query: "walrus"})
	refused(s, protocol.ErrForbidden, service.Submit, web, protocol.Goal{Text: "hello", Agent: "support", MemoryScope: "staff"})
	refused(s, protocol.ErrForbidden, service.Submit, web, protocol.Goal{Text: "hello", Agent: "support", Owner: "bob", MemoryScope: "owner:alice"})
	do(s, service.Run, web, protocol.Goal{Text: "hello", Agent: "support", Owner: "bob", MemoryScope: "owner:bob"})
	s.run(web, "", "hello")
}

func TestAnEndUsersScoreIsShownButNotCounted(t *testing.T) {
	s := openShop(t, nil)
	alice := s.token("alice")
	id := s.run(alice, "", "hello").ID
	score := func(caller service.Caller, value float64) protocol.Thread {
		return do(s, service.Score, caller, protocol.Score{ID: id, Value: &value})
	}
	if first, again := score(alice, 0), score(alice, 0); *first.Score != 0 || again.Seq != first.Seq {
		t.Errorf("her score gave %+v, and then %+v", first, again)
	}
	if page := do(s, service.Threads, operator, protocol.Filter{ScoreBelow: new(0.5)}); len(page.Threads) != 1 {
		t.Errorf("her complaint is not found: %+v", page)
	}
	id = s.run(alice, "", "hello").ID
	if score(operator, 1); *score(alice, 0.25).Score != 1 {
		t.Error("she replaced the operator's score")
	}
	do(s, service.Verify, operator, service.Nothing{}) // which flushes the records of the scores
	if counted := do(s, service.Versions, operator, protocol.VersionsRequest{}).Versions[0].Score; counted != (protocol.MeanScore{Count: 1, Mean: 1}) {
		t.Errorf("the version has %+v, and should have only the operator's score", counted)
	}
}

func TestAnEndUsersFileIsNoFailureOfTheVersion(t *testing.T) {
	s := openShop(t, nil)
	thread := do(s, service.Run, s.token("alice"), protocol.Goal{Text: "reject", Agent: "support", Attachments: []protocol.Attachment{{Data: []byte(pixel)}}})
	if log := s.log(thread.ID); thread.Reason != host.ReasonModelError || !strings.Contains(thread.Detail, "attachment") || !strings.Contains(log, `"verdict":"neutral"`) {
		t.Errorf("the thread is %+v, with the log %s", thread, log)
	}
}

func TestAnOwnerIsInheritedAndScopesMemory(t *testing.T) {
	s := openShop(t, nil)
	alice, bob := s.token("alice"), s.token("bob")
	parent := s.run(alice, "chat", "spawn_thread whoami please")
	if again := s.run(alice, "chat", "spawn_thread whoami please"); !strings.Contains(parent.Answer, "owner=alice.") || again.ID != parent.ID || again.Seq != parent.Seq {
		t.Errorf("the child's tool should be told the owner, once:\n%+v\n%+v", parent, again)
	}
	if his := s.run(bob, "chat", "whoami please"); his.ID == parent.ID || !strings.Contains(his.Answer, "owner=bob.") {
		t.Errorf("Bob should have a chat of his own: %+v", his)
	}
	fork := do(s, service.Fork, operator, protocol.Fork{ID: parent.ID, At: parent.Seq})
	if children := do(s, service.Threads, alice, protocol.Filter{Parent: "chat"}).Threads; fork.Owner != "alice" || len(children) != 1 || children[0].Owner != "alice" {
		t.Errorf("the fork %+v and the children %+v should be Alice's", fork, children)
	}

	s.run(alice, "", "memory_write "+privateText)
	for _, reader := range []service.Caller{alice, bob, operator} {
		if answer := s.run(reader, "", "memory_search walrus").Answer; strings.Contains(answer, privateText) != (reader.Owner == "alice") {
			t.Errorf("a thread of %q found %s", reader.Owner, answer)
		}
	}
}

func TestKeysAreRecordedAndRevokedWithTheirTokens(t *testing.T) {
	s := openShop(t, nil)
	secret := do(s, service.CreateKey, operator, protocol.KeyRequest{Name: "web", Role: protocol.RoleClient, Agents: []string{"support"}}).Secret
	web, mara := s.signIn(secret), s.key(protocol.KeyRequest{Name: "mara", Role: protocol.RoleAdmin})
	token := do(s, service.Token, web, protocol.TokenRequest{Owner: "alice"}).Token
	alice := s.signIn(token)
	if want := (service.Caller{Name: "web:alice", Role: protocol.RoleClient, Owner: "alice", Agents: []string{"support"}}); !reflect.DeepEqual(alice, want) {
		t.Errorf("the token is %+v", alice)
	}
	refused(s, protocol.ErrForbidden, service.Token, web, protocol.TokenRequest{Owner: "alice", Agents: []string{"audit"}})
	refused(s, protocol.ErrInvalid, service.Token, mara, protocol.TokenRequest{Owner: "alice", Agents: []string{"suport"}})
	refused(s, protocol.ErrInvalid, service.Token, web, protocol.TokenRequest{Owner: "alice", Expires: new(protocol.MaxTokenLifetime + 1)})
	refused(s, protocol.ErrConflict, service.CreateKey, mara, protocol.KeyRequest{Name: "web", Role: protocol.RoleClient})
	refused(s, protocol.ErrInvalid, service.CreateKey, mara, protocol.KeyRequest{Name: "root", Role: protocol.RoleAdmin, Owner: "alice"})

	thread := s.run(alice, "", "refund please")
	do(s, service.Decide, mara, protocol.Decision{ID: thread.Approvals[0].ID, Approve: new(true), By: "someone else"})
	do(s, service.Wait, web, protocol.ThreadRequest{ID: thread.ID})
	do(s, service.Score, web, protocol.Score{ID: thread.ID, Value: new(1.0), By: "someone else"})
	do(s, service.Signal, alice, protocol.Signal{ID: thread.ID, Signal: protocol.SignalInject, Text: "thanks"})
	fork := do(s, service.Fork, mara, protocol.Fork{ID: thread.ID, At: 1})
	do(s, service.Deploy, mara, protocol.Deploy{Files: map[string]string{"notes/support.md": "Be brief."}, Force: true})
	recorded := do(s, service.Rollback, mara, protocol.Rollback{}).Log
	for _, id := range []string{thread.ID, fork.ID} {
		recorded = append(recorded, do(s, service.Events, operator, protocol.EventsRequest{ID: id}).Events...)
	}
	by := map[string]string{}
	for _, data := range recorded {
		var event struct {
			Type string `json:"type"`
			By   string `json:"by"`
		}
		if protocol.Unmarshal(data, &event) == nil && event.By != "" {
			by[event.Type] = event.By
		}
	}
	if want := map[string]string{
		"thread_created": "web:alice", "signal_received": "web:alice", "approval_decided": "mara", "answer_scored": "web",
		"thread_forked": "mara", "version_deployed": "mara", "version_rolled_back": "mara",
	}; !reflect.DeepEqual(by, want) {
		t.Errorf("the log records %v", by)
	}

	invalid := func(credentials ...string) {
		t.Helper()
		for _, credential := range credentials {
			if caller, err := s.service.Authenticate(t.Context(), credential); !errors.Is(err, protocol.ErrUnauthorized) {
				t.Errorf("%q gave %+v, %v", credential, caller, err)
			}
		}
	}
	bobsClaims, _, _ := strings.Cut(do(s, service.Token, web, protocol.TokenRequest{Owner: "bob"}).Token, ".")
	_, hersSigned, _ := strings.Cut(token, ".")
	expired := do(s, service.Token, web, protocol.TokenRequest{Owner: "alice", Expires: new(protocol.Duration(time.Nanosecond))}).Token
	invalid("", "web", web.KeyID, secret+"x", token[:len(token)-1], bobsClaims, bobsClaims+"."+hersSigned, expired)

	// A new key of the same name does not bring the old one's tokens back.
	do(s, service.RevokeKey, mara, protocol.KeyName{Name: "web"})
	s.key(protocol.KeyRequest{Name: "web", Role: protocol.RoleClient})
	invalid(secret, token)
}

func TestAnOwnersLimits(t *testing.T) {
	s := openShop(t, map[string]OwnerLimits{"busy": {RequestsPerMinute: new(1)}, "wordy": {TokensPerDay: new(300)}, "costly": {USDPerDay: new(0.015)}})
	// The day's allowance would start again in the middle of the test.
	if untilMidnight := time.Until(time.Now().Truncate(24 * time.Hour).Add(24 * time.Hour)); untilMidnight < time.Minute {
		time.Sleep(untilMidnight)
	}
	do(s, service.Threads, s.token("busy"), protocol.Filter{})
	_, err := try(s, service.Threads, s.token("busy"), protocol.Filter{})
	if over, is := errors.AsType[service.OverLimit](err); !is || over.RetryAfter <= 0 || over.RetryAfter > time.Minute {
		t.Errorf("a second request, with a new token: %v", err)
	}

	// The first thread makes one call. The second's child is stopped once the day's allowance is gone.
	for owner, reason := range map[string]host.Reason{"wordy": host.ReasonTokenBudget, "costly": host.ReasonCostBudget} {
		caller := s.token(owner)
		first := s.run(caller, "first", "hello")
		if thread := s.run(caller, "", "spawn_thread whoami please"); first.Status != host.StatusCompleted || thread.Reason != reason || !strings.Contains(thread.Detail, "a day") {
			t.Errorf("%s: %+v\nthen %+v", owner, first, thread)
		}
		want := map[string]int{"wordy": 300, "costly": 200}[owner]
		if stats := do(s, service.Stats, caller, protocol.StatsRequest{}); stats.Groups[0].Usage.Tokens() != want {
			t.Errorf("%s should have spent %d tokens: %+v", owner, want, stats)
		}
		refused(s, protocol.ErrOverLimit, service.Submit, caller, protocol.Goal{Text: "hello", Agent: "support"})
		refused(s, protocol.ErrOverLimit, service.Submit, operator, protocol.Goal{Text: "hello", Owner: owner})
		refused(s, protocol.ErrOverLimit, service.Signal, caller, protocol.Signal{ID: "first", Signal: protocol.SignalInject, Text: "more"})
		refused(s, protocol.ErrOverLimit, service.Fork, caller, protocol.Fork{ID: "first", At: 1})
		if again := s.run(caller, "first", "hello"); again.Seq != first.Seq {
			t.Errorf("repeating a goal should still return its thread: %+v", again)
		}
	}
	if other := s.run(s.token("other"), "", "spawn_thread whoami please"); other.Status != host.StatusCompleted {
		t.Errorf("another owner has no limit: %+v", other)
	}
	if err := errors.Join(s.limiter.CountRequest("busy", time.Now().Add(time.Minute)), s.limiter.CheckSpending(t.Context(), "wordy", time.Now().Add(24*time.Hour))); err != nil {
		t.Errorf("the allowances should be back after a minute and after a day: %v", err)
	}
}
