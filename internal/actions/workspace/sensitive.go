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
	if whole := filepath.Join(w.dir, at.path); w.IsSensitive(whole) { // a glob may name folders above the workspace
		return whole
	}
	if info == nil {
		return ""
	}
	// Any folder may hold another hard link. A symbolic link such as .env is looked for only at the top.
	_, linked := hardLinked(info)
	if w.known == nil || linked && !w.knowsAll {
		w.findSensitive(linked)
	}
	for name, other := range w.known {
		if os.SameFile(info, other) {
			return name
		}
	}
	return ""
}

func (w *Workspace) findSensitive(everywhere bool) {
	w.known, w.knowsAll = map[string]fs.FileInfo{}, everywhere
	add := func(name, path string) {
		if info, err := os.Stat(path); err == nil && w.IsSensitive(name) {
			w.known[name] = info
		}
	}
	for _, file := range w.sensitive.Files {
		add(file, file)
	}
	// Folders that cannot be read are passed over.
	_ = fs.WalkDir(os.DirFS(w.dir), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || name == ".":
		case entry.IsDir() && (!everywhere || entry.Name() == "node_modules" || name == ".git/objects"):
			return fs.SkipDir
		case !entry.IsDir() && (everywhere || entry.Type() == fs.ModeSymlink) && w.IsSensitive(name):
			add(name, filepath.Join(w.dir, name))
		}
		return nil
	})
}
