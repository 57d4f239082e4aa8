package operate

import (
	"fmt"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/skein/skein/client"
	"github.com/skein/skein/e2e/rig"
)

// BenchmarkDelete deletes 10,000 threads that alternate with 10,000 others, so that every file must be rewritten. Run it with -benchtime 1x.
func BenchmarkDelete(b *testing.B) {
	node := rig.NewNode(b, "node", `model = {provider = "script", script = "script.json"}`)
	node.Write("script.json", `{"replies": [{"text": "Done."}]}`)
	node.Start()
	c := node.Client()
	for b.Loop() {
		b.StopTimer()
		var runs errgroup.Group
		runs.SetLimit(64)
		for i := range 20_000 {
			runs.Go(func() error {
				_, err := c.Run(b.Context(), client.Goal{Text: []string{"say " + secret, "say it"}[i%2], Labels: map[string]string{"customer": fmt.Sprint(i % 2)}})
				return err
			})
		}
		rig.Check(b, runs.Wait())
		b.StartTimer()
		node.Skein("delete", "--label", "customer=0")
	}
	if files := holders(node.Path("data"), secret[6:22]); len(files) > 0 {
		b.Errorf("%v have the secret", files)
	}
	b.Log(node.Skein("doctor"))
}
