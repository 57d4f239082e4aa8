package workspace

import (
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/bmatcuk/doublestar/v4"
)

// ignoreRule is one line of a .gitignore file.
type ignoreRule struct {
	dir                 string // absolute, ending in "/"
	glob                string
	negated, folderOnly bool
}

// ignoreRules are in Git's order: the last one that matches decides.
type ignoreRules []ignoreRule

// ignoreRulesAbove returns the rules that the folders above path give, from the top of its repository or else from the workspace.
func (w *Workspace) ignoreRulesAbove(path string) (rules ignoreRules) {
	var folders []string
	count := 0
	for dir := path; dir != filepath.Dir(dir); {
		if _, err := os.Lstat(filepath.Join(dir, ".git")); err == nil {
			count = len(folders)
			break
		}
		if dir == w.dir {
			count = len(folders)
		}
		dir = filepath.Dir(dir)
		folders = append(folders, dir)
	}
	for _, dir := range slices.Backward(folders[:count]) {
		rules = rules.with(dir)
	}
	return rules
}

// with returns the rules with a folder's own added. A file that cannot be read adds none.
func (rules ignoreRules) with(dir string) ignoreRules {
	const maxBytes = 1 << 20
	rules = slices.Clip(rules)
	for _, name := range []string{".git/info/exclude", ".gitignore"} {
		file, err := os.OpenFile(filepath.Join(dir, name), os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOFOLLOW, 0)
		if err != nil {
			continue
		}
		data, _ := io.ReadAll(io.LimitReader(file, maxBytes))
		file.Close()
		for line := range strings.Lines(strings.TrimPrefix(string(data), "\ufeff")) {
			if line = strings.TrimRight(line, " \r\n"); line != "" && line[0] != '#' {
				rules = append(rules, parseIgnoreRule(dir, line))
			}
		}
	}
	return rules
}

func parseIgnoreRule(dir, line string) ignoreRule {
	rule := ignoreRule{dir: strings.TrimSuffix(dir, "/") + "/"}
	line, rule.negated = strings.CutPrefix(line, "!")
	line, rule.folderOnly = strings.CutSuffix(line, "/")
	if !strings.Contains(line, "/") {
		line = "**/" + line
	}
	if strings.HasSuffix(line, "/**") { // to Git this is what the folder holds, and not the folder
		line += "/*"
	}
	rule.glob = strings.NewReplacer("{", `\{`, "}", `\}`).Replace(strings.TrimPrefix(line, "/"))
	return rule
}

// ignore reports whether the rules leave out an absolute path.
func (rules ignoreRules) ignore(path string, isFolder bool) bool {
	for _, rule := range slices.Backward(rules) {
		if matched, _ := doublestar.Match(rule.glob, strings.TrimPrefix(path, rule.dir)); matched && (isFolder || !rule.folderOnly) {
			return !rule.negated
		}
	}
	return false
}
