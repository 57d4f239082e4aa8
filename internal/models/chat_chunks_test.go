package models

import (
	"fmt"
	"reflect"
	"testing"

	"pgregory.net/rapid"
)

func TestAChunkDecodesTheSameWhateverCameBeforeIt(t *testing.T) {
	shapes := rapid.SampledFrom([]string{
		`{"id":"a","choices":[{"delta":{"content":"%s"}}]}`,
		`{"id":"a","choices":[{"delta":{"content":"%s"},"finish_reason":"stop"}]}`,
		`{"id":"a","choices":[{"delta":{"reasoning":"%s"}}]}`,
		`{"id":"a","choices":[{"message":{"content":"%s"}}]}`,
		`{"content":"%s","choices":[{"delta":{"content":"x"}}]}`,
		`{"choices":[{"delta":{"content":"%s","content":"x"}}]}`,
		`{"choices":[{"delta":{"content":"%s"}},{"delta":{}}]}`,
		`{"choices":[],"content":"%s"}`,
	})
	texts := rapid.SampledFrom([]string{"", "x", "y z", "é", `\n`, `\"`, `\`, "\n", "\xff", `x","refusal":"no`})
	rapid.Check(t, func(t *rapid.T) {
		var stream chunkDecoder
		for range 10 {
			shape := shapes.Draw(t, "shape")
			for _, text := range rapid.SliceOfN(texts, 1, 4).Draw(t, "texts") {
				data := fmt.Appendf(nil, shape, text)
				got, err := stream.decode(data)
				want, wantErr := new(chunkDecoder).decode(data)
				if (err == nil) != (wantErr == nil) || !reflect.DeepEqual(got, want) {
					t.Fatalf("%s: got %+v, %v; alone it is %+v, %v", data, got, err, want, wantErr)
				}
			}
		}
	})
}
