//go:build ci

package actions

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/kernel/policy"
)

// unsupportedScenarios are those that docs/mcp.md lists as failing.
var unsupportedScenarios = []string{
	"auth/2025-03-26-oauth-metadata-backcompat",
	"auth/client-credentials-basic", "auth/client-credentials-jwt", "auth/cross-app-access-complete-flow",
}

// TestConformance runs the official suite's client scenarios. The suite starts runConformanceClient for each.
func TestConformance(t *testing.T) {
	suite, results := filepath.Join(npmInstall(t, "conformance", "0.1.16"), "node_modules/.bin/conformance"), t.TempDir()
	self, err := os.Executable()
	must(t, err)
	command := exec.CommandContext(t.Context(), recentNode(t), suite, "client", "--suite", "all", "--timeout", "45000", "--output-dir", results,
		"--command", roleVariable+"=conformance '"+self+"'")
	command.Env = append(os.Environ(), "TMPDIR="+t.TempDir())
	output, _ := command.CombinedOutput() // it fails, since some scenarios do

	files, _ := filepath.Glob(filepath.Join(results, "*/checks.json"))
	more, _ := filepath.Glob(filepath.Join(results, "auth/*/checks.json"))
	if files = append(files, more...); len(files) == 0 {
		t.Fatalf("the suite left no results:\n%s", output)
	}
	passed := 0
	for _, file := range files {
		dir := filepath.Dir(file)
		scenario := strings.TrimPrefix(dir[:len(dir)-len("-2006-01-02T15-04-05-000Z")], results+"/")
		var failures []string
		checks := gjson.Parse(content(dir, "checks.json"))
		for _, check := range checks.Array() {
			// A reconnection that is late says only that this machine is busy.
			late := check.Get("details.slightlyLate").Bool()
			if status := check.Get("status").Str; (status == "FAILURE" || status == "WARNING") && !late {
				failures = append(failures, check.Get("id").Str+": "+check.Get("description").Str+" "+check.Get("errorMessage").Str)
			}
		}
		passes := len(failures) == 0 && checks.Get(`#(status=="SUCCESS")`).Exists() && strings.HasSuffix(content(dir, "stdout.txt"), "done\n")
		if passes {
			passed++
		}
		if passes == slices.Contains(unsupportedScenarios, scenario) {
			t.Errorf("%s: passes is %v: %q\n%s%s", scenario, passes, failures, content(dir, "stdout.txt"), content(dir, "stderr.txt"))
		}
	}
	if score := fmt.Sprintf("%d of the %d client scenarios", passed, len(files)); !strings.Contains(content("../../docs", "mcp.md"), score) {
		t.Errorf("docs/mcp.md should say that skein passes %s", score)
	}
}

// recentNode returns Node.js 22 or later, which the suite needs. If the system's is older, it installs one.
func recentNode(t *testing.T) string {
	if exec.CommandContext(t.Context(), "node", "-e", "process.exit(parseInt(process.versions.node) < 22 ? 1 : 0)").Run() == nil {
		return "node"
	}
	return filepath.Join(installOnce(t, "nodejs@22", func(prefix string) []string {
		return []string{"micromamba", "create", "-y", "-q", "-p", prefix, "-c", "conda-forge", "nodejs=22"}
	}), "bin/node")
}

func init() { roles["conformance"] = runConformanceClient }

// runConformanceClient does what a user would: it starts a catalog, calls each tool, and logs in when it is told to.
func runConformanceClient() {
	const mostLogins = 3
	ctx := context.Background()
	server := MCP{Name: "suite", URL: os.Args[len(os.Args)-1]}
	given := gjson.Parse(os.Getenv("MCP_CONFORMANCE_CONTEXT"))
	if server.OAuth.ClientID = given.Get("client_id").Str; given.Get("client_secret").Exists() {
		server.OAuth.ClientSecretEnv = "SUITE_CLIENT_SECRET"
		_ = os.Setenv(server.OAuth.ClientSecretEnv, given.Get("client_secret").Str)
	}
	if os.Getenv("MCP_CONFORMANCE_SCENARIO") == "auth/basic-cimd" {
		server.OAuth.ClientID = "https://conformance-test.local/client-metadata.json" // the scenario expects this id, and never fetches it
	}
	data, _ := os.MkdirTemp("", "")
	for logins := 0; ; logins++ {
		report := useTools(ctx, server, data)
		if fmt.Println(report); !strings.Contains(report, "skein mcp login") || logins == mostLogins {
			break
		}
		limited, cancel := context.WithTimeout(ctx, 10*time.Second)
		err := server.Login(limited, data, consent)
		if cancel(); err != nil {
			fmt.Println(err)
			break
		}
	}
	fmt.Println("done")
}

func useTools(ctx context.Context, server MCP, data string) string {
	c, err := New(Config{DataDir: data, MCP: []MCP{server}})
	if err != nil {
		return err.Error()
	}
	defer c.Close()
	c.Prepare(ctx)
	report := c.Servers()[0].Error
	for _, name := range c.View(events.Grant{}).Offer().Surface.Names() {
		if c.serverOf(name) == nil {
			continue
		}
		arguments := object{}
		if name == "suite__add_numbers" {
			arguments = object{"a": 5, "b": 3}
		}
		call := invoke(name, arguments)
		result := c.Run(ctx, call)
		if result.Pause != nil { // the user accepts a form's defaults
			call.Resumed = &policy.Resumption{By: host.ByMessage, Text: "{}", State: result.Pause.State}
			result = c.Run(ctx, call)
		}
		report += result.Output
	}
	return report
}
