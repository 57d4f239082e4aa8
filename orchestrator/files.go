package orchestrator

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/skein/skein/internal/notes"
	"github.com/skein/skein/internal/text/plaintext"
	"github.com/skein/skein/protocol"
)

// ReadSource reads a candidate from disk: one Go file, or a folder's notes and the Go files that the go command would build.
func ReadSource(location string) (map[string]string, error) {
	info, err := os.Stat(location)
	if err != nil {
		return nil, err
	}
	dir, names := filepath.Dir(location), []string{filepath.Base(location)}
	if info.IsDir() {
		dir = location
		if names, err = sourceFiles(dir); err != nil {
			return nil, err
		}
	}
	if len(names) == 0 {
		return nil, fmt.Errorf("%s holds no Go source and no notes; `skein orchestrator export 0 DIR` writes some to start from", location)
	}
	files, size := map[string]string{}, 0
	for _, onDisk := range names {
		text, err := plaintext.ReadFile(filepath.Join(dir, onDisk), protocol.MaxMessageBytes)
		if err != nil {
			return nil, err
		}
		if size += len(text); size > protocol.MaxMessageBytes {
			return nil, fmt.Errorf("the source in %s is over the limit of %d bytes", location, protocol.MaxMessageBytes)
		}
		name := lowerExtension(onDisk)
		if _, twice := files[name]; twice {
			return nil, fmt.Errorf("%s holds two files named %s, apart from the case of the extension; remove one", location, name)
		}
		files[name] = text
	}
	return files, nil
}

// sourceFiles lists a folder's Go files and everything among its notes, so that a misnamed note is refused and not lost.
// It passes over hidden files and editors' backups.
func sourceFiles(dir string) ([]string, error) {
	var names []string
	for _, folder := range []string{".", notes.Dir, notes.ToolsDir} {
		entries, err := os.ReadDir(filepath.Join(dir, folder))
		if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR) {
			return nil, err
		}
		for _, entry := range entries {
			name := path.Join(folder, entry.Name())
			switch lower := lowerExtension(name); {
			case entry.Name()[0] == '.' || strings.HasSuffix(name, "~") || name == notes.ToolsDir:
			case notes.Is(name) && entry.IsDir():
				return nil, fmt.Errorf("%s is a folder; a note is notes/AGENT.md or notes/tools/ACTION.md", filepath.Join(dir, name))
			case notes.Is(name), !entry.IsDir() && strings.HasSuffix(lower, ".go") && !strings.HasSuffix(lower, "_test.go") && name[0] != '_':
				names = append(names, name)
			}
		}
	}
	return names, nil
}

func lowerExtension(name string) string {
	extension := path.Ext(name)
	return strings.TrimSuffix(name, extension) + strings.ToLower(extension)
}
