//go:build realmodel

package realmodel

import (
	"os"
	"strings"
	"testing"

	"github.com/skein/skein/client"
	"github.com/skein/skein/e2e/rig"
	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
)

func TestMain(m *testing.M) { rig.Main(m) }

const example = "../../examples/local-model/"

// site is a node that has the example's configuration and files.
type site struct {
	*rig.Node
	t *testing.T
	c *client.Client
}

// start runs a node. Replacements are pairs of old and new text for the example's skein.toml.
func start(t *testing.T, replacements ...string) *site {
	url := os.Getenv("LOCAL_MODEL_URL")
	if url == "" {
		t.Fatal("LOCAL_MODEL_URL is not set; run the tests through examples/local-model/run")
	}
	config := string(rig.Must(os.ReadFile(example + "skein.toml")))
	config = strings.NewReplacer(append(replacements, "http://127.0.0.1:8642/v1", url)...).Replace(config)
	s := &site{Node: rig.NewNode(t, "the node", config), t: t}
	rig.Check(t, os.CopyFS(s.Path("files"), os.DirFS(example+"files")))
	s.up()
	return s
}

func (s *site) up() {
	s.Start()
	s.c = s.Client()
}

// play runs a job until the model plays its part in it. The job fails the test where the runtime is at fault, and returns an
// error where the model is. Each try has a folder of its own, which the prompt names, so the model's replies can differ.
func play(t *testing.T, job func(*site) error, replacements ...string) {
	var err error
	for range 4 {
		if err = job(start(t, replacements...)); err == nil {
			return
		}
		t.Log("the model did not play its part:", err)
	}
	t.Fatal(err)
}

// settled waits for a thread, and checks that its log replays and that the server took its requests.
func (s *site) settled(id string) client.Thread {
	s.t.Helper()
	thread := rig.Must(s.c.Wait(rig.Patient(s.t), id))
	s.t.Log(s.Skein("show", id))
	s.Skein("replay", id)
	for _, reply := range logged[*events.ModelReplied](s, id) {
		if reply.Error != "" && reply.Error != host.ModelContextTooLong {
			s.t.Fatalf("a request failed as %s: %s", reply.Error, reply.Detail)
		}
	}
	if thread.Reason == host.ReasonOrchestratorError {
		s.t.Fatalf("the loop failed: %s", thread.Detail)
	}
	return thread
}

// answers returns an error unless the thread has completed with an answer that contains text.
func answers(thread client.Thread, text string) error {
	return rig.Unless(thread.Status == client.StatusCompleted && strings.Contains(thread.Answer, text),
		"the thread is %s %s with the answer %q, which should contain %q", thread.Status, thread.Reason, thread.Answer, text)
}

func (s *site) submit(goal client.Goal) string {
	return rig.Must(s.c.Submit(rig.Patient(s.t), goal)).ID
}

// logged returns the bodies of a thread's events of one type.
func logged[T events.Body](s *site, id string) (found []T) {
	for event, err := range s.c.Events(rig.Patient(s.t), id, 0) {
		rig.Check(s.t, err)
		if data, ok := event.Body.(T); ok {
			found = append(found, data)
		}
	}
	return found
}
