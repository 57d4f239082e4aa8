package replay_test

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"

	"github.com/skein/skein/internal/replay"
	"github.com/skein/skein/internal/replay/executor"
	"github.com/skein/skein/internal/replay/rehearsal"
	"github.com/skein/skein/orchestrator"
)

// FuzzExportedFile holds that a file is refused or replayed, and never panics or hangs.
// Anyone can compute a checksum, so each input is also tried as the events of a file with a good one.
func FuzzExportedFile(f *testing.F) {
	r, scenario := newRig(f), eventful()
	scenario.Actions["read"] = rehearsal.Action{Results: []rehearsal.Result{{Output: "short"}}}
	recorded := r.record(orchestrator.Builtin(), scenario)
	var out strings.Builder
	r.must(replay.Export(f.Context(), &out, recorded, recorded.Thread))
	lines := strings.SplitAfter(out.String(), "\n")
	log, blobs := lines[1:1+len(recorded.Events)], lines[1+len(recorded.Events):len(lines)-2]
	withChecksum := func(log string) string {
		log = strings.TrimSpace(log) + "\n"
		body := fmt.Sprintf("{\"skein_export\":1,\"thread\":%q,\"events\":%d,\"blobs\":%d}\n", recorded.Thread, strings.Count(log, "\n"), len(blobs)) +
			log + strings.Join(blobs, "")
		return fmt.Sprintf("%s{\"sha256\":\"%x\"}\n", body, sha256.Sum256([]byte(body)))
	}
	_, err := replay.Read("f", strings.NewReader(withChecksum(strings.Join(log, ""))))
	r.must(err)

	f.Add(strings.Join(log, ""))
	f.Add(strings.Join(log[:8], ""))
	f.Add(strings.Join(log[:3], "") + strings.Replace(log[len(log)-1], fmt.Sprintf(`"seq":%d,`, len(log)), `"seq":4,`, 1))
	f.Add(lines[0] + log[0])
	f.Add(log[0] + "null")
	f.Add(log[0] + `{"thread":"a","seq":90,"type":"thread_deleted","time":"2027-01-31T09:00:00Z"}` + "\n" +
		strings.NewReplacer(`"seq":1,`, `"seq":91,`, `"seq":2,`, `"seq":92,`).Replace(log[0]+log[1]))
	f.Fuzz(func(t *testing.T, text string) {
		for _, saved := range []string{text, withChecksum(text)} {
			file, err := replay.Read("f", strings.NewReader(saved))
			if err != nil {
				continue
			}
			replayer := replay.New(file, executor.Sandboxed(r.pool))
			thread, err := replayer.Open(t.Context(), file.Thread)
			if err != nil {
				continue
			}
			for i, e := range thread.Log {
				replay.Describe(e.Body)
				if _, err := thread.At(i + 1); err != nil {
					t.Fatal(err)
				}
			}
			for _, run := range thread.Runs {
				_, _ = replayer.Run(t.Context(), thread, run, replay.Options{Onward: true}) // its source may be missing
			}
		}
	})
}
