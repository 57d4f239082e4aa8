package trial

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/skein/skein"
	"github.com/skein/skein/client"
	"github.com/skein/skein/host"
	"github.com/skein/skein/protocol"
)

// task is a kind of goal, with a scripted model that does it well if the loop
// lets it. Each goal has a number of its own, on which its answer depends, so a
// patch cannot pass by remembering the one that failed.
type task struct {
	name   string
	text   string // with %d for the number
	schema string
	answer func(n int) string
	// reply gets the text of the request's messages since the model's last reply.
	reply func(n, turn int, news string) skein.ModelReply
	// instructed takes the place of reply for a model that heeds its instructions and its tools' descriptions.
	instructed func(n, turn int, news, told string) skein.ModelReply
	// complaint is the scorer's note on a bad answer. An answer is also bad after more than mostTurns, if that is set.
	complaint string
	mostTurns int
}

func (t task) goal(n int) client.Goal {
	return client.Goal{ID: fmt.Sprint(t.name, "-", n), Text: fmt.Sprintf(t.text, n), OutputSchema: []byte(t.schema)}
}

// score rates an answer to the goal with number n.
func (t task) score(n int, answer string, turns int) (value float64, note string) {
	switch {
	case answer != t.answer(n):
		return 0, cmp.Or(t.complaint, "The answer is wrong.")
	case t.mostTurns > 0 && turns > t.mostTurns:
		return 0.5, t.complaint
	}
	return 1, ""
}

// tasks returns a bug's own task, and others that it does not touch.
func (b Bug) tasks() []task {
	list := []task{greetingTask(), oneItemTask(), reportTask(), ticketsTask(), stockTask(), sumTask(), formTask()}
	if !slices.ContainsFunc(list, func(t task) bool { return t.name == b.task.name }) {
		list = append(list, b.task)
	}
	return list
}

// taskOf returns the task of a goal's text, and the goal's number.
func taskOf(goal string) (t task, n int, err error) {
	n, _ = strconv.Atoi(Find(`(\d{3})`, goal)) // a text without a number matches no task
	for _, bug := range Bugs() {
		for _, t := range bug.tasks() {
			if strings.Contains(goal, fmt.Sprintf(t.text, n)) {
				return t, n, nil
			}
		}
	}
	return t, 0, fmt.Errorf("the script has no part for the goal %.100q", goal)
}

// play is the model of every thread but the missions.
func play(_ context.Context, request skein.ModelRequest) (skein.ModelReply, error) {
	var told, goal string
	for _, message := range request.Messages {
		if message.Role == host.RoleSystem {
			told += message.Text + "\n"
		} else if message.Role == host.RoleUser && goal == "" {
			goal = message.Text
		}
	}
	t, n, err := taskOf(goal)
	if err != nil {
		return skein.ModelReply{}, err
	}
	if t.instructed == nil {
		return t.reply(n, request.Turn(), News(request)), nil
	}
	for _, action := range request.Actions.List() {
		told += action.Description + "\n"
	}
	return t.instructed(n, request.Turn(), News(request), told), nil
}

// News returns the text that a scripted model has not yet replied to.
func News(request skein.ModelRequest) (text string) {
	for _, message := range request.Messages {
		if text += message.Text + "\n"; message.Role == host.RoleAssistant {
			text = ""
		}
	}
	return text
}

// Call returns a scripted model's call, whose arguments are names and values in turn.
func Call(name string, arguments ...string) host.Call {
	object := map[string]string{}
	for i := 0; i < len(arguments); i += 2 {
		object[arguments[i]] = arguments[i+1]
	}
	return host.Call{Name: name, Arguments: string(protocol.Marshal(object))}
}

// TryPatch returns a scripted mission's call that tries some edits.
func TryPatch(edits ...Edit) host.Call {
	return host.Call{Name: "try_patch", Arguments: string(protocol.Marshal(map[string][]Edit{"edits": edits}))}
}

// Propose returns a scripted mission's call that proposes the candidate in a report of try_patch.
func Propose(report string) host.Call {
	return Call("memory_write", "title", "orchestrator:main", "candidate", Find(`Candidate (\w+)`, report))
}

// Find returns what the first group of a pattern matches in text, or "".
func Find(pattern, text string) string {
	if match := regexp.MustCompile(pattern).FindStringSubmatch(text); match != nil {
		return match[1]
	}
	return ""
}

func say(text string, calls ...host.Call) skein.ModelReply {
	return skein.ModelReply{Text: text, Calls: calls}
}

func greetingTask() task {
	answer := func(n int) string { return fmt.Sprintf("Welcome, guest %d.", n) }
	return task{name: "greeting", text: "Greet guest %d.", answer: answer, reply: func(n, _ int, _ string) skein.ModelReply { return say(answer(n)) }}
}

func oneItemTask() task {
	return task{
		name: "item", text: "How many of item A%d are in stock?", answer: func(n int) string { return fmt.Sprint(n, " units") },
		reply: func(n, _ int, news string) skein.ModelReply {
			if units := Find(`(\d+ units)`, news); units != "" {
				return say(units)
			}
			return say("", Call("stock", "id", fmt.Sprint("A", n)))
		},
	}
}

func reportTask() task {
	return task{
		name: "report", text: "What is the total at the end of report %d?", answer: func(n int) string { return strconv.Itoa(reportLines * n) },
		reply: func(n, turn int, news string) skein.ModelReply {
			read := Call("report", "id", strconv.Itoa(n))
			if total := Find(`Total: (\d+)`, news); total != "" {
				return say(total)
			} else if turn == 0 {
				return say("", read)
			}
			return say("The text stops before the total. Reading it again.", read)
		},
	}
}

func ticketsTask() task {
	const tickets = 12
	answer := func(n int) string { return fmt.Sprintf("Closed %d to %d.", n, n+tickets-1) }
	return task{
		name: "tickets", text: "Close twelve tickets, one at a time, starting from ticket %d.", answer: answer,
		reply: func(n, turn int, _ string) skein.ModelReply {
			if turn < tickets {
				return say("", Call("close_ticket", "id", strconv.Itoa(n+turn)))
			}
			return say(answer(n))
		},
	}
}

func stockTask() task {
	const items = 8
	return task{
		name: "stock", text: "Count the stock of eight items in ranges A and B, from number %d up, and give the last count. Some are discontinued.",
		answer: func(n int) string { return fmt.Sprint(n+items-1, " units") },
		reply: func(n, turn int, news string) skein.ModelReply {
			if turn < items {
				return say("", Call("stock", "id", fmt.Sprint("A", n+turn)), Call("stock", "id", fmt.Sprint("B", n+turn)))
			}
			return say(Find(`(\d+ units)`, news))
		},
	}
}

func sumTask() task {
	return task{
		name: "sum", text: "Add up the numbers from 1 to %d.", answer: func(n int) string { return strconv.Itoa(n * (n + 1) / 2) },
		reply: func(n, _ int, news string) skein.ModelReply {
			if sum := Find(`sum is (\d+)`, news); sum != "" {
				return say(sum)
			}
			return say(fmt.Sprintf("```repl\nsum := 0\nfor i := 1; i <= %d; i++ {\n\tsum += i\n}\nfmt.Println(\"The sum is\", sum)\n```", n))
		},
	}
}

func formTask() task {
	answer := func(n int) string { return fmt.Sprintf(`{"double":%d}`, 2*n) }
	return task{
		name: "double", text: "What is twice %d?", answer: answer,
		schema: `{"type":"object","properties":{"double":{"type":"integer"}},"required":["double"]}`,
		reply: func(n, turn int, _ string) skein.ModelReply {
			if turn == 0 {
				return say(fmt.Sprintf(`{"double":"%d"}`, 2*n))
			}
			return say(answer(n))
		},
	}
}
