// Package orchestrator is a loop that has the model write a plan, carry it out one step at a time, and then answer.
package orchestrator

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/skein/skein/host"
)

const mostSteps = 8

// Run plans, and then works through the plan. A request that needs no plan is one step.
func Run(h *host.Host, in host.Input) host.Outcome {
	c := &conversation{h: h, messages: append([]host.Message{host.System(in.Settings.Instructions)}, in.History...)}
	steps := c.plan()
	if len(steps) > 1 {
		outline := strings.Join(steps, "\n")
		h.EmitEvent("plan", outline)
		c.messages = append(c.messages, host.Message{Role: host.RoleAssistant, Text: "My plan:\n" + outline})
		for i, step := range steps {
			c.tell(fmt.Sprintf("Do step %d of %d, and report its result in one line: %s", i+1, len(steps), step))
			if outcome := c.work(); outcome.Status != host.StatusCompleted {
				return outcome
			}
		}
		c.tell("The plan is done. Now answer the request.")
	}
	if schema := in.Settings.OutputSchema; schema != "" {
		c.tell("Answer with only JSON that fits this schema: " + schema)
	}
	return c.work()
}

type conversation struct {
	h        *host.Host
	messages []host.Message
}

func (c *conversation) tell(text string) { c.messages = append(c.messages, host.User(text)) }

// plan returns no steps if the model gives no usable plan. It asks in an aside, which stays out of the history.
func (c *conversation) plan() []string {
	question := host.User(fmt.Sprintf("Plan how to meet the latest request with these tools: %s. Reply with only a JSON array of up to %d short steps.",
		strings.Join(c.h.GetActions().Names(), ", "), mostSteps))
	messages := append([]host.Message{}, c.messages...)
	text := c.h.LLMComplete(host.Request{Messages: append(messages, question), Aside: true}).Message.Text

	var steps []string
	first, last := strings.Index(text, "["), strings.LastIndex(text, "]")
	if first < 0 || last < first || json.Unmarshal([]byte(text[first:last+1]), &steps) != nil {
		return nil
	}
	return steps[:min(len(steps), mostSteps)]
}

// work asks the model, and runs its calls, until it replies without one. The kernel ends the run when the budget is spent.
func (c *conversation) work() host.Outcome {
	for {
		signals := c.h.CheckSignals()
		if signals.Stop {
			return host.Stopped()
		}
		c.messages = append(c.messages, signals.Messages...)
		reply := c.h.LLMComplete(host.Request{Messages: c.messages, Actions: c.h.GetActions()})
		switch {
		case reply.Error == host.ModelStaleSurface || reply.Error == host.ModelStopped:
			continue
		case reply.Error != "":
			return host.FailedWith(host.ReasonModelError, reply.Detail)
		}
		c.messages = append(c.messages, reply.Message)
		switch {
		case len(reply.Message.Calls) > 0:
			for _, result := range c.h.ExecuteActions(reply.Message.Calls) {
				c.messages = append(c.messages, result.Message())
			}
		case reply.Finish == host.FinishLength || strings.TrimSpace(reply.Message.Text) == "":
			c.tell("That reply was empty or cut off. Give it again, briefly.")
		default:
			return host.Completed(reply.Message.Text)
		}
	}
}
