package faults

import (
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/skein/skein/e2e/rig"
	webconsole "github.com/skein/skein/internal/console"
	"github.com/skein/skein/internal/testsupport/standin"
	"github.com/skein/skein/internal/testsupport/testport"
	"github.com/skein/skein/natsconf"
	"github.com/skein/skein/protocol"
)

func TestASecretIsInNoExportLogMetricOrChildProcess(t *testing.T) {
	secrets, console := []string{"Hx4Jd9Wq2Zr7Tn5Vb8Kc", "Zq8vK2mXw7LpR4tY"}, testport.Address()
	s := newSite(t, fmt.Sprintf("console = %q\nsecret_env = ['SHOP_PASSWORD']", console), `api_key_env = 'MY_KEY'
[[mcp]]
name = "child"
command = ["sh", "-c", "env > mcp.env"]`)
	s.Env = []string{"MY_KEY=" + secrets[0], "SHOP_PASSWORD=" + secrets[1], "SKEIN_LOG_LEVEL=debug"}
	s.up()
	for _, role := range natsconf.Roles() {
		secrets = append(secrets, rig.Must(natsconf.ReadContext(natsconf.ContextPath(s.Path("data"), role))).Password)
	}
	keys := rig.Must(webconsole.ReadAdmin(s.Path("data")))
	secrets = append(secrets, keys.Signing, keys.Metrics)
	s.Write("long", strings.Repeat(strings.Join(secrets, " ")+" and so on\n", 2000))
	// What the shell writes to a file is not redacted, so it shows what the shell was given.
	s.plan("a", call("shell", `{"command":"env > shell.env; cat long"}`), standin.Reply{Text: "```repl\nfmt.Println(1)\n```"})
	contains(t, outcome(s.run("a")), "completed")

	metrics, err := http.Get("http://" + console + "/metrics")
	rig.Check(t, err)
	defer metrics.Body.Close()
	export, blobs := s.Skein("export", "a"), ""
	for _, match := range regexp.MustCompile(`"base64":"([^"]*)"`).FindAllStringSubmatch(export, -1) {
		blobs += string(rig.Must(base64.StdEncoding.DecodeString(match[1])))
	}
	type place struct{ what, text, sign string }
	places := []place{
		{"the events", string(protocol.Marshal(s.log("a"))), "[REDACTED]"},
		{"the export", export, "[REDACTED]"},
		{"the export's blobs", blobs, "[REDACTED]"},
		{"the log", s.Log(), "console at"},
		{"the metrics", string(rig.Must(io.ReadAll(metrics.Body))), `action="shell"`},
		{"the shell's environment", s.Read("shell.env"), "PATH="},
		{"the MCP server's environment", s.Read("mcp.env"), "PATH="},
	}
	if len(s.workers()) == 0 {
		t.Error("there is no worker to look at")
	}
	for _, pid := range descendants(s.Process.Process.Pid) {
		places = append(places, place{what: "the process " + proc(pid, "cmdline"), text: proc(pid, "cmdline") + proc(pid, "environ")})
	}
	for _, place := range places {
		contains(t, place.text, place.sign)
		for i, secret := range secrets {
			if strings.Contains(place.text, secret) {
				t.Errorf("secret %d is in %s", i, place.what)
			}
		}
	}
}
