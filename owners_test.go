package skein

import (
	"context"
	"errors"
	"log/slog"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/ownerlimit"
	"github.com/skein/skein/internal/service"
	"github.com/skein/skein/protocol"
)

const (
	// privateText is in all that Alice has, and instructionsText in all that only the operator may read.
	privateText      = "alices-private-walrus"
	instructionsText = "operators-own-words"
	// pixel is a PNG.
	pixel = "\x89PNG\r\n\x1a\n\x00\x00\x00\rIHDR\x00\x00\x00\x01\x00\x00\x00\x01\x08\x06\x00\x00\x00\x1f\x15\xc4\x89" +
		"\x00\x00\x00\rIDATx\x9cc\xf8\xff\xff?\x00\x05\xfe\x02\xfe\xa7\x35\x81\x84\x00\x00\x00\x00IEND\xaeB`\x82"
)

// shop is a node that end users share.
type shop struct {
	t       *testing.T
	service *service.Service
	limiter *ownerlimit.Limiter
	// hanging gets a value when a call of the action hang has begun. Such a call ends only if it is cancelled.
	hanging chan struct{}
}

var operator = service.Caller{Role: protocol.RoleAdmin}

// shopModel calls the action that a message's first word names, and answers with its result. Each call costs 100 tokens and a cent.
func shopModel(_ context.Context, request ModelRequest) (ModelReply, error) {
	reply := ModelReply{Text: "Done.", Usage: protocol.Usage{InputTokens: 90, OutputTokens: 10, USD: 0.01}}
	last := request.Messages[len(request.Messages)-1]
	name, rest, _ := strings.Cut(last.Text, " ")
	arguments := map[string]map[string]string{
		"whoami": {}, "hang": {}, "refund": {}, "spawn_thread": {"goal": rest}, "memory_search": {"query": rest}, "memory_write": {"title": "walrus", "content": rest},
	}[name]
	switch {
	case len(request.Attachments) > 0 && strings.HasPrefix(last.Text, "reject"):
		return reply, &ModelError{Class: host.ModelInvalid, Detail: "The image is damaged."}
	case last.Text == "fail":
		return reply, errors.New(instructionsText)
	case last.Role == host.RoleTool:
		reply.Text = last.Text
	case arguments != nil:
		reply.Text, reply.Calls = "", []host.Call{{Name: name, Arguments: string(protocol.Marshal(arguments))}}
	}
	return reply, nil
}

func openShop(t *testing.T, limits map[string]OwnerLimits) shop {
	t.Helper()
	t.Parallel()
	whoami := func(_ context.Context, call Invocation, _ struct{}) (string, error) {
		return "owner=" + call.Owner + ".", nil
	}
	hanging := make(chan struct{}, 1)
	hang := func(ctx context.Context, _ Invocation, _ struct{}) (string, error) {
		hanging <- struct{}{}
		<-ctx.Done()
		return "", ctx.Err()
	}
	node, err := Start(t.Context(), Config{
		Data: t.TempDir(), Dir: t.TempDir(), Listen: "127.0.0.1:0", Console: new(""), Owners: limits,
		Model:   ModelConfig{Func: shopModel, USDPerMillionInput: new(1.0), USDPerMillionOutput: new(1.0)},
		Agents:  map[string]Agent{"support": {Instructions: instructionsText}, "audit": {}},
		Actions: map[string]ActionRule{"memory_write": {Permission: events.Allow}},
	}, WithLogger(slog.New(slog.DiscardHandler)),
		WithActions(NewAction("whoami", "Name the owner.", host.EffectRead, whoami), NewAction("refund", "Pay back.", host.EffectWrite, whoami),
			NewAction("hang", "Never return.", host.EffectRead, hang)))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = node.Stop(context.Background()) })
	return shop{t, node.service, node.owners, hanging}
}

func try[Request, Reply any](s shop, operation service.Typed[Request, Reply], caller service.Caller, request Request) (Reply, error) {
	return operation.Call(s.t.Context(), s.service, caller, request)
}

func do[Request, Reply any](s shop, operation service.Typed[Request, Reply], caller service.Caller, request Request) Reply {
	s.t.Helper()
	reply, err := try(s, operation, caller, request)
	if err != nil {
		s.t.Fatalf("%s %s: %v", operation.Subject, protocol.Marshal(request), err)
	}
	return reply
}

func refused[Request, Reply any](s shop, want protocol.Code, operation service.Typed[Request, Reply], caller service.Caller, request Request) {
	s.t.Helper()
	if _, err := try(s, operation, caller, request); !errors.Is(err, want) {
		s.t.Errorf("%s %s: got %v, want %s", operation.Subject, protocol.Marshal(request), err, want)
	}
}

func (s shop) signIn(credential string) service.Caller {
	s.t.Helper()
	caller, err := s.service.Authenticate(s.t.Context(), credential)
	if err != nil {
		s.t.Fatal(err)
	}
	return caller
}

func (s shop) key(request protocol.KeyRequest) service.Caller {
	return s.signIn(do(s, service.CreateKey, operator, request).Secret)
}

func (s shop) token(owner string) service.Caller {
	return s.signIn(do(s, service.Token, operator, protocol.TokenRequest{Owner: owner, Agents: []string{"support"}}).Token)
}

func (s shop) run(caller service.Caller, id, goal string) protocol.Thread {
	s.t.Helper()
	return do(s, service.Run, caller, protocol.Goal{ID: id, Text: goal, Agent: "support"})
}

func (s shop) log(id string) string {
	return string(protocol.Marshal(do(s, service.Events, operator, protocol.EventsRequest{ID: id})))
}

// probes holds, for every operation, requests that name Alice's thread ID or her data in some other way.
// An operation that is closed to owners has none.
var probes = map[string][]string{
	protocol.SubjectRun:          {`{"id": "ID", "goal": "hello", "agent": "support"}`, `{"goal": "hello", "agent": "support", "owner": "alice"}`},
	protocol.SubjectSubmit:       {`{"id": "ID", "goal": "hello", "agent": "support"}`, `{"goal": "hello", "agent": "support", "memory_scope": "owner:alice"}`},
	protocol.SubjectWait:         {`{"id": "ID"}`},
	protocol.SubjectThread:       {`{"id": "ID"}`},
	protocol.SubjectMessages:     {`{"id": "ID", "calls": true}`},
	protocol.SubjectStream:       {`{"id": "ID"}`},
	protocol.SubjectThreads:      {`{}`, `{"owner": "alice"}`, `{"parent": "ID"}`, `{"fork_of": "ID"}`, `{"search": "walrus"}`, `{"evaluation": "all"}`},
	protocol.SubjectApprovals:    {`{}`, `{"owner": "alice", "oldest_first": true}`, `{"parent": "ID"}`},
	protocol.SubjectStats:        {`{"by": "label:note"}`, `{"by": "label:note", "filter": {"owner": "alice"}}`, `{"filter": {"parent": "ID"}}`},
	protocol.SubjectEvents:       {`{"id": "ID"}`},
	protocol.SubjectBlob:         {`{"thread": "ID", "hash": "HASH"}`, `{"hash": "HASH"}`},
	protocol.SubjectAttachment:   {`{"id": "ID", "hash": "HASH"}`, `{"id": "bobs", "hash": "HASH"}`},
	protocol.SubjectSignal:       {`{"id": "ID", "signal": "inject", "text": "hello", "key": "k"}`, `{"id": "ID", "signal": "event", "name": "paid"}`, `{"id": "ID", "signal": "revoke", "text": "whoami"}`},
	protocol.SubjectFork:         {`{"id": "ID", "at": 1}`, `{"id": "ID", "at": 9999}`, `{"id": "bobs", "at": 1, "new_id": "ID"}`},
	protocol.SubjectScore:        {`{"id": "ID", "value": 0}`},
	protocol.SubjectApproval:     {`{"id": "APPROVAL", "approve": true}`},
	protocol.SubjectMemorySearch: {`{"query": "walrus"}`, `{"query": "walrus", "scope": "owner:alice"}`},

	protocol.SubjectToken:  nil,
	protocol.SubjectStatus: nil, protocol.SubjectVersions: nil, protocol.SubjectSchedules: nil, protocol.SubjectComplete: nil,
	protocol.SubjectKeyCreate: nil, protocol.SubjectKeys: nil, protocol.SubjectKeyRevoke: nil,
	protocol.SubjectCheck: nil, protocol.SubjectDeploy: nil, protocol.SubjectRollback: nil, protocol.SubjectReset: nil,
	protocol.SubjectEvaluate: nil, protocol.SubjectImprove: nil, protocol.SubjectMemoryAdd: nil, protocol.SubjectMemoryDelete: nil,
	protocol.SubjectReload: nil, protocol.SubjectRemoveNode: nil, protocol.SubjectVerify: nil, protocol.SubjectDelete: nil, protocol.SubjectBackup: nil, protocol.SubjectRestore: nil,
}

// varying matches what differs between two threads that are otherwise alike.
var varying = regexp.MustCompile(`-[0-9a-f]{24}|\d{4}-\d\d-\d\dT[^"]*`)

// outcome returns a reply or an error, in the form that is sent.
func (s shop) outcome(operation *service.Operation, caller service.Caller, request string) (string, error) {
	reply, err := operation.Serve(s.t.Context(), s.service, caller, []byte(request))
	if err != nil {
		reply = protocol.Marshal(protocol.AsError(err))
	}
	return string(reply), err
}

// Bob asks about a thread of Alice's, one of hers that was deleted, and one that never existed. The three answers must be the same.
func TestEveryOperationKeepsOwnersApart(t *testing.T) {
	s := openShop(t, nil)
	alice := s.key(protocol.KeyRequest{Name: "alice", Role: protocol.RoleApprover, Owner: "alice"})
	bobs := []service.Caller{s.token("bob"), s.key(protocol.KeyRequest{Name: "bob", Role: protocol.RoleApprover, Owner: "bob"})}
	do(s, service.Run, operator, protocol.Goal{ID: "bobs", Text: "hello", Agent: "support", Owner: "bob"})
	s.run(alice, "", "memory_write "+privateText)
	do(s, service.AddMemory, operator, protocol.Document{Type: "skill", Title: "walrus", Text: instructionsText})

	// Her thread has an answer with a score, a child, an attachment and a call that waits. The operator chose its id, so it is stored as it is.
	thread := do(s, service.Run, operator, protocol.Goal{
		ID: "hers", Text: "spawn_thread " + privateText, Agent: "support", Owner: "alice", Instructions: instructionsText,
		Labels: map[string]string{"note": privateText}, Attachments: []protocol.Attachment{{Name: "a.png", MediaType: "image/png", Data: []byte(pixel)}},
	})
	do(s, service.Score, operator, protocol.Score{ID: "hers", Value: new(1.0), Note: instructionsText, Expect: instructionsText})
	do(s, service.Signal, operator, protocol.Signal{ID: "hers", Signal: protocol.SignalInject, Text: "refund " + privateText})
	before := do(s, service.Wait, operator, protocol.ThreadRequest{ID: "hers"})
	do(s, service.Run, operator, protocol.Goal{ID: "gone", Text: "hello", Agent: "support", Owner: "alice"})
	do(s, service.Delete, operator, protocol.Delete{IDs: []string{"gone"}})
	fill := func(probe, id string) string {
		return strings.NewReplacer("ID", id, "HASH", thread.Attachments[0].Hash, "APPROVAL", strings.Replace(before.Approvals[0].ID, "hers", id, 1)).Replace(probe)
	}

	for i, operation := range service.Operations() {
		requests, known := probes[operation.Subject]
		if !known {
			t.Errorf("%s is not tested against a second owner; add it to probes", operation.Subject)
		}
		if requests == nil {
			for _, bob := range bobs {
				if reply, err := s.outcome(operation, bob, `{}`); !errors.Is(err, protocol.ErrForbidden) {
					t.Errorf("%s should be closed to %s: %s", operation.Subject, bob.Name, reply)
				}
			}
		}
		for j, probe := range requests {
			for k, bob := range bobs {
				if strings.Contains(probe, `"id": "ID", "goal"`) || strings.Contains(probe, `"new_id"`) {
					// These give the caller a thread of that name, so each needs an owner who has none.
					bob.Owner += strconv.Itoa(i) + "-" + strconv.Itoa(j) + "-" + strconv.Itoa(k)
					s.run(bob, "bobs", "hello")
				}
				var replies []string
				for _, id := range []string{"hers", "gone", "none"} {
					reply, _ := s.outcome(operation, bob, fill(probe, id))
					if strings.Contains(reply, privateText) || strings.Contains(reply, instructionsText) || strings.Contains(reply, "alice") {
						t.Errorf("%s %s gave %s this: %s", operation.Subject, fill(probe, id), bob.Name, reply)
					}
					replies = append(replies, varying.ReplaceAllString(strings.ReplaceAll(reply, id, "ID"), ""))
				}
				if len(slices.Compact(slices.Clone(replies))) > 1 {
					t.Errorf("%s %s tells %s which ids exist:\n%s", operation.Subject, probe, bob.Name, strings.Join(replies, "\n"))
				}
			}
		}
	}
	if after := do(s, service.Thread, operator, protocol.ThreadRequest{ID: "hers"}); after.Seq != before.Seq {
		t.Fatalf("Bob changed Alice's thread:\n%s", s.log("hers"))
	}

	// The first request of each operation works for Alice, which shows that Bob's were well formed. It shows her no instructions.
	expected := map[string]error{
		protocol.SubjectRun: protocol.ErrConflict, protocol.SubjectSubmit: protocol.ErrConflict,
		protocol.SubjectEvents: protocol.ErrForbidden, protocol.SubjectBlob: protocol.ErrForbidden,
	}
	for _, operation := range service.Operations() {
		if requests := probes[operation.Subject]; requests != nil {
			reply, err := s.outcome(operation, alice, fill(requests[0], "hers"))
			if !errors.Is(err, expected[operation.Subject]) || strings.Contains(reply, instructionsText) {
				t.Errorf("%s for Alice: %s", operation.Subject, reply)
			}
		}
	}
}
