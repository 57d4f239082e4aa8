package projections

import (
	"slices"

	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
)

// While a call waits for approval, the orchestrator is blocked in it. So the kernel itself asks the model to reply
// to a user who writes meanwhile. The message and the reply stay in the inbox, and the orchestrator gets both after the call.

// sentByUser tells a user's message in the inbox from a reply, or from a note of the kernel's.
func sentByUser(m host.Message) bool { return m.Role == host.RoleUser && m.Seq != 0 }

// Unread counts the messages from users that no run has been given yet.
func (s *State) Unread() (count int) {
	for _, m := range s.Inbox {
		if sentByUser(m) {
			count++
		}
	}
	return count
}

// Unanswered reports whether a user has written since the model was last asked for a reply during a wait.
func (s *State) Unanswered() bool {
	return slices.ContainsFunc(s.Inbox, func(m host.Message) bool { return sentByUser(m) && m.Seq > s.repliedTo })
}

// replyRequested builds the request: the conversation so far, a stand-in result for each call that has none, the
// event's own messages, and then the inbox.
func (s *State) replyRequested(e events.Event, body *events.ModelRequested) bool {
	run := s.Run
	if run.Batch() == nil || run.Replying != 0 {
		return false
	}
	messages, since := slices.Clone(run.requests.conversation.raw), s.History.Messages
	if run.lastReply.Seq == 0 {
		messages = []host.Message{host.System(s.Settings.Instructions)}
	} else {
		since = since[slices.IndexFunc(since, func(m host.Message) bool { return m.Seq == run.lastReply.Seq }):]
	}
	messages = append(messages, since...)
	for _, call := range run.Batch().Calls {
		switch {
		case call.Result != nil:
			messages = append(messages, call.Result.Message())
		case slices.Contains(s.History.open, call.ID):
			messages = append(messages, host.Message{Role: host.RoleTool, CallID: call.ID, Text: "No result yet: this call is held up by an approval."})
		}
	}
	run.requests.latest, run.requests.aside = body, &transcript{raw: slices.Concat(messages, body.Add, s.Inbox)}
	run.Replying = e.Seq
	s.setStatus(s.Status, e.Time) // stops the clock: talking during a wait must not use up the time budget, which would void the approval
	return true
}

func (s *State) replied(e events.Event, body *events.ModelReplied) {
	run := s.Run
	s.repliedTo = run.Replying
	s.stopReplying(e)
	run.Usage = run.Usage.Add(body.Usage)
	s.Spending.modelCall(true, body.Usage)
	if body.Error != "" || blank(body.Text) {
		return
	}
	at := slices.IndexFunc(s.Inbox, func(m host.Message) bool { return m.Seq > s.repliedTo })
	if at < 0 {
		at = len(s.Inbox)
	}
	s.Inbox = slices.Insert(slices.Clip(s.Inbox), at, host.Message{Seq: e.Seq, Role: host.RoleAssistant, Text: body.Text})
	run.Batch().reply = body.Text
}

// stopReplying also forgets the last reply, which describes a wait that has changed.
func (s *State) stopReplying(e events.Event) {
	s.Run.Batch().reply = ""
	if s.Run.Replying != 0 {
		s.Run.Replying = 0
		s.setStatus(s.Status, e.Time) // starts the clock again
	}
}

// closeReplies keeps the next request from ending with the model's own words, which providers refuse.
func (s *State) closeReplies() {
	if last := len(s.Inbox) - 1; last >= 0 && s.Inbox[last].Role == host.RoleAssistant {
		s.Inbox = append(s.Inbox, host.User("[That exchange took place while a call waited for approval. The wait is over, and the call's result is above. Carry on.]"))
	}
}
