//go:build ci

package examples

import (
	"bufio"
	"bytes"
	"fmt"
	"image"
	"image/color"
	"image/png"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/skein/skein/e2e/rig"
	"github.com/skein/skein/internal/testsupport/standin"
	"github.com/skein/skein/internal/testsupport/testport"
	"github.com/skein/skein/protocol"
)

// inClients returns a path in the folder where .ci/clients has installed both packages.
func inClients(t *testing.T, path string) string {
	dir := os.Getenv("SKEIN_TEST_CLIENTS")
	rig.Check(t, rig.Unless(dir != "", "run .ci/clients FOLDER, and set SKEIN_TEST_CLIENTS to that folder"))
	return filepath.Join(dir, path)
}

func createKey(node *rig.Node, name string, flags ...string) string {
	return strings.TrimSpace(node.Skein(append([]string{"keys", "create", name}, flags...)...))
}

// picture returns a PNG of a cracked plate.
func picture() []byte {
	plate := image.NewPaletted(image.Rect(0, 0, 160, 120), color.Palette{color.Gray{Y: 60}, color.White})
	for y := range 120 {
		for x := range 160 {
			if crack := 76 + max(y%20, 20-y%20) - 10; (x-80)*(x-80)+(y-60)*(y-60) < 50*50 && (x < crack || x > crack+3) {
				plate.SetColorIndex(x, y, 1)
			}
		}
	}
	var file bytes.Buffer
	_ = png.Encode(&file, plate) // a buffer takes any write
	return file.Bytes()
}

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

// clientsModel repeats the last message, except for the words that the clients' tests use as commands.
func clientsModel() standin.Handler {
	var crashed sync.Map
	return func(r standin.Request) standin.Reply {
		reply := standin.Reply{Text: "You said: " + r.Last().Text}
		switch last := r.Last(); {
		case len(last.Files) > 0:
			reply.Text = fmt.Sprintf("I see %d bytes.", len(last.Files[0].Data))
		case last.Text == "ask":
			return standin.Reply{Calls: []standin.Call{{Name: "ask_user", Arguments: `{"question": "Which order?"}`}}}
		case last.Text == "refund":
			return standin.Reply{Calls: []standin.Call{{Name: "refund", Arguments: "{}"}}}
		case last.Text == "slow":
			reply.Delay = time.Second
		case strings.HasPrefix(last.Text, "crash"):
			if _, again := crashed.LoadOrStore(last.Text, true); again {
				return standin.Reply{Text: "Second try, whole."}
			}
			return standin.Reply{Text: "First try never ends.", Hold: make(chan struct{}), HoldAfter: 3}
		}
		return reply
	}
}

// lossyProxy loses the first reply to each POST, cuts each stream in the middle of its second event, and shortens waits.
func lossyProxy(target string) http.HandlerFunc {
	var seen sync.Map
	return func(w http.ResponseWriter, r *http.Request) {
		request := rig.Must(http.NewRequestWithContext(r.Context(), r.Method, target+r.RequestURI, r.Body))
		if request.Header = r.Header; r.Header.Get(protocol.HeaderTimeout) != "" {
			request.Header.Set(protocol.HeaderTimeout, "100ms")
		}
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			panic(http.ErrAbortHandler)
		}
		defer response.Body.Close()
		if _, again := seen.LoadOrStore(r.Header.Get("Idempotency-Key"), true); r.Method == http.MethodPost && !again {
			panic(http.ErrAbortHandler)
		}
		w.Header().Set("Content-Type", response.Header.Get("Content-Type"))
		w.WriteHeader(response.StatusCode)
		for lines, events := bufio.NewReader(response.Body), 0; err == nil; {
			var line string
			if line, err = lines.ReadString('\n'); strings.HasPrefix(line, "data:") {
				events++
			}
			if events == 2 {
				line = line[:len(line)/2]
			}
			// These fail only if the client has gone.
			_, _ = io.WriteString(w, line)
			_ = http.NewResponseController(w).Flush()
			if events == 2 {
				panic(http.ErrAbortHandler)
			}
		}
	}
}

// testPackage runs a package's own tests against a node, which they can have killed and started again.
func testPackage(t *testing.T, program ...string) {
	t.Parallel()
	var refunds sync.Mutex
	counts := map[string]int{}
	tool := serve(t, func(w http.ResponseWriter, r *http.Request) {
		refunds.Lock()
		defer refunds.Unlock()
		thread := r.Header.Get("Skein-Thread")
		counts[thread]++
		_, _ = fmt.Fprintf(w, "refund %d", counts[thread]) // if it fails, the answer lacks this
	})
	address := testport.Address()
	node := rig.NewNode(t, "clients", fmt.Sprintf(`console = %q
model = {provider = "openai", name = "m", base_url = %q}
service = [{name = "refund", description = "Refund an order", url = %q}]
owners.limited.requests_per_minute = 1
`, address, standin.Start(t, clientsModel()).BaseURL(standin.OpenAI), tool))
	node.Write("plate.png", string(picture()))
	node.Start()

	tests := exec.CommandContext(rig.Patient(t), program[0], program[1:]...)
	tests.Dir, tests.Env = t.TempDir(), append(os.Environ(),
		"NODE_URL=http://"+address,
		"ADMIN_KEY="+createKey(node, "admin", "--role", "admin"),
		"PICTURE="+node.Path("plate.png"),
		"LOSSY_URL="+serve(t, lossyProxy("http://"+address)),
		"BROKEN_URL="+serve(t, func(w http.ResponseWriter, _ *http.Request) {
			http.Error(w, "<h1>Bad Gateway</h1>", http.StatusBadGateway)
		}),
		"KILL_URL="+serve(t, func(http.ResponseWriter, *http.Request) {
			node.Kill()
			node.Launch()
		}),
	)
	output, err := tests.CombinedOutput()
	t.Logf("%s", output)
	rig.Check(t, err)
	rig.Check(t, rig.Unless(strings.Count(node.Log(), "ready: ") > 1, "the tests have not restarted the node"))
}

func TestPythonClient(t *testing.T) {
	testPackage(t, inClients(t, "venv/bin/python"), "-W", "error", "-m", "unittest", "discover", "-v", inClients(t, "source/clients/python/tests"))
}

func TestTypeScriptClient(t *testing.T) {
	testPackage(t, "node", "--test-reporter=spec", inClients(t, "app/client.test.js"))
}
