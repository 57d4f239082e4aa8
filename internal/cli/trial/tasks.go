package trial

import (
	"context"
	"errors"
	"fmt"
	"regexp"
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
}

func (t task) goal(n int) client.Goal {
	return client.Goal{ID: fmt.Sprint(t.name, "-", n), Text: fmt.Sprintf(t.text, n), OutputSchema: []byte(t.schema)}
}

// tasks returns every bug's, and two that no bug touches.
func tasks() []task {
	list := []task{greetingTask(), oneItemTask()}
	for _, bug := range Bugs() {
		list = append(list, bug.task)
	}
	return list
}

// play is the model of every thread but the missions.
func play(_ context.Context, request skein.ModelRequest) (skein.ModelReply, error) {
	name, number, _ := strings.Cut(request.Thread, "-")
	n, _ := strconv.Atoi(number) // goal wrote it
	for _, t := range tasks() {
		if t.name == name {
			return t.reply(n, request.Turn(), News(request)), nil
		}
	}
	return skein.ModelReply{}, fmt.Errorf("the script has no part for thread %s", request.Thread)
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

const reportLines = 60

// tools returns the tasks' actions, none of which touches anything.
func tools() []skein.Action {
	tool := func(name, description string, run func(id string) (string, error)) skein.Action {
		type arguments struct {
			ID string `json:"id"`
		}
		return skein.NewAction(name, description, host.EffectRead, func(_ context.Context, _ skein.Invocation, in arguments) (string, error) {
			return run(in.ID)
		})
	}
	return []skein.Action{
		tool("report", "Read a sales report.", func(id string) (string, error) {
			n, err := strconv.Atoi(id)
			var report strings.Builder
			for day := range reportLines {
				fmt.Fprintf(&report, "Day %d: sold %d\n", day+1, n)
			}
			return fmt.Sprint(&report, "Total: ", reportLines*n), err
		}),
		tool("close_ticket", "Close a ticket.", func(string) (string, error) { return "Closed.", nil }),
		tool("stock", "Count an item's stock.", func(id string) (string, error) {
			if number, stocked := strings.CutPrefix(id, "A"); stocked {
				return number + " units", nil
			}
			return "", errors.New(id + " is discontinued")
		}),
	}
}

func toolNames() []string { return []string{"report", "close_ticket", "stock"} }
