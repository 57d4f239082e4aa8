// Package docs_test checks the manual's commands, flags and links against the built binary.
package docs_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/skein/skein/e2e/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

var shellBlock = regexp.MustCompile("(?ms)^```sh\n(.*?)^```$")

func pages() []string {
	return slices.Concat(rig.Must(filepath.Glob("../../*.md")), rig.Must(filepath.Glob("../../docs/*.md")), rig.Must(filepath.Glob("../../examples/*/*.md")), []string{"../../examples/README.md"})
}

func read(path string) string { return string(rig.Must(os.ReadFile(path))) }

func TestTutorialRuns(t *testing.T) {
	dir, data := t.TempDir(), t.TempDir()
	for _, block := range shellBlock.FindAllStringSubmatch(read("../../docs/tutorial.md"), -1) {
		shell := exec.CommandContext(rig.Patient(t), "sh", "-e", "-c", block[1])
		shell.Dir, shell.Env = dir, []string{"PATH=" + filepath.Dir(rig.Binary()) + ":" + os.Getenv("PATH"), "SKEIN_DATA=" + data}
		output, err := shell.CombinedOutput()
		if err != nil {
			t.Fatalf("%s\n%s\n%v", block[1], output, err)
		}
		rest := string(output)
		for line := range strings.Lines(block[1]) {
			if promised, ok := strings.CutPrefix(strings.TrimSpace(line), "# → "); ok {
				if _, rest, ok = strings.Cut(rest, promised); !ok {
					t.Fatalf("%s\ndoes not print %q:\n%s", block[1], promised, output)
				}
			}
		}
	}
}

// Most commands in the manual need a thread or a server that is the reader's, so only their words are checked.
func TestCommandsAndFlagsExist(t *testing.T) {
	command := regexp.MustCompile("(?:^|`|[|;(] ?)skein ((?:orchestrator |memory |mcp |keys )?[a-z][a-z-]*)([^`|#;)\n]*)")
	flag := regexp.MustCompile(` (--[a-z-]+)`)
	help := map[string]string{}
	for _, page := range pages() {
		text := read(page)
		uses := command.FindAllStringSubmatch(strings.Join(regexp.MustCompile("`skein [^`]*`").FindAllString(text, -1), "\n"), -1)
		for _, block := range shellBlock.FindAllStringSubmatch(text, -1) {
			for line := range strings.Lines(block[1]) {
				uses = append(uses, command.FindAllStringSubmatch(line, -1)...)
			}
		}
		for _, use := range uses {
			if help[use[1]] == "" {
				output, _ := exec.Command(rig.Binary(), append(strings.Fields(use[1]), "--help")...).CombinedOutput()
				help[use[1]] = string(output)
			}
			if !strings.Contains(help[use[1]], "Usage: skein "+use[1]) {
				t.Errorf("%s: there is no command %q", page, use[1])
			}
			for _, named := range flag.FindAllStringSubmatch(use[2], -1) {
				if !strings.Contains(help[use[1]], named[1]) {
					t.Errorf("%s: %s has no flag %s", page, use[1], named[1])
				}
			}
		}
	}
	if len(help) < 20 {
		t.Errorf("only %d commands were found in the manual", len(help))
	}
}

func TestLinksLeadSomewhere(t *testing.T) {
	link, heading, notInAnchor := regexp.MustCompile(`\]\(([^):#]*)(#[^)]+)?\)`), regexp.MustCompile(`(?m)^#+ (.*)$`), regexp.MustCompile(`[^a-z0-9_ -]`)
	for _, page := range pages() {
		for _, found := range link.FindAllStringSubmatch(regexp.MustCompile("(?ms)^```.*?^```$|`[^`\n]*`").ReplaceAllString(read(page), ""), -1) {
			target := page
			if found[1] != "" {
				target = filepath.Join(filepath.Dir(page), found[1])
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s: %v", page, err)
			} else if found[2] != "" && !slices.ContainsFunc(heading.FindAllStringSubmatch(read(target), -1), func(h []string) bool {
				return "#"+strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(h[1]), ""), " ", "-") == found[2]
			}) {
				t.Errorf("%s: %s has no heading %s", page, target, found[2])
			}
		}
	}
}
