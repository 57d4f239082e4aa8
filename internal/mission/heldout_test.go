package mission

import (
	"slices"
	"testing"

	"github.com/skein/skein/protocol"
)

func TestHeldOutThreadsFitTheBudget(t *testing.T) {
	for tokens, want := range map[int]int{1000: 20, 30_000: 8, 200_000: 5} {
		threads := slices.Repeat([]protocol.Thread{{Usage: protocol.Usage{InputTokens: tokens}}}, 50)
		if got := len(affordable(threads, protocol.Budget{Tokens: new(250_000)})); got != want {
			t.Errorf("of threads with %d tokens, %d are held out; want %d", tokens, got, want)
		}
	}
}
