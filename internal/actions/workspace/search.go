package workspace

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// Query says what to search for.
type Query struct {
	// Path is a folder or a file.
	Path string
	// Pattern is matched against each line. If it is nil, each file is one match, with no line.
	Pattern *regexp.Regexp
	// Glob picks files by name or, if it holds "/", by their path from the workspace or from Path.
	Glob string
}

// Match is a line that fits a Query.
type Match struct {
	Path   string
	Number int
	Line   string
}

type search struct {
	*Workspace
	Query
	base    string
	found   func(Match) bool
	skipped int
}

// Search calls found with each match, in order, until it returns false. It
// follows no link below Path, and passes over .git and binary files. It returns
// the number of other files and folders that it could not read.
func (w *Workspace) Search(ctx context.Context, query Query, found func(Match) bool) (skipped int, err error) {
	if !doublestar.ValidatePattern(query.Glob) {
		return 0, explain(query.Glob, errors.New(`it is not a glob such as "*.go" or "docs/**/*.md"`))
	}
	at, err := w.locate(query.Path, false)
	if err != nil {
		return 0, explain(query.Path, err)
	}
	defer at.parent.Close()
	info, err := w.stat(at.parent, at.name)
	if err != nil {
		return 0, explain(query.Path, err)
	}
	s := &search{Workspace: w, Query: query, base: at.path + "/", found: found}
	if err := s.visit(ctx, at, info.IsDir()); !errors.Is(err, fs.SkipAll) {
		return s.skipped, explain(query.Path, err)
	}
	return s.skipped, nil
}

func (s *search) visit(ctx context.Context, at place, isFolder bool) error {
	if !isFolder {
		return s.file(ctx, at)
	}
	folder, err := s.openFolder(at.parent, at.name)
	if err != nil {
		return err
	}
	defer folder.Close()
	entries, err := fs.ReadDir(folder.FS(), ".")
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if entry.Name() == ".git" || !entry.IsDir() && !entry.Type().IsRegular() {
			continue
		}
		below := place{parent: folder, name: entry.Name(), path: filepath.Join(at.path, entry.Name())}
		switch err := s.visit(ctx, below, entry.IsDir()); {
		case ctx.Err() != nil:
			return ctx.Err()
		case errors.Is(err, fs.SkipAll):
			return err
		case err != nil && !errors.Is(err, errHidden) && !errors.Is(err, errBinary):
			s.skipped++
		}
	}
	return nil
}

func (s *search) file(ctx context.Context, at place) error {
	if !s.picks(at) {
		return nil
	}
	file, _, err := s.openFile(at.parent, at.name)
	if err != nil {
		return err
	}
	defer file.Close()
	more := true
	if s.Pattern == nil {
		more = s.found(Match{Path: oneLine(at.path)})
	} else {
		err = eachLine(ctx, file, func(number int, line []byte) bool {
			if line = bytes.TrimSuffix(line, []byte("\n")); s.Pattern.Match(line) {
				more = s.found(Match{Path: oneLine(at.path), Number: number, Line: string(line)})
			}
			return more
		})
	}
	if !more {
		return fs.SkipAll
	}
	return err
}

func (s *search) picks(at place) bool {
	if !strings.Contains(s.Glob, "/") {
		return s.Glob == "" || doublestar.MatchUnvalidated(s.Glob, at.name)
	}
	return doublestar.MatchUnvalidated(s.Glob, at.path) || doublestar.MatchUnvalidated(s.Glob, strings.TrimPrefix(at.path, s.base))
}
