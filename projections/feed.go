package projections

import (
	"cmp"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/protocol"
)

// Feed turns a thread's log, and the pieces of the reply that is being written, into one reader's stream.
// It keeps only the calls that are under way, however long the thread is.
type Feed struct {
	// endUser leaves out what is, or may quote, the operator's own text: reasoning, skills, memory, errors, notices and approvers' notes.
	endUser bool
	at      Position
	// read is the last event that was applied. It is behind at.Seq while the turn is read again.
	read int
	// reply is the request whose reply is being written, or 0.
	reply int
	// lastReply identifies the text of the run's last reply, which its answer usually repeats.
	lastReply prefix
	// batch is the event that asked for calls.
	batch int
	calls []host.Call
	// resting says that the thread's status is not created or running.
	resting bool
	out     []protocol.StreamEvent
}

// NewFeed returns a feed that goes on from a position. Apply takes the events after Read.
func NewFeed(from Position, endUser bool) *Feed {
	return &Feed{at: from, read: max(from.turn-1, 0), endUser: endUser}
}

// Read returns the seq of the last event that was applied.
func (f *Feed) Read() int { return f.read }

// Position returns where a reader is once it has all that the feed has given out.
func (f *Feed) Position() Position { return f.at }

// Writing reports whether the log ends with a request whose reply is streamed.
func (f *Feed) Writing() bool { return f.reply != 0 }

// Resting reports whether the log ends with the thread settled, and whether the reader has been told so.
func (f *Feed) Resting() (resting, told bool) { return f.resting, f.at.settled != 0 }

// Take returns the stream's events since the last call.
func (f *Feed) Take() (out []protocol.StreamEvent) {
	out, f.out = f.out, nil
	return out
}

func (f *Feed) emit(event protocol.StreamEvent) {
	event.ID, event.Seq = f.at.String(), f.read
	f.out = append(f.out, event)
}

// Apply takes the event after Read.
func (f *Feed) Apply(e events.Event) {
	if f.read = e.Seq; e.Seq <= f.at.Seq {
		f.track(e)
		return
	}
	f.endReply(e)
	items := f.items(e)
	if f.track(e); len(items) > 0 || !f.resting {
		f.at.settled = 0
	}
	for f.at.items < len(items)-1 {
		f.at.items++
		f.emit(items[f.at.items-1])
	}
	if f.at.Seq, f.at.items = e.Seq, 0; len(items) > 0 {
		f.emit(items[len(items)-1])
	}
}

// track notes what is under way after an event.
func (f *Feed) track(e events.Event) {
	if endsReply(e) {
		if replied, ok := e.Body.(*events.ModelReplied); ok && f.reply != 0 {
			f.lastReply = prefix{}.add(strings.TrimSpace(replied.Text))
		}
		f.reply = 0
	}
	switch body := e.Body.(type) {
	case *events.RunStarted:
		f.resting = false
		f.startTurn(e.Seq)
	case *events.RunEnded:
		f.resting, f.calls = body.Next == "", nil
	case *events.StatusChanged:
		f.resting = protocol.Thread{Status: body.Status}.Settled()
	case *events.ActionsRequested:
		f.batch, f.calls = e.Seq, body.Calls
	case *events.ModelRequested:
		if body.Waiting || !body.Aside {
			f.reply = e.Seq
		}
		if !body.Waiting && !body.Aside {
			f.startTurn(e.Seq)
		}
	}
}

func (f *Feed) startTurn(seq int) {
	f.at.turn, f.lastReply, f.calls = max(f.at.turn, seq), prefix{}, nil
}

// endsReply reports whether no piece of an earlier request's reply can follow an event.
func endsReply(e events.Event) bool {
	switch e.Body.(type) {
	case *events.ModelReplied, *events.ModelRequested, *events.RunEnded, *events.ApprovalDecided, *events.ActionFinished:
		return true
	}
	return false
}

// endReply sends the rest of a reply that has been logged, and withdraws one that was abandoned.
func (f *Feed) endReply(e events.Event) {
	if f.reply == 0 || !endsReply(e) {
		return
	}
	var text, reasoning string
	if replied, ok := e.Body.(*events.ModelReplied); ok && replied.Error == "" {
		text, reasoning = replied.Text, replied.Reasoning
	}
	if whole := (prefix{}).addReasoning(reasoning); whole.checksum == f.at.reasoning.checksum {
		f.at.reasoning = whole
	}
	f.Draft(f.reply, text, reasoning)
	f.at.text, f.at.reasoning = prefix{}, prefix{}
}

// Draft takes all that has been written of a reply, and sends what the reader lacks.
func (f *Feed) Draft(reply int, text, reasoning string) {
	if reply != f.reply || reply == 0 {
		return
	}
	if f.endUser {
		reasoning = ""
	}
	if !f.at.text.starts(text) || !f.at.reasoning.startsReasoning(reasoning) {
		f.at.text, f.at.reasoning = prefix{}, prefix{}
		f.emit(protocol.StreamEvent{Type: protocol.StreamReset, Reply: reply})
	}
	f.write(protocol.StreamReasoning, reasoning[f.at.reasoning.bytes:])
	f.write(protocol.StreamText, text[f.at.text.bytes:])
}

// Piece takes a live piece. It reports false if something before it is missing, which the log or a Draft will have.
func (f *Feed) Piece(piece protocol.TextPiece) (follows bool) {
	kind, text, has := protocol.StreamText, piece.Text, f.at.text.bytes
	if piece.Reasoning != "" {
		kind, text, has = protocol.StreamReasoning, piece.Reasoning, f.at.reasoning.bytes
	}
	switch {
	case f.endUser && (piece.Notice != "" || kind == protocol.StreamReasoning):
	case piece.Progress != "":
		f.emit(protocol.StreamEvent{Type: protocol.StreamNotice, Text: piece.Action + ": " + piece.Progress})
	case piece.Notice != "":
		f.emit(protocol.StreamEvent{Type: protocol.StreamNotice, Text: piece.Notice})
	case piece.Seq != f.reply:
		return piece.Seq <= f.read
	case piece.Reset || piece.Offset > has:
		return false
	case piece.Offset == has:
		f.write(kind, text)
	}
	return true
}

func (f *Feed) write(kind protocol.StreamEventType, text string) {
	switch {
	case text == "":
		return
	case kind == protocol.StreamReasoning:
		f.at.reasoning = f.at.reasoning.addReasoning(text)
	default:
		f.at.text = f.at.text.add(text)
	}
	f.emit(protocol.StreamEvent{Type: kind, Reply: f.reply, Text: text})
}

// Settle tells the reader that the thread has settled.
func (f *Feed) Settle(thread protocol.Thread) {
	f.at.settled = 1
	f.emit(protocol.StreamEvent{Type: protocol.StreamSettled, Thread: &thread})
}

// callID names a call by its place in the log, since an orchestrator's own ids may be empty or repeated.
func callID(batch, index int) string {
	return "call_" + strconv.Itoa(batch) + "_" + strconv.Itoa(index)
}

// items returns what an event adds to the stream, apart from a model's reply.
func (f *Feed) items(e events.Event) (items []protocol.StreamEvent) {
	message := func(role host.Role, text string, attachments ...protocol.Attachment) {
		items = append(items, protocol.StreamEvent{Type: protocol.StreamMessage, Message: &protocol.Message{Seq: e.Seq, Role: role, Text: text, Attachments: attachments}})
	}
	wait := func(wait protocol.Wait) {
		items = append(items, protocol.StreamEvent{Type: protocol.StreamWait, Wait: &wait})
	}
	switch body := e.Body.(type) {
	case *events.ThreadCreated:
		for _, turn := range body.Goal.History {
			message(turn.Role, turn.Text)
		}
		message(host.RoleUser, body.Goal.Text, body.Goal.Attachments...)
	case *events.SignalReceived:
		if body.Signal == protocol.SignalInject {
			message(host.RoleUser, body.Text, body.Attachments...)
		}
	case *events.RunEnded:
		if answer := strings.TrimSpace(body.Answer); answer != "" && f.lastReply != (prefix{}).add(answer) {
			message(host.RoleAssistant, body.Answer)
		}
	case *events.ActionsRequested:
		for i, call := range body.Calls {
			items = append(items, protocol.StreamEvent{Type: protocol.StreamCall, Call: &protocol.Call{
				ID: callID(e.Seq, i), Action: call.Name, Arguments: cmp.Or(call.Arguments, "{}"),
			}})
		}
	case *events.ActionFinished:
		result := &protocol.CallResult{CallID: callID(f.batch, body.Index), Action: body.Action, Output: body.Output, Error: body.Error, Attachments: body.Attachments}
		// An error may quote an approver, a hook or a child's model, and a search what an admin added for every thread.
		if f.endUser && (body.Trusted || body.Error != "" || body.Action == "memory_search") {
			result.Output, result.Attachments = string(body.Error), nil // so that a failure still reads as one
		}
		items = append(items, protocol.StreamEvent{Type: protocol.StreamResult, Result: result})
	case *events.WaitRequested:
		if body.Wait != (events.Wait{}) {
			wait(protocol.Wait{Waiting: body.Waiting(e.Time)})
		}
	case *events.ActionWaiting:
		wait(protocol.Wait{Waiting: body.Waiting(e.Time), CallID: callID(f.batch, body.Index)})
	case *events.ChildWaiting:
		wait(protocol.Wait{Waiting: body.Waiting, CallID: callID(f.batch, body.Index), Approvals: body.Approvals})
	case *events.ApprovalRequested:
		wait(protocol.Wait{
			Waiting: protocol.Waiting{WaitingFor: protocol.WaitApproval, Until: body.ExpiresAt},
			CallID:  callID(f.batch, body.Index), Approvals: []protocol.Approval{f.approval(e, body)},
		})
	case *events.ApprovalDecided:
		decided := &protocol.Decided{Approval: protocol.ApprovalID(e.Thread, body.Request), Approved: body.Approved}
		if !f.endUser {
			decided.By, decided.Reason = body.By, body.Reason
		}
		items = append(items, protocol.StreamEvent{Type: protocol.StreamDecision, Decision: decided})
	}
	return items
}

func (f *Feed) approval(e events.Event, body *events.ApprovalRequested) protocol.Approval {
	arguments := body.Arguments
	if body.Index < len(f.calls) { // it is not, if the reader made up its position
		arguments = cmp.Or(arguments, f.calls[body.Index].Arguments)
	}
	return approvalOf(e.Thread, e.Seq, e.Time, body, cmp.Or(arguments, "{}"))
}

func approvalOf(thread string, seq int, at time.Time, asked *events.ApprovalRequested, arguments string) protocol.Approval {
	return protocol.Approval{
		ID: protocol.ApprovalID(thread, seq), Thread: thread, Action: asked.Action, Arguments: jsontext.Value(arguments),
		Preview: asked.Preview, Like: asked.Like, Admin: asked.Admin, RequestedAt: at, ExpiresAt: asked.ExpiresAt,
	}
}
