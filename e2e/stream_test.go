package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/skein/skein/client"
	"github.com/skein/skein/e2e/rig"
	"github.com/skein/skein/internal/testsupport/standin"
	"github.com/skein/skein/protocol"
)

// pause sends a reply's first words, and the rest once resume is called.
func (t *turn) pause(reply standin.Reply, words int) (resume func()) {
	hold := make(chan struct{})
	reply.Hold, reply.HoldAfter = hold, 1+words
	t.reply(reply)
	return func() { close(hold) }
}

func streamResumes(t *testing.T, s *site, api rig.API) {
	th := s.begin("resumed")
	asked, stream := th.asked(), api.Stream(th.id, "", "")
	seen := stream.Until(protocol.StreamMessage)
	resume := asked.pause(standin.Reply{Reasoning: "Let me think.", Text: "Über one two three.", Calls: []standin.Call{tool("read", "a"), tool("guarded", "b")}}, 5)
	for !strings.HasSuffix(rig.Show(seen), "one ") {
		seen = append(seen, stream.Until(protocol.StreamText)...)
	}
	const midway = "message:Do task resumed. | reasoning:Let me think. | text:Über one "
	equal(t, "a reader who arrives midway", rig.Show(api.Stream(th.id, "", "").Until(protocol.StreamText)), midway)
	stream.Close()
	stream = api.Stream(th.id, "?follow=true", stream.LastID)
	resume()
	seen = append(seen, stream.Until(protocol.StreamSettled)...)

	status, _, _ := api.Do("GET /v1/threads/resumed/stream", "", "Last-Event-ID: "+stream.LastID)
	equal(t, "a reconnect after the end", status, http.StatusNoContent)
	rig.Ask[client.Thread](api, "POST /v1/approvals/"+seen[len(seen)-1].Thread.Approvals[0].ID, `{"approve": true}`)
	th.asked().say("All done.")
	seen = append(seen, stream.Until(protocol.StreamSettled)...)
	contains(t, rig.Show(seen), midway+"two three. | call:lab__read | call:lab__guarded", "result:did a", "wait:approval",
		"settled:waiting | decision: | result:did b | text:All done. | settled:completed")

	// The thread is no longer waiting, so only a reader who was there is told that it was.
	seen = slices.DeleteFunc(seen, func(e protocol.StreamEvent) bool { return e.Thread != nil && e.Thread.Status == client.StatusWaiting })
	for i, event := range seen[:len(seen)-1] {
		equal(t, "after "+event.ID, rig.Show(api.Stream(th.id, "", event.ID).Until(protocol.StreamSettled)), rig.Show(seen[i+1:]))
	}
	equal(t, "over NATS", rig.Show(collect(t, s.c.Stream(s.ctx, client.StreamRequest{ID: th.id}))), rig.Show(seen))
}

func streamWithdraws(t *testing.T, s *site, api rig.API) {
	th := s.begin("withdrawn")
	stream := api.Stream(th.id, "", "")
	stream.Until(protocol.StreamMessage)
	piece := `{"choices": [{"index": 0, "delta": {"content": "Wrong"}}]}`
	resume := th.asked().pause(standin.Reply{Chunks: standin.Data(piece), Break: true}, 0)
	equal(t, "the first try", rig.Show(stream.Until(protocol.StreamText)), "text:Wrong")
	cut := stream.LastID
	resume()
	th.asked().say("Right you are.")
	const want = "reset: | text:Right you are. | settled:completed"
	equal(t, "a reader who stayed", rig.Show(stream.Until(protocol.StreamSettled)), want)
	equal(t, "a reader who was away", rig.Show(api.Stream(th.id, "", cut).Until(protocol.StreamSettled)), want)
}

func streamOutlastsCrash(t *testing.T, s *site, api rig.API) {
	th := s.begin("crashed")
	stream := api.Stream(th.id, "", "")
	th.asked().pause(standin.Reply{Text: "Before the crash."}, 1)
	stream.Until(protocol.StreamText)
	s.crash()
	stream = s.API(api.Key).Stream(th.id, "", stream.LastID)
	th.asked().say("After the crash.")
	equal(t, "after a crash", rig.Show(stream.Until(protocol.StreamSettled)), "reset: | text:After the crash. | settled:completed")
}

func streamOfOwner(t *testing.T, s *site, api rig.API) {
	ann, bob, th := api.AsOwner("ann"), api.AsOwner("bob"), s.play("mine")
	id := rig.Ask[client.Thread](ann, "POST /v1/threads", `{"id": "mine", "goal": "Do task mine."}`).ID
	stream := rig.API{TB: t, URL: api.URL}.Stream("mine", "?access_token="+ann.Key, "")
	th.asked().reply(standin.Reply{Reasoning: "I was told: " + webInstructions, Text: "Hello."})
	equal(t, "the owner's stream", rig.Show(stream.Until(protocol.StreamSettled)), "message:Do task mine. | text:Hello. | settled:completed")
	for _, part := range []string{"stream", "messages?calls=true"} {
		_, _, own := ann.Do("GET /v1/threads/"+id+"/"+part, "")
		contains(t, own, "Hello.")
		equal(t, "instructions in "+own, strings.Contains(own, "PLUGH"), false)
		status, _, other := bob.Do("GET /v1/threads/"+id+"/"+part, "")
		_, _, missing := bob.Do("GET /v1/threads/nobody/"+part, "")
		equal(t, "another's "+part, status, http.StatusNotFound)
		equal(t, "what another learns", strings.ReplaceAll(other, id, "nobody"), missing)
	}
}

func streamOfParent(t *testing.T, s *site, api rig.API) {
	parent, child := s.begin("parent"), s.play("child")
	stream := api.Stream(parent.id, "", "")
	parent.asked().call(standin.Call{Name: "spawn_thread", Arguments: fmt.Sprintf(`{"goal": %q}`, task("child"))})
	child.asked().call(tool("guarded", "c"))
	seen := stream.Until(protocol.StreamSettled)
	rig.Ask[client.Thread](api, "POST /v1/approvals/"+seen[len(seen)-1].Thread.Approvals[0].ID, `{"approve": true}`)
	stream = api.Stream(parent.id, "", stream.LastID)
	child.asked().say("Child done.")
	parent.asked().say("Parent done.")
	contains(t, rig.Show(stream.Until(protocol.StreamSettled)), "Child done.", "text:Parent done. | settled:completed")
}

// The reply's events are far more than the socket and the node's inbox hold.
func streamOfSlowReader(t *testing.T, s *site, api rig.API) {
	th := s.begin("slow")
	stream := api.Stream(th.id, "", "")
	var text strings.Builder
	for i := range 3000 {
		fmt.Fprint(&text, i, strings.Repeat("\x01", 300), " ") // JSON needs six bytes for each
	}
	th.asked().say(text.String())
	th.settles(client.StatusCompleted)
	equal(t, "the text is whole", rig.Show(stream.Until(protocol.StreamSettled)) == "message:Do task slow. | text:"+text.String()+" | settled:completed", true)
}

func streamsAreLimited(t *testing.T, _ *site, api rig.API) {
	carol := api.AsOwner("carol")
	id := rig.Ask[client.Thread](carol, "POST /v1/threads?wait=true", task("many")).ID
	var last *rig.Stream
	for range protocol.MaxStreamsPerOwner {
		last = carol.Stream(id, "?follow=true", "")
	}
	status, _, _ := carol.Do("GET /v1/threads/"+id+"/stream", "")
	equal(t, "one stream too many", status, http.StatusTooManyRequests)
	status, _, reply := carol.Do("GET /v1/threads/"+id+"/stream", "", "Last-Event-ID: 1", "Sec-Fetch-Mode: cors")
	equal(t, "a browser is asked to reconnect", fmt.Sprint(status, " ", reply), "200 retry: 1000\n\n")
	last.Close()
	rig.Eventually(t, func() error {
		status, _, reply := carol.Do("GET /v1/threads/"+id+"/stream", "")
		return rig.Unless(status == http.StatusOK, "after one was closed: %s", reply)
	})
}

func streamEndsWithKey(t *testing.T, s *site, api rig.API) {
	backend := s.API(s.Key("client"))
	dave := backend.AsOwner("dave")
	id := rig.Ask[client.Thread](dave, "POST /v1/threads?wait=true", task("revoked")).ID
	streams := []*rig.Stream{backend.Stream(id, "?follow=true", ""), dave.Stream(id, "?follow=true", "")}
	for _, stream := range streams {
		stream.Until(protocol.StreamSettled)
	}
	s.Skein("keys", "revoke", "client")
	for _, stream := range streams {
		event, open := stream.Next()
		equal(t, "the stream goes on with "+string(event.Type), open || s.ctx.Err() != nil, false)
	}
	api.Key = dave.Key
	status, _, _ := api.Do("GET /v1/threads/"+id+"/stream", "")
	equal(t, "a reconnect", status, http.StatusUnauthorized)
}
