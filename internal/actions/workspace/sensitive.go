package workspace

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// Sensitive says which files usually hold secrets, or settings that run code.
// Globs match the end of a path, in any case. One that matches a folder covers what the folder holds.
type Sensitive struct {
	// Globs are added to the built-in ones.
	Globs []string
	// Except holds globs of files that are not sensitive after all.
	Except []string
	// Files are absolute paths. Every file with the name of one is sensitive.
	Files []string
	// Links, if set, saves reading every folder at each call to find the symbolic links.
	Links *LinkIndex
}

var (
	sensitiveFolders = []string{
		".git", ".ssh", ".aws", ".azure", ".gnupg", ".kube", ".docker", ".secrets",
		".config/gh", ".config/gcloud", ".config/nats", ".local/state/skein", // the last holds other projects' data folders
	}
	sensitiveNames = []string{
		"skein.toml", ".env", ".env.*", ".env-*", ".env_*", ".env~", "*.env", ".envrc", ".dev.vars", ".mcp.json",
		".git-credentials", ".gitconfig", ".netrc", "_netrc", ".npmrc", ".pypirc", ".pgpass", ".my.cnf", ".htpasswd", ".vault-token", ".*_history",
		"id_rsa*", "id_dsa*", "id_ecdsa*", "id_ed25519*", "*.pem", "*.key", "*.p8", "*.p12", "*.pfx", "*.ppk", "*.jks", "*.keystore", "*.creds", "*.nk",
		"*.tfvars", "*.tfstate", "*.tfstate.backup", "kubeconfig", "credentials", "*credentials.json", "credentials.toml", "client_secret*.json",
		"service-account*.json", "service_account*.json", "secrets.json", "secrets.yaml", "secrets.yml", "secrets.toml", "secrets.txt",
	}
	// harmlessEndings mark templates and public keys.
	harmlessEndings = []string{".example", ".sample", ".template", ".dist", ".pub"}
)

// Validate checks the globs.
func (s Sensitive) Validate() error {
	for _, glob := range slices.Concat(s.Globs, s.Except) {
		if strings.Trim(glob, "/") == "" || !doublestar.ValidatePattern(glob) {
			return fmt.Errorf(`sensitive_files or ordinary_files: %q is not a glob such as "*.vault" or "config/prod"`, glob)
		}
	}
	return nil
}

// Has reports whether a path has a sensitive name. It judges the path as it is written, and does no I/O.
func (s Sensitive) Has(path string) bool {
	path = strings.ToLower(filepath.Join("/", path))
	covers := func(glob string) bool {
		return doublestar.MatchUnvalidated("**/"+strings.Trim(filepath.Clean(strings.ToLower(glob)), "/")+"/**", path[1:])
	}
	name := filepath.Base(path)
	switch {
	case slices.ContainsFunc(s.Except, covers):
		return false
	case slices.ContainsFunc(s.Globs, covers),
		slices.ContainsFunc(s.Files, func(file string) bool { return strings.EqualFold(filepath.Base(file), name) }),
		slices.ContainsFunc(sensitiveFolders, func(folder string) bool { return strings.Contains(path+"/", "/"+folder+"/") }):
		return true
	case slices.Contains(harmlessEndings, filepath.Ext(name)):
		return false
	}
	return slices.ContainsFunc(sensitiveNames, func(glob string) bool { return doublestar.MatchUnvalidated(glob, name) })
}

// IsSensitive reports whether a path has a sensitive name. A call that names one has had a person's approval.
func (w *Workspace) IsSensitive(path string) bool { return w.sensitive.Has(path) }

// checkAlias refuses a harmless name for a sensitive file, since nobody was asked to approve that. Info is nil for a new file.
func (w *Workspace) checkAlias(path string, at location, info fs.FileInfo) error {
	if w.IsSensitive(path) {
		return nil
	}
	if name := w.sensitiveName(at, info); name != "" {
		return fmt.Errorf("it is the same file as %s, which may hold secrets; use that path, so that a person is asked", oneLine(name))
	}
	return nil
}

// sensitiveName returns a sensitive name that the file has, or "".
func (w *Workspace) sensitiveName(at location, info fs.FileInfo) string {
	if w.IsSensitive(at.path) {
		return at.path
	}
	whole := filepath.Join(w.dir, at.path)
	if w.IsSensitive(whole) { // a glob may name folders above the workspace
		return whole
	}
	if w.known == nil {
		w.findTargets()
	}
	for _, link := range w.links {
		// The target may be a folder, or may not exist yet.
		if rest, under := strings.CutPrefix(strings.ToLower(whole)+"/", link.target); under && w.IsSensitive(filepath.Join(link.name, rest)) {
			return filepath.Join(link.name, rest)
		}
	}
	if info == nil {
		return ""
	}
	if _, linked := hardLinked(info); linked && !w.knowsAll {
		w.findAll()
	}
	for name, other := range w.known {
		if os.SameFile(info, other) {
			return name
		}
	}
	return ""
}

// symlink has its name from the workspace. Its target is absolute, in lower case, and ends in "/".
type symlink struct{ name, target string }

// findTargets finds what the symbolic links with sensitive names lead to, in any folder.
func (w *Workspace) findTargets() {
	w.known = map[string]fs.FileInfo{}
	for _, file := range w.sensitive.Files {
		w.addKnown(file, file)
	}
	for _, name := range w.sensitive.Links.under(w.dir) {
		if w.IsSensitive(name) || w.IsSensitive(name+"/any") {
			path := filepath.Join(w.dir, name)
			w.addKnown(name, path)
			w.links = append(w.links, symlink{name, strings.ToLower(linkTarget(path)) + "/"})
		}
	}
}

// findAll finds every sensitive file, since any of them may be a hard link.
func (w *Workspace) findAll() {
	w.knowsAll = true
	_ = fs.WalkDir(os.DirFS(w.dir), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
		case entry.IsDir() && (entry.Name() == "node_modules" || name == ".git/objects"):
			return fs.SkipDir
		case entry.Type().IsRegular():
			w.addKnown(name, filepath.Join(w.dir, name))
		}
		return nil //nolint:nilerr // a folder that cannot be read is left out
	})
}

func (w *Workspace) addKnown(name, path string) {
	if !w.IsSensitive(name) {
		return
	}
	if info, err := os.Stat(path); err == nil && !info.IsDir() {
		w.known[name] = info
	}
}
