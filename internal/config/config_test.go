package config

import (
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"golang.org/x/text/encoding/unicode"

	"github.com/skein/skein/events"
	"github.com/skein/skein/natsconf"
	"github.com/skein/skein/protocol"
)

// enterProject makes a working folder with these files, and a home folder beside it.
func enterProject(t *testing.T, files map[string]string) (dir, home string) {
	t.Helper()
	dir, home = filepath.Join(t.TempDir(), "mon café"), t.TempDir()
	if err := os.MkdirAll(filepath.Join(dir, "mes données"), 0o700); err != nil {
		t.Fatal(err)
	}
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	t.Chdir(dir)
	t.Setenv("HOME", home)
	t.Setenv("XDG_STATE_HOME", filepath.Join(home, "state"))
	return dir, home
}

func loadResolved(path string) (Config, error) {
	c, err := Load(path)
	if err != nil {
		return c, err
	}
	return c.Resolve()
}

func mustLoad(t *testing.T, path string) Config {
	t.Helper()
	c, err := loadResolved(path)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func sameConfig(t *testing.T, want, got Config) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.IgnoreUnexported(Config{})); diff != "" {
		t.Error(diff)
	}
}

func TestConfigDefaults(t *testing.T) {
	dir, home := enterProject(t, nil)
	got := mustLoad(t, "")
	if !regexp.MustCompile(`^/state/skein/mon café-[0-9a-f]{12}$`).MatchString(strings.TrimPrefix(got.Data, home)) {
		t.Errorf("the data folder is %s", got.Data)
	}
	sameConfig(t, Config{
		Data: got.Data, Dir: dir, Workspace: dir, Listen: "127.0.0.1:4222", Console: new("127.0.0.1:8722"),
		ShutdownGrace: protocol.Duration(time.Minute), CheckpointBytes: 256 << 10, MaxThreads: 10_000,
		Agents:     map[string]Agent{"default": {Workspace: dir, CodeSteps: new(true)}},
		Supervisor: SupervisorConfig{Failures: 3, Probation: 20}, Improve: ImproveConfig{Mode: ImproveOff},
	}, got)
}

const wholeConfig = `# Réglages
workspace = "mes données/"
console = ""
retention = "90d"
secret_env = ["SHOP_TOKEN"]

[model]
provider = "script"
script = "script.json"

[models.local]
name = "qwen3"
base_url = "http://127.0.0.1:11434/v1"
usd_per_million_input = 1
retry_for = "0s"
extra = { temperature = 0, stop = ["END"] }

[budget]
iterations = 50
usd = 2.5

[agents.support]
instructions_file = "consignes.md"
model = "local"
actions = []
permissions = { shop__refund = "ask" }
workspace = "~/"
budget.iterations = 80
code_steps = false

[agents.support.output_schema]
type = "object"
properties = { why = { type = "string" }, amount = { type = "number" } }

[agents."équipe"]
instructions = """
Sois bref.
Merci."""
output_schema = '{"type": "string"}'

[[mcp]]
name = "lab"
command = ["python3", "lab.py"]

[[service]]
name = "charge"
subject = "tools.charge"
parameters = { type = "object" }

[[hook]]
subject = "tools.audit"

[actions."lab__*"]
effect = "read"
approval_timeout = "3d"

[improve]
mode = "propose"
`

func TestConfigAsPeopleSaveIt(t *testing.T) {
	crlf := func(text string) string { return strings.ReplaceAll(text, "\n", "\r\n") }
	for name, save := range map[string]func(string) string{
		"clean": func(text string) string { return text },
		"CRLF":  crlf,
		"CR":    func(text string) string { return strings.ReplaceAll(text, "\n", "\r") },
		"mark":  func(text string) string { return "\ufeff" + text },
		"UTF-16": func(text string) string {
			text, _ = unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf(text))
			return text
		},
	} {
		t.Run(name, func(t *testing.T) {
			dir, home := enterProject(t, map[string]string{"skein.toml": save(wholeConfig), "consignes.md": save("Réponds.\nVite.\n"), "script.json": "{}"})
			t.Chdir(home) // paths follow the file, not the working folder
			got := mustLoad(t, filepath.Join(dir, "skein.toml"))
			const day = protocol.Duration(24 * time.Hour)
			workspace, budget := filepath.Join(dir, "mes données"), protocol.Budget{Iterations: new(50), USD: new(2.5)}
			sameConfig(t, Config{
				Data: got.Data, Dir: dir, File: filepath.Join(dir, "skein.toml"), Workspace: workspace, Listen: "127.0.0.1:4222", Console: new(""),
				Retention: 90 * day, IDRetention: 90 * day, ShutdownGrace: protocol.Duration(time.Minute), CheckpointBytes: 256 << 10, MaxThreads: 10_000,
				SecretEnv: []string{"SHOP_TOKEN"}, Budget: budget,
				Model: ModelConfig{Provider: "script", Script: filepath.Join(dir, "script.json")},
				Models: map[string]ModelConfig{"local": {
					Name: "qwen3", BaseURL: "http://127.0.0.1:11434/v1", USDPerMillionInput: new(1.0), RetryFor: new(protocol.Duration(0)),
					Extra: map[string]any{"temperature": int64(0), "stop": []any{"END"}},
				}},
				Agents: map[string]Agent{
					"default": {Workspace: workspace, Budget: budget, CodeSteps: new(true)},
					"équipe":  {Instructions: "Sois bref.\nMerci.", OutputSchema: `{"type": "string"}`, Workspace: workspace, Budget: budget, CodeSteps: new(true)},
					"support": {
						Instructions: "Réponds.\nVite.\n", Model: "local", Actions: []string{}, Workspace: home, CodeSteps: new(false),
						Permissions:  map[string]events.Permission{"shop__refund": events.Ask},
						Budget:       protocol.Budget{Iterations: new(80), USD: new(2.5)},
						OutputSchema: `{"type":"object","properties":{"why":{"type":"string"},"amount":{"type":"number"}}}`,
					},
				},
				MCP:        []MCPConfig{{Name: "lab", Command: []string{"python3", "lab.py"}}},
				Services:   []ServiceConfig{{Name: "charge", Subject: "tools.charge", Parameters: `{"type":"object"}`}},
				Hooks:      []HookConfig{{Subject: "tools.audit"}},
				Actions:    map[string]ActionRule{"lab__*": {Effect: "read", ApprovalTimeout: 3 * day}},
				Supervisor: SupervisorConfig{Failures: 3, Probation: 20}, Improve: ImproveConfig{Mode: ImprovePropose, Budget: budget},
			}, got)
		})
	}
}

func TestResolveIsIdempotentAndLeavesItsInput(t *testing.T) {
	enterProject(t, map[string]string{"consignes.md": "Vite.", "script.json": "{}", "node.pem": "", "skein.toml": wholeConfig + `
[tls]
cert_file = "node.pem"
key_file = "node.pem"
[cluster]
name = "n1"
peers = ["127.0.0.1:6222"]`})
	loaded, errLoad := Load("")
	untouched, _ := Load("")
	once, errOnce := loaded.Resolve()
	t.Chdir(t.TempDir())
	twice, errTwice := once.Resolve()
	if err := errors.Join(errLoad, errOnce, errTwice); err != nil {
		t.Fatal(err)
	}
	sameConfig(t, untouched, loaded)
	sameConfig(t, once, twice)
}

func TestEachProjectHasItsOwnData(t *testing.T) {
	first, _ := enterProject(t, nil)
	second, home := enterProject(t, map[string]string{"skein.toml": "", "n1.toml": "[cluster]\nname = 'n1'\npeers = ['127.0.0.1:6222']"})
	link := filepath.Join(home, "link")
	if err := os.Symlink(second, link); err != nil {
		t.Fatal(err)
	}
	own := mustLoad(t, "").Data
	if viaLink := mustLoad(t, "~/link/skein.toml").Data; viaLink != own {
		t.Errorf("one project has the folders %s and %s", own, viaLink)
	}
	if got := mustLoad(t, "n1.toml").Data; got != own+"-n1" {
		t.Errorf("a cluster's node has %s", got)
	}
	t.Chdir(first)
	if mustLoad(t, "").Data == own {
		t.Errorf("two projects of one name share %s", own)
	}
	t.Setenv("XDG_STATE_HOME", "relative")
	if got := mustLoad(t, "").Data; !strings.HasPrefix(got, home) {
		t.Errorf("%s is not under the home folder", got)
	}
	if got, err := (Config{Dir: second, Data: "data"}).Resolve(); err != nil || got.Data != filepath.Join(first, "data") {
		t.Errorf("--data gives %s, %v", got.Data, err)
	}
}

func TestConfigOfSeveralNodes(t *testing.T) {
	enterProject(t, map[string]string{
		"cluster.toml": "trusted_network = true\n[cluster]\nname = 'n1'\nlisten = ':6222'\npeers = ['n1:6222', 'n2:6222', 'n3:6222']",
		"nats.toml":    "[nats]\nurl = 'tls://nats.example.com'\nuser = 'node'\npassword_env = 'NODE_PASSWORD'",
	})
	cluster, external := mustLoad(t, "cluster.toml"), mustLoad(t, "nats.toml")
	for _, c := range []Config{cluster, external} {
		if got := c.Workspace + c.Agents["default"].Workspace; got != "" {
			t.Errorf("%s has the workspace %s", c.File, got)
		}
	}
	t.Setenv("SKEIN_CLUSTER_SECRET", "")
	t.Setenv("NODE_PASSWORD", "")
	_, errCluster := cluster.EmbeddedNATS(nil)
	_, errExternal := external.ExternalNATS()
	if !errors.Is(errCluster, ErrInvalid) || !errors.Is(errExternal, ErrInvalid) {
		t.Errorf("without their secrets: %v, %v", errCluster, errExternal)
	}
	t.Setenv("SKEIN_CLUSTER_SECRET", "0123456789abcdef\n")
	t.Setenv("NODE_PASSWORD", "hunter2")
	want := &natsconf.Cluster{Name: "n1", Listen: ":6222", Peers: []string{"n1:6222", "n2:6222", "n3:6222"}, Secret: "0123456789abcdef"}
	if got, err := cluster.EmbeddedNATS(nil); err != nil || !reflect.DeepEqual(got.Cluster, want) || !got.TrustedNetwork {
		t.Errorf("got %+v, %v", got.Cluster, err)
	}
	if got, err := external.ExternalNATS(); err != nil || got != (natsconf.External{URL: "tls://nats.example.com", User: "node", Password: "hunter2"}) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestConfigErrors(t *testing.T) {
	for text, want := range map[string]string{
		"\n\n[moddel]":                           `skein.toml:3: unknown key "moddel"; did you mean "model"?`,
		"Workspace = '.'":                        `skein.toml:1: unknown key "Workspace"; did you mean "workspace"?`,
		"[model]\napi_key = 'sk-hunter2'":        `skein.toml:2: unknown key "api_key" in model; did you mean "api_key_env"?`,
		"[model]\r\n\r\nretention = '1d'":        `skein.toml:3: unknown key "retention" in model; move it above the first [table]`,
		"[agents.a]\nbudget = { token = 1 }":     `skein.toml:2: unknown key "token" in agents.a.budget; did you mean "tokens"?`,
		"[[mcp]]\n[[mcp]]\n[mcp.envs]":           `skein.toml:3: unknown key "envs" in mcp[2]; did you mean "env"?`,
		"hook = [\n{},\n{wen = 'after'},\n]":     `skein.toml:3: unknown key "wen" in hook[2]; did you mean "when"?`,
		"[[services]]":                           `skein.toml:1: unknown key "services"; did you mean "service"?`,
		"- = 1":                                  `skein.toml:1: unknown key "-"`,
		"[actions.shell]\ntimeout = 30":          `skein.toml:2: actions.shell.timeout must be a duration in quotes`,
		"[actions]\nshell = 'deny'":              `skein.toml:2: actions.shell must be a table`,
		"[mcp]\nname = 'lab'":                    `skein.toml:1: mcp must be a list of tables; start each with [[mcp]]`,
		"[[mcp]]\ncommand = 'python3 lab.py'":    `skein.toml:2: mcp[1].command must be a list`,
		"model = 'gpt-5'":                        `skein.toml:1: model must be a table`,
		"console = false":                        `skein.toml:1: console must be text in quotes`,
		"listen = 4222":                          `skein.toml:1: listen must be text in quotes`,
		"listen = 2027-01-01":                    `skein.toml:1: listen must be text in quotes`,
		"max_threads = 1.5":                      `skein.toml:1: max_threads must be a whole number`,
		"trusted_network = 'no'":                 `skein.toml:1: trusted_network must be true or false`,
		"\nlisten = ":                            `skein.toml:2: not valid TOML`,
		"listen = '''\n":                         `not valid TOML`,
		"[model]\n[model]":                       `skein.toml:2: not valid TOML`,
		"\nworkspace = “.”":                      `skein.toml:2: not valid TOML at column 13: U+201C`,
		"\n# caf\xe9":                            `skein.toml:2: the text is not UTF-8`,
		"#\x00 \x00":                             `skein.toml:1: the text is not UTF-8`,
		strings.Repeat("#\n", 2<<20):             `over the limit`,
		"retention = '3 months'":                 `skein.toml:1: retention: "3 months" is not a duration`,
		"retention = '0s'":                       `skein.toml:1: retention may not be zero`,
		"workspace = ''":                         `skein.toml:1: workspace may not be zero or empty`,
		"[supervisor]\nfailures = -1":            `skein.toml:2: supervisor.failures may not be negative`,
		"checkpoint_bytes = 1_000_000":           `skein.toml:1: checkpoint_bytes: 1000000 is over the limit`,
		"[budget]\ntokens = 1\nusd = 0":          `skein.toml:3: budget.usd must be above zero`,
		"[agents.a.budget]\nusd = 1\ntokens = 0": `skein.toml:3: agents.a.budget`,
		"workspace = 'nowhere'":                  `skein.toml:1: workspace: there is no folder`,
		"workspace = 'skein.toml'":               `is not a folder`,
		"listen = '4222'":                        `skein.toml:1: listen: "4222" is not an address`,
		"\nconsole = ':8722'":                    `skein.toml:2: console: ":8722" is beyond loopback`,
		"secret_env = ['sk-hunter2']":            `skein.toml:1: secret_env takes the name of an environment variable`,
		"[tls]\ncert_file = 'skein.toml'":        `skein.toml:1: tls: set both cert_file and key_file`,
		"[nats]":                                 `skein.toml:1: nats: url is missing`,
		"[cluster]\nname = '../n1'":              `skein.toml:2: cluster: name "../n1" is not valid`,
		"[cluster]\nname = 'n1'":                 `skein.toml:1: cluster: peers is missing`,
		"[cluster]\npartitions = 65":             `skein.toml:2: cluster.partitions is 65; set it from 1 to 64`,
		"[improve]\nmode = 'on'":                 `skein.toml:2: improve: mode "on" is unknown`,
		"[model]\nname = 'x'\nprovider = 'y'":    `skein.toml:3: model: provider "y" is unknown`,
		"[model]\nscript = 'gone.json'":          `skein.toml:2: model.script: there is no file`,
		"[agents.'']":                            `skein.toml:1: agents: a name may not be empty`,

		"[models.b]\n[models.a]\n[agents.x]\nmodel = 'c'":             `skein.toml:4: agents.x.model: unknown model "c"; use one of: a, b`,
		"[agents.x]\ninstructions = 'a'\ninstructions_file = 'b'":     `skein.toml:3: agents.x.instructions_file: instructions is set too`,
		"[agents.x]\ninstructions_file = 'blank.md'":                  `blank.md is empty`,
		"[agents.x]\n\nactions = ['[']":                               `skein.toml:3: agents.x.actions: "[" is neither`,
		"[agents.x.permissions]\na = 'ask'\nb = 'never'":              `skein.toml:3: agents.x.permissions.b: permission "never" is not known`,
		"[agents.x]\n\noutput_schema = { type = 'thing' }":            `skein.toml:3: agents.x: output_schema: not a JSON Schema`,
		"[actions.'a*']\neffect = 'read'\npermission = 'yes'":         `skein.toml:3: actions."a*": permission "yes" is not known`,
		"[[service]]\nname = 'a'\nsubject = 'skein.goals'":            `skein.toml:3: service "a": subject "skein.goals" is not valid`,
		strings.Repeat("[[mcp]]\ncommand = ['x']\nname = 'lab'\n", 2): `skein.toml:6: mcp "lab": that name is taken`,
	} {
		enterProject(t, map[string]string{"skein.toml": text, "blank.md": "\r\n"})
		if _, err := loadResolved(""); !errors.Is(err, ErrInvalid) || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%.80q:\n got %v\nwant %s", text, err, want)
		}
	}
	if _, err := Load("missing.toml"); !errors.Is(err, ErrInvalid) || !errors.Is(err, os.ErrNotExist) {
		t.Errorf("a missing file: %v", err)
	}
	if _, err := (Config{MaxThreads: -1}).Resolve(); !errors.Is(err, ErrInvalid) || !strings.HasPrefix(err.Error(), "max_threads may not be negative") {
		t.Errorf("a Config built in Go: %v", err)
	}
}

func TestEveryKeyIsDocumented(t *testing.T) {
	page, err := os.ReadFile("../../docs/configuration.md")
	if err != nil {
		t.Fatal(err)
	}
	var visit func(reflect.Type)
	visit = func(section reflect.Type) {
		switch section.Kind() {
		case reflect.Pointer, reflect.Slice, reflect.Map:
			visit(section.Elem())
		case reflect.Struct:
			for name, index := range keysOf(section) {
				if !regexp.MustCompile("`\\[*" + name + "[].`]").Match(page) {
					t.Errorf("the key %s of %s is not documented", name, section)
				}
				visit(section.Field(index).Type)
			}
		default:
		}
	}
	visit(reflect.TypeFor[Config]())

	example := regexp.MustCompile("(?s)```toml\n(.*?)```").FindSubmatch(page)[1]
	enterProject(t, map[string]string{"skein.toml": string(example)})
	if got := mustLoad(t, ""); got.Agents["support"].Model != "local" {
		t.Errorf("the example gives %+v", got.Agents)
	}
}

func TestANodeIsNamedAfterItsHost(t *testing.T) {
	enterProject(t, map[string]string{"skein.toml": "[cluster]\npeers = ['127.0.0.1:6222']"})
	host, err := os.Hostname()
	if name := mustLoad(t, "skein.toml").Cluster.Name; err != nil || name != strings.Split(host, ".")[0] {
		t.Errorf("the host %q (%v) gives the name %q", host, err, name)
	}
}
