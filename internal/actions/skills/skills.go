// Package skills reads folders of skills in the Agent Skills format: a folder
// for each, with a SKILL.md that starts with YAML. It knows nothing of actions.
package skills

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/skein/skein/internal/text/plaintext"
	"github.com/skein/skein/protocol"
)

const (
	fileName = "SKILL.md"
	// maxFileBytes leaves room, in one output, for the list of a skill's files.
	maxFileBytes        = 90_000
	maxDescriptionBytes = 2048
	maxSkills           = 500
	maxFiles            = 100
	// maxDepth allows for skills that are sorted into folders by topic.
	maxDepth = 3
)

// Skill is one folder with a SKILL.md.
type Skill struct {
	Name, Description string
	// Instructions are the text after the YAML.
	Instructions string
	Dir          string
	// Files are the paths of the first files beside SKILL.md.
	Files []string
	// manual is set for a skill that only a person may choose.
	manual bool
}

// Find returns the skills in the folders, by name. Of two with one name, the earlier
// folder's wins. Problems says why each that could not be read was left out.
func Find(dirs []string) (found []Skill, problems []error) {
	var visit func(dir string, depth int)
	visit = func(dir string, depth int) {
		entries, err := os.ReadDir(dir)
		if err != nil {
			problems = append(problems, err)
		}
		if i := slices.IndexFunc(entries, func(e fs.DirEntry) bool { return strings.EqualFold(e.Name(), fileName) }); i >= 0 {
			path := filepath.Join(dir, entries[i].Name())
			switch skill, err := read(path); {
			case err != nil:
				problems = append(problems, err)
			case skill.manual:
			case slices.ContainsFunc(found, func(other Skill) bool { return other.Name == skill.Name }):
				problems = append(problems, fmt.Errorf("%s: an earlier skill is named %q too; rename one", path, skill.Name))
			case len(found) == maxSkills:
				problems = append(problems, fmt.Errorf("%s: there are more than the limit of %d skills", path, maxSkills))
			default:
				found = append(found, skill)
			}
			return
		}
		for _, entry := range entries {
			path := filepath.Join(dir, entry.Name())
			// Stat, since installers link to a skill's folder.
			if info, err := os.Stat(path); err == nil && info.IsDir() && depth < maxDepth && !isClutter(entry.Name()) {
				visit(path, depth+1)
			}
		}
	}
	for _, dir := range dirs {
		visit(dir, 0)
	}
	slices.SortFunc(found, func(a, b Skill) int { return cmp.Compare(a.Name, b.Name) })
	return found, problems
}

func isClutter(name string) bool {
	return strings.HasPrefix(name, ".") || name == "node_modules" || name == "__pycache__"
}

func read(path string) (Skill, error) {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return Skill{}, fmt.Errorf("%s is not a file", path)
	}
	text, err := plaintext.ReadFile(path, maxFileBytes)
	if err != nil {
		return Skill{}, err
	}
	skill, err := parse(text)
	if err != nil {
		return skill, fmt.Errorf("%s: %w", path, err)
	}
	skill.Dir = filepath.Dir(path)
	skill.Name = cmp.Or(skill.Name, oneLine(filepath.Base(skill.Dir)))
	skill.Files = filesIn(skill.Dir)
	return skill, nil
}

func parse(text string) (Skill, error) {
	parts := regexp.MustCompile(`(?s)\A\s*---[ \t]*\n(.*?\n)?---[ \t]*(?:\n|\z)(.*)`).FindStringSubmatch(text)
	if parts == nil {
		return Skill{}, errors.New(`it must start with a name and a description in YAML, between two lines of "---"`)
	}
	var header struct {
		Name        string `yaml:"name"`
		Description string `yaml:"description"`
		Manual      bool   `yaml:"disable-model-invocation"`
	}
	// The empty line stands for the first "---", so that errors have the file's line numbers.
	// Text that was copied from a web page may have no-break spaces.
	source := "\n" + strings.ReplaceAll(parts[1], "\u00a0", " ")
	if err := yaml.Unmarshal([]byte(source), &header); err != nil && yaml.Unmarshal([]byte(asBlocks(source)), &header) != nil {
		return Skill{}, err
	}
	if oneLine(header.Description) == "" {
		return Skill{}, errors.New("it has no description; add one that says when to use the skill")
	}
	return Skill{
		Name: oneLine(header.Name), Description: protocol.Cut(oneLine(header.Description), maxDescriptionBytes),
		Instructions: strings.TrimSpace(parts[2]), manual: header.Manual,
	}, nil
}

// asBlocks rewrites the values that people write as free text, such as `description: Use when: ...`.
// That is not valid YAML, but other agents accept it, so many published skills have it.
func asBlocks(header string) string {
	return regexp.MustCompile(`(?m)^(description|argument-hint):[ \t]+([^|>\s].*)$`).ReplaceAllString(header, "$1: >-\n $2")
}

// oneLine also replaces bytes that are not UTF-8, which a folder's name or YAML's !!binary may hold.
func oneLine(text string) string {
	return strings.Join(strings.Fields(strings.ToValidUTF8(text, "\ufffd")), " ")
}

func filesIn(dir string) (paths []string) {
	_ = fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || path == ".":
		case entry.IsDir() && isClutter(entry.Name()):
			return fs.SkipDir
		case entry.IsDir() || isClutter(entry.Name()) || strings.EqualFold(path, fileName):
		case len(paths) == maxFiles:
			return fs.SkipAll
		default:
			paths = append(paths, path)
		}
		return nil //nolint:nilerr // a folder that cannot be read is left out
	})
	return paths
}
