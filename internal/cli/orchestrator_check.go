package cli

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/skein/skein/client"
	"github.com/skein/skein/protocol"
)

type checkCmd struct {
	Path string `arg:"" predictor:"file" help:"A Go file, or a folder of them."`
}

func (c *checkCmd) Run(ctx context.Context, a *app) error {
	files, err := readSource(c.Path)
	if err != nil {
		return err
	}
	s, err := a.connect(ctx)
	if err != nil {
		return err
	}
	report, err := s.Check(ctx, client.Deploy{Files: files})
	if err != nil {
		return err
	}
	if a.JSON {
		printJSON(a.out, report)
	} else {
		printGate(a.out, report)
	}
	if !report.Passed {
		return statusFailed
	}
	return nil
}

// readSource reads a file, or the files of a folder that the go command would build.
func readSource(path string) (map[string]string, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, usageError{err}
	}
	paths := []string{path}
	if info.IsDir() {
		entries, err := os.ReadDir(path)
		if err != nil {
			return nil, usageError{err}
		}
		paths = nil
		for _, entry := range entries {
			if !entry.IsDir() && isSource(sourceName(entry.Name())) {
				paths = append(paths, filepath.Join(path, entry.Name()))
			}
		}
	}
	if len(paths) == 0 {
		return nil, usagef("%s holds no Go source; `skein orchestrator export 0 DIR` writes some to start from", path)
	}
	files, size := map[string]string{}, 0
	for _, file := range paths {
		text, err := readFile(file, protocol.MaxMessageBytes)
		if err != nil {
			return nil, err
		}
		if size += len(text); size > protocol.MaxMessageBytes {
			return nil, fmt.Errorf("the source in %s is over the limit of %d bytes", path, protocol.MaxMessageBytes)
		}
		name := sourceName(file)
		if _, twice := files[name]; twice {
			return nil, usagef("%s holds two files named %s, apart from the case of the extension; remove one", path, name)
		}
		files[name] = text
	}
	return files, nil
}

// sourceName returns a file's name with its extension in lower case, as Go needs it.
func sourceName(path string) string {
	extension := filepath.Ext(path)
	return strings.TrimSuffix(filepath.Base(path), extension) + strings.ToLower(extension)
}

func isSource(name string) bool {
	return strings.HasSuffix(name, ".go") && !strings.HasSuffix(name, "_test.go") && name[0] != '.' && name[0] != '_'
}

func printGate(s *screen, report client.GateReport) {
	for _, finding := range report.Findings {
		kind, where := yellow.of(finding.Verb()), dotted(suffix("scenario ", finding.Scenario), suffix("thread ", finding.Thread))
		if finding.Refuses() {
			kind = red.of(finding.Verb())
		}
		if finding.Seq > 0 {
			where += fmt.Sprintf(" at event %d", finding.Seq)
		}
		s.line(kind, plain.of(suffix(": ", where)))
		s.diff("  │ ", finding.Detail)
	}
	verdict := green.of("passed")
	if !report.Passed {
		verdict = red.of("refused")
	}
	s.line(verdict, plain.of(fmt.Sprintf(": %s; of %s, %d same, %d differ, %d crash", count(report.Scenarios, "scenario"),
		count(report.Same+report.Differ+report.Crash, "recorded run"), report.Same, report.Differ, report.Crash)))
	if report.Untried > 0 {
		s.line(yellow.of(fmt.Sprintf("not tried: %s, left out after a runaway or for lack of time", count(report.Untried, "recorded run"))))
	}
}
