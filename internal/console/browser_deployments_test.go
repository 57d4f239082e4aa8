//go:build ci

package console_test

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"

	"github.com/skein/skein"
	"github.com/skein/skein/client"
	"github.com/skein/skein/e2e/rig"
	"github.com/skein/skein/internal/testsupport/testport"
	"github.com/skein/skein/natsconf"
	"github.com/skein/skein/protocol"
)

func (b browser) hasSecureCookie(address string) {
	b.Helper()
	name := "skein-" + address[strings.LastIndex(address, ":")+1:]
	for _, cookie := range must(chromedp.Call(b.ctx, network.GetCookies, network.GetCookiesParams{})).Cookies {
		if cookie.Name == name && cookie.Secure {
			return
		}
	}
	b.Errorf("there is no secure cookie %s", name)
}

func testOverTLS(b browser) {
	config := newConfig(b.T)
	file, _ := certificate(b.T)
	config.TLS = &natsconf.TLS{CertFile: file, KeyFile: file, CAFile: file}
	s := start(b.T, config)
	b.open(s.node.ConsoleURL())
	b.hasSecureCookie(s.address)
	b.decides(s, s.address, "t", "admin")
}

func testOnOwnNATS(b browser) {
	config := newConfig(b.T)
	config.NATS = &skein.NATSConfig{URL: ownNATS(b.T).ClientURL()}
	s := start(b.T, config)
	b.open(s.node.ConsoleURL())
	b.open(s.address + "/nodes")
	b.sees("#findings", "The data has one copy")
	b.open(evaluate[string](b, query("[data-link]")+".textContent"))
	b.decides(s, s.address, "t", "approver")
}

// testBehindNginx uses the location block of docs/console.md.
func testBehindNginx(b browser, s *site, model director) {
	dir, listen := b.TempDir(), testport.Address()
	file, _ := certificate(b.T)
	location := regexp.MustCompile("(?s)```nginx\n(.*?)```").FindSubmatch(must(os.ReadFile("../../docs/console.md")))[1]
	settings := fmt.Sprintf("daemon off; master_process off; pid %[1]s/pid; events {}\nhttp { access_log off; gzip on; client_body_temp_path %[1]s; proxy_temp_path %[1]s;\n"+
		"server { listen %[2]s ssl; ssl_certificate %[3]s; ssl_certificate_key %[3]s;\n%[4]s} }", dir, listen, file, strings.Replace(string(location), "http://127.0.0.1:8722", s.address, 1))
	must(0, os.WriteFile(filepath.Join(dir, "nginx.conf"), []byte(settings), 0o600))
	nginx := exec.CommandContext(b.Context(), "nginx", "-e", "stderr", "-c", filepath.Join(dir, "nginx.conf"))
	nginx.Stderr = os.Stderr
	must(0, nginx.Start())
	b.Cleanup(func() { _ = nginx.Wait() }) // the test's context has killed it
	rig.Eventually(b.T, func() error {
		conn, err := net.Dial("tcp", listen)
		if err == nil {
			err = conn.Close()
		}
		return err
	})

	address := "https://" + listen
	b.open(strings.Replace(s.node.ConsoleURL(), s.address, address, 1))
	b.hasSecureCookie(s.address)
	b.holds(`fetch("/metrics", {credentials: "omit"}).then((response) => (window.refusal = response.status))`)
	b.until("window.refusal == 401")
	b.decides(s, address, "proxied", "admin")
	b.until(`performance.getEntriesByType("resource").some((entry) => entry.responseStatus == 304)`)

	must(s.Submit(b.Context(), client.Goal{ID: "live-proxied", Text: "Tell me"}))
	b.open(address + "/threads/live-proxied")
	model <- "Piece by piece."
	b.sees("#draft", "Piece by piece.")
	model <- ""
	b.open(address + "/nodes")
	b.sees("[data-link]", address+"/?token=")
}

// writer is the body of a loop that needs no model.
const writer = `h.GetActions()
	h.ExecuteAction(host.Call{Name: "write_file", Arguments: "{\"path\":\"a.txt\",\"content\":\"one\"}"})
	return host.Completed("Written.")`

func testCluster(b browser) {
	binary := rig.Binary()
	if binary == "" {
		binary = rig.Build(b.TempDir(), "github.com/skein/skein/cmd/skein")
	}
	var nodes []*rig.Node
	routes := testport.Addresses(3)
	for i, route := range routes {
		name := fmt.Sprint("n", i+1)
		n := rig.NewNode(b.T, name, fmt.Sprintf("workspace = 'work'\nlisten = %q\nconsole = %q\n[cluster]\nname = %q\nlisten = %q\npeers = %s\n"+
			"[model]\nprovider = 'openai'\nname = 'unused'\nbase_url = 'http://%s/v1'\n[agents.default]\ninstructions = 'Wording %d'\n",
			testport.Address(), testport.Address(), name, route, protocol.Marshal(routes), routes[0], i/2))
		n.Binary, n.Env = binary, []string{"SKEIN_CLUSTER_SECRET=one secret for all the nodes"}
		must(0, os.Mkdir(n.Path("work"), 0o700))
		n.Launch()
		nodes = append(nodes, n)
	}
	for _, n := range nodes {
		n.AwaitReady()
	}
	link := regexp.MustCompile(`(http://\S+)/\?token=\w+`).FindStringSubmatch(nodes[0].Log())
	address, c := link[1], nodes[1].Client()
	b.open(link[0])
	b.open(address + "/nodes")
	b.sees("#findings", "The cluster can lose 1 node and carry on.")
	b.sees("#findings", "configurations differ in agents.default")

	// The calls wait in several partitions, and so on several nodes.
	must(c.Deploy(b.Context(), client.Deploy{Files: map[string]string{"run.go": loop(writer)}, Force: true}))
	var cards []string
	for i := range 4 {
		cards = append(cards, cardOf(must(c.Run(b.Context(), client.Goal{ID: fmt.Sprint("t", i), Text: "Write"}))))
	}
	b.open(address + "/approvals")
	b.until("document.querySelectorAll('.approval').length == 4")
	for i, card := range cards {
		b.click(card + " .danger")
		b.sees(card+" footer", "Denied by admin in the console")
		if thread := must(c.Wait(b.Context(), fmt.Sprint("t", i))); thread.Status != client.StatusCompleted {
			b.Errorf("thread %s is %s", thread.ID, thread.Status)
		}
	}

	b.open(address + "/nodes")
	nodes[2].Kill()
	b.sees("#n-n3", "down")
	b.sees("#findings", "One more loss stops the cluster.")
	b.sees("#nodes", "n3 behind")
	b.look("one-node-down")
	nodes[1].Kill()
	killed := time.Now()
	b.sees("#offline", "cannot reach a majority")
	b.Logf("the page told of no quorum after %s", time.Since(killed))
	b.holds(`getComputedStyle(findings).visibility == "hidden"`)
	b.open(address + "/nodes")
	b.sees("#problem", "cannot reach a majority")
	nodes[1].Launch()
	b.sees("#n-n2", "up")
}
