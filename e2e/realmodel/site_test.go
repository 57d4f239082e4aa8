//go:build realmodel

package realmodel

import (
	"os"
	"strings"
	"testing"

	"github.com/skein/skein/client"
	"github.com/skein/skein/e2e/rig"
	"github.com/skein/skein/events"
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

// settled waits for a thread, requires its status, and checks that its log replays.
func (s *site) settled(id string, want client.Thread) client.Thread {
	s.t.Helper()
	thread := rig.Must(s.c.Wait(rig.Patient(s.t), id))
	s.t.Log(s.Skein("show", id))
	if thread.Status != want.Status || thread.Reason != want.Reason {
		s.t.Fatalf("the thread is %s %s (%s), want %s %s", thread.Status, thread.Reason, thread.Detail, want.Status, want.Reason)
	}
	s.Skein("replay", id)
	return thread
}

var completed = client.Thread{Status: client.StatusCompleted}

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

func contains(t *testing.T, what, text, want string) {
	t.Helper()
	if !strings.Contains(text, want) {
		t.Errorf("%s lacks %q:\n%s", what, want, text)
	}
}
