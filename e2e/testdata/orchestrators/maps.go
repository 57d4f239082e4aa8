package orchestrator

import (
	"fmt"

	"github.com/skein/skein/host"
)

// Run builds its prompt in the order of a map.
func Run(h *host.Host, in host.Input) host.Outcome {
	facts := map[string]int{}
	for i := range 50 {
		facts[fmt.Sprint("key", i)] = i
	}
	prompt := in.Goal
	for key, value := range facts {
		prompt += fmt.Sprintf(" %s=%d", key, value)
	}
	return host.Completed(h.LLMComplete(host.Request{Messages: []host.Message{host.User(prompt)}}).Message.Text)
}
