// Package workload has the sizes of agent-10: Turns model replies that each call the tool, and a last reply.
package workload

import (
	"math/rand/v2"
)

// The sizes are those of Agent10 in the main module's package bench.
const (
	Turns       = 10
	ReplyBytes  = 400
	ResultBytes = 200
)

// Text returns random letters, which need no escaping and compress little.
func Text(size int) string {
	text := make([]byte, size)
	for i := range text {
		text[i] = 'a' + byte(rand.Uint32()%26)
	}
	return string(text)
}
