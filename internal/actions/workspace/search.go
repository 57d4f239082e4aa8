package workspace

import (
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
	// Redact is applied to each line before Pattern is, or a series of patterns could spell out a secret.
	Redact func(string) string
}

// Match is a line that fits a Query.
type Match struct {
	Path   string
	Number int
	Line   string
}

// Skipped counts the files and folders that a search left out.
type Skipped struct{ Unreadable, Sensitive, Ignored int }

type search struct {
	*Workspace
	Query
	base string
	// approved says that Path itself is sensitive, so a person has approved the search.
	approved bool
	found    func(Match) bool
	skipped  Skipped
}

// Search calls found with each match, in order, until it returns false. Below
// Path it follows no link, and passes over .git, binary files, sensitive files
// and what .gitignore names.
func (w *Workspace) Search(ctx context.Context, query Query, found func(Match) bool) (Skipped, error) {
	if !doublestar.ValidatePattern(query.Glob) {
		return Skipped{}, explain(query.Glob, errors.New(`it is not a glob such as "*.go" or "docs/**/*.md"`))
	}
	at, err := w.locate(query.Path, false)
	if err != nil {
		return Skipped{}, explain(query.Path, err)
	}
	defer at.parent.Close()
	info, err := w.stat(at.parent, at.name)
	if err == nil {
		err = w.checkAlias(query.Path, at, info)
	}
	if err != nil {
		return Skipped{}, explain(query.Path, err)
	}
	// A folder may have a sensitive file's name, such as "credentials". Approving it does not cover other secrets in it.
	s := &search{Workspace: w, Query: query, base: at.path + "/", found: found}
	s.approved = w.IsSensitive(query.Path) && (!info.IsDir() || w.IsSensitive(query.Path+"/any"))
	if info.IsDir() {
		err = s.folder(ctx, at, w.ignoreRulesAbove(filepath.Join(w.dir, at.path)))
	} else {
		err = s.file(ctx, at)
	}
	if errors.Is(err, fs.SkipAll) {
		err = nil
	}
	return s.skipped, explain(query.Path, err)
}

func (s *search) folder(ctx context.Context, at location, rules ignoreRules) error {
	folder, err := s.openFolder(at.parent, at.name)
	if err != nil {
		return err
	}
	defer folder.Close()
	entries, err := fs.ReadDir(folder.FS(), ".")
	if err != nil {
		return err
	}
	rules = rules.with(filepath.Join(s.dir, at.path))
	for _, entry := range entries {
		below := location{parent: folder, name: entry.Name(), path: filepath.Join(at.path, entry.Name())}
		var err error
		switch {
		case entry.Name() == ".git" || !entry.IsDir() && (!entry.Type().IsRegular() || !s.picks(below)):
		case rules.ignore(filepath.Join(s.dir, below.path), entry.IsDir()):
			s.skipped.Ignored++
		case entry.IsDir():
			err = s.folder(ctx, below, rules)
		default:
			err = s.file(ctx, below)
		}
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case errors.Is(err, fs.SkipAll):
			return err
		case err != nil && !errors.Is(err, errHidden) && !errors.Is(err, errBinary):
			s.skipped.Unreadable++
		}
	}
	return nil
}

func (s *search) file(ctx context.Context, at location) error {
	file, info, err := s.openFile(at.parent, at.name)
	if err != nil {
		return err
	}
	defer file.Close()
	more := true
	switch {
	case !s.approved && s.sensitiveName(at, info) != "":
		s.skipped.Sensitive++
	case s.Pattern == nil:
		more = s.found(Match{Path: oneLine(at.path)})
	default:
		err = eachLine(ctx, file, func(number int, line string) bool {
			if line = s.Redact(strings.TrimSuffix(line, "\n")); s.Pattern.MatchString(line) {
				more = s.found(Match{Path: oneLine(at.path), Number: number, Line: line})
			}
			return more
		})
	}
	if !more {
		return fs.SkipAll
	}
	return err
}

func (s *search) picks(at location) bool {
	if !strings.Contains(s.Glob, "/") {
		return s.Glob == "" || doublestar.MatchUnvalidated(s.Glob, at.name)
	}
	return doublestar.MatchUnvalidated(s.Glob, at.path) || doublestar.MatchUnvalidated(s.Glob, strings.TrimPrefix(at.path, s.base))
}
