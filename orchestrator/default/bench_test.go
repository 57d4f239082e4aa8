package orchestrator

import (
	"fmt"
	"strings"
	"testing"

	"github.com/skein/skein/host"
)

// idle is a kernel that has its answers ready, so that only the loop is measured.
type idle struct {
	host.Kernel
	surface host.Surface
	replies []host.Reply
	results [][]host.Result
	turn    int
}

func (k *idle) LLMComplete(host.Request) host.Reply      { k.turn++; return k.replies[k.turn-1] }
func (k *idle) ExecuteActions([]host.Call) []host.Result { return k.results[k.turn-1] }
func (k *idle) CheckSignals() host.Signals               { return host.Signals{} }
func (k *idle) CheckBudget() host.Budget                 { return host.Budget{MaxIterations: 10_000} }
func (k *idle) GetActions() host.Surface                 { return k.surface }
func (k *idle) RetrieveDocs(string, int) []host.Doc      { return nil }

// BenchmarkTurn measures the interpreted loop. A turn has 400 bytes of text, one call and a result of 200 bytes.
func BenchmarkTurn(b *testing.B) {
	program, err := interpreted()
	if err != nil {
		b.Fatal(err)
	}
	for _, c := range []struct {
		turns, tools int
		sameResults  bool
	}{{1, 1, false}, {11, 1, false}, {11, 1, true}, {1000, 1000, false}} {
		b.Run(fmt.Sprintf("%+v", c), func(b *testing.B) {
			actions := make([]host.Action, c.tools)
			for i := range actions {
				actions[i].Name = "lookup" + strings.Repeat("s", i)
			}
			k := &idle{surface: host.NewSurface("s", actions), replies: lookups(c.turns - 1)}
			for i := range k.replies {
				k.replies[i].Message.Text = strings.Repeat("Some text ", 40)
				k.replies[i].InputTokens = 1000
				if c.sameResults {
					i = 0
				}
				k.results = append(k.results, []host.Result{{Output: fmt.Sprintf("%200d", i)}})
			}
			in := host.Input{Goal: goal, History: []host.Message{host.User(goal)}, Settings: host.Settings{ContextTokens: 128_000, CodeSteps: true}}
			b.ReportAllocs()
			for b.Loop() {
				k.turn = 0
				if outcome, err := program.Run(host.New(k), in); err != nil || outcome.Status != host.StatusCompleted || k.turn != c.turns {
					b.Fatal(outcome, err)
				}
			}
			b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(b.N*c.turns), "µs/turn")
		})
	}
}
