package actions

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/skein/skein/host"
)

func withFiles(t *testing.T, files map[string]string) (*Catalog, string) {
	dir := folder(t, files)
	return newCatalog(t, Config{Dir: dir, DataDir: "state/data", Hidden: []string{"node.key", "absent.key"}, Files: true, Secrets: []string{"open-sesame"}}), dir
}

func TestReadFile(t *testing.T) {
	c, dir := withFiles(t, map[string]string{
		"plain": "é\nb\nc", "windows": "\ufeffé\r\nb\r\nc", "utf16": "\xff\xfe\xe9\x00\r\x00\n\x00b\x00\n\x00c\x00",
		"latin1": "caf\xe9", "empty": "", "binary": "\x7fELF\x00\x01", "huge": strings.Repeat("a line\n", 5000), "wide": strings.Repeat("x", 300_000),
	})
	must(t, os.Symlink(filepath.Join(dir, "plain"), filepath.Join(dir, "link")))
	must(t, syscall.Mkfifo(filepath.Join(dir, "fifo"), 0o644))
	must(t, os.Truncate(filepath.Join(dir, "huge"), 4<<30))
	for _, path := range []string{"plain", "./plain", filepath.Join(dir, "plain"), "link", "windows", "utf16"} {
		wantOutput(t, run(t, c, "read_file", object{"path": path}), "é\nb\nc")
	}
	wantResult(t, run(t, c, "read_file", object{"path": "latin1"}), host.ActionFailed, "line 1: it is not valid UTF-8")
	wantResult(t, run(t, c, "write_file", object{"path": "latin1", "content": "caf\uFFFD"}), host.ActionFailed, "not valid UTF-8")
	wantResult(t, run(t, c, "edit_file", object{"path": "latin1", "old_text": "caf", "new_text": "thé"}), host.ActionFailed, "not valid UTF-8")
	wantFile(t, dir, "latin1", "caf\xe9")
	wantOutput(t, run(t, c, "read_file", object{"path": "empty"}), "[The file is empty.]")
	wantOutput(t, run(t, c, "read_file", object{"path": "windows", "offset": 2, "limit": 1}), "b\n[The file goes on. To read on, call read_file with \"offset\": 3.]")
	wantResult(t, run(t, c, "read_file", object{"path": "huge", "limit": 10}), "", `"offset": 11`)
	wantResult(t, run(t, c, "read_file", object{"path": "huge", "offset": 5001}), host.ActionFailed, "line 5001 is over the limit")
	wantResult(t, run(t, c, "read_file", object{"path": "wide"}), "", "read_output")
	wantResult(t, run(t, c, "read_file", object{"path": "plain", "offset": 9}), host.ActionFailed, "the last is 3")
	for path, want := range map[string]string{
		"binary": "binary file", "fifo": "pipe", "fifo/x": "not a folder", ".": "list_dir", "nothing": "nothing: no such file", "a\x00b": "invalid argument",
	} {
		wantResult(t, run(t, c, "read_file", object{"path": path}), host.ActionFailed, want)
	}
	wantResult(t, run(t, c, "list_dir", object{"path": "fifo"}), host.ActionFailed, "not a folder")
	wantResult(t, run(t, c, "write_file", object{"path": "fifo", "content": "x"}), host.ActionFailed, "pipe")
	wantResult(t, run(t, c, "edit_file", object{"path": "huge", "old_text": "a", "new_text": "b"}), host.ActionFailed, "over the limit")
	wantOutput(t, run(t, c, "search_files", object{"pattern": "^b$"}), "plain:2: b\nutf16:2: b\nwindows:2: b\n[Files and folders that could not be read: 1.]")
}

func TestPagesMakeUpTheFile(t *testing.T) {
	var text strings.Builder
	for i := range 30_000 {
		fmt.Fprintln(&text, "línea", i)
	}
	c, _ := withFiles(t, map[string]string{"long": text.String()})
	read := ""
	for offset, more := 1, true; more; {
		result := run(t, c, "read_file", object{"path": "long", "offset": offset})
		var page, notice string
		if page, notice, more = strings.Cut(result.Output, "[The file goes on. To read on, call read_file with "); more {
			_, err := fmt.Sscanf(notice, `"offset": %d`, &offset)
			must(t, err)
		}
		read += page
	}
	if read != text.String() {
		t.Errorf("read %d bytes of %d", len(read), text.Len())
	}
}

func TestConfinement(t *testing.T) {
	c, dir := withFiles(t, map[string]string{"state/data/admin.json": "guarded", "state/notes": "open", "node.key": "guarded", "../outside/file": "guarded"})
	for link, target := range map[string]string{
		"up": "..", "out": filepath.Join(dir, "../outside"), "to-data": "state/data", "to-admin": "state/data/admin.json",
		"dangling": "../outside/new", "dangling-data": "state/data/new", "loop": "loop",
	} {
		must(t, os.Symlink(target, filepath.Join(dir, link)))
	}
	must(t, os.Link(filepath.Join(dir, "state/data/admin.json"), filepath.Join(dir, "hard")))
	for _, path := range []string{
		"../outside/file", "../outside/new", filepath.Join(dir, "../outside/file"), "up/outside/file", "out", "out/file", "dangling", "dangling/x", "loop",
		"state/data", "state/data/admin.json", "state/../state/data/admin.json", "state/data/new/file", "to-data", "to-data/admin.json",
		"to-admin", "dangling-data", "hard", "node.key", "absent.key", "ABSENT.KEY", filepath.Join(dir, "state/data/admin.json"),
	} {
		for action, arguments := range map[string]object{
			"read_file": {}, "list_dir": {}, "search_files": {"pattern": "."}, "write_file": {"content": "x"}, "edit_file": {"old_text": "guarded", "new_text": "x"},
		} {
			arguments["path"] = path
			got := run(t, c, action, arguments)
			if got.Error != host.ActionFailed || !strings.Contains(got.Output, "outside the workspace") && !strings.Contains(got.Output, "belongs to the node") {
				t.Errorf("%s %s: %+v", action, path, got)
			}
		}
		if _, err := c.Preview(t.Context(), invoke("write_file", object{"path": path, "content": "x"})); err == nil {
			t.Errorf("a write to %s has a preview", path)
		}
	}
	wantOutput(t, run(t, c, "search_files", object{"pattern": "."}), "state/notes:1: open")
	wantOutput(t, run(t, c, "search_files", nil), "state/notes")
	wantOutput(t, run(t, c, "list_dir", object{"path": "state"}), "notes")
	wantOutput(t, run(t, c, "list_dir", nil), "dangling\ndangling-data\nloop\nout\nstate/\nto-admin\nto-data\nup")
	for name, want := range map[string]string{"state/data/admin.json": "guarded", "state/data/new": "", "../outside/file": "guarded", "../outside/new": ""} {
		wantFile(t, dir, name, want)
	}
	for _, action := range []string{"list_dir", "shell"} {
		wantResult(t, c.Run(t.Context(), Invocation{Action: action, Workspace: "to-data"}), host.ActionFailed, "belongs to the node")
	}
}

func TestSearchFiles(t *testing.T) {
	c, _ := withFiles(t, map[string]string{
		"a.go": "one\nNeedle\n", "docs/deep/b.md": "a needle\r\n", ".git/config": "needle", "c.bin": "needle\x00", "odd\nname": "",
		"many": strings.Repeat("hay\n", 1000), "wide": strings.Repeat("é", 5000) + "pin" + strings.Repeat("-", 190) + "open-sesame" + strings.Repeat("é", 5000),
	})
	for want, arguments := range map[string]object{
		"docs/deep/b.md:1: a needle":                 {"pattern": "needle$"},
		"a.go:2: Needle\ndocs/deep/b.md:1: a needle": {"pattern": "needle", "ignore_case": true},
		"a.go:1: one":    {"pattern": "o", "path": "a.go"},
		"docs/deep/b.md": {"glob": "deep/*.md", "path": "docs"},
		"a.go":           {"glob": "*.go"},
		`"odd\nname"`:    {"glob": "odd*"},
		"[No matches.]":  {"pattern": "thimble"},
	} {
		wantOutput(t, run(t, c, "search_files", arguments), want)
	}
	if got := run(t, c, "search_files", object{"pattern": "hay"}).Output; strings.Count(got, "\n") != maxMatches || !strings.Contains(got, "[Stopped at") {
		t.Errorf("many matches: %q", got)
	}
	if got := run(t, c, "search_files", object{"pattern": "pin"}).Output; len(got) > 2*maxMatchLength || !strings.Contains(got, "épin") || strings.Contains(got, "open") {
		t.Errorf("a long line: %q", got)
	}
	wantResult(t, run(t, c, "search_files", object{"pattern": "f("}), host.ActionInvalid, "missing closing )")
	wantResult(t, run(t, c, "search_files", object{"glob": "["}), host.ActionFailed, "not a glob")
}

func TestEditFile(t *testing.T) {
	for _, test := range []struct {
		before, old, replacement string
		all                      bool
		after, problem           string
	}{
		{before: "a\nb\nc", old: "b", replacement: "x\r\ny", after: "a\nx\ny\nc"},
		{before: "\ufeffa\r\nb\r\nc\r\n", old: "a\nb\n", replacement: "x\ny\n", after: "\ufeffx\r\ny\r\nc\r\n"},
		{before: "a\r\nb\nc\r\nd\r\n", old: "\nd", replacement: "\ne", after: "a\r\nb\nc\r\ne\r\n"},
		{before: "\xff\xfea\x00\r\x00\n\x00", old: "a", replacement: "é\n", after: "\xff\xfe\xe9\x00\r\x00\n\x00\r\x00\n\x00"},
		{before: "caf\xe9 a", old: " a", replacement: " b", after: "caf\xe9 b"},
		{before: "a\r\na\r\n", old: "a", replacement: "aa", all: true, after: "aa\r\naa\r\n"},
		{before: "a a", old: "a", problem: "occurs 2 times"},
		{before: "aaa", old: "aa", problem: "occurs 2 times"},
		{before: "a", old: "b", problem: "not in the file"},
		{before: "a\x00", old: "a", problem: "binary"},
		{before: "\ufeffa\xe9", old: "a", problem: "would damage it"},
	} {
		c, dir := withFiles(t, map[string]string{"f": test.before})
		arguments := object{"path": "f", "old_text": test.old, "new_text": test.replacement, "replace_all": test.all}
		_, err := c.Preview(t.Context(), invoke("edit_file", arguments))
		wantFile(t, dir, "f", test.before)
		if got := run(t, c, "edit_file", arguments); test.problem == "" {
			must(t, err)
			wantOutput(t, got, "Changed f.")
			wantFile(t, dir, "f", test.after)
		} else {
			wantError(t, err, test.problem)
			wantResult(t, got, host.ActionFailed, test.problem)
			wantFile(t, dir, "f", test.before)
		}
	}
}

func TestWriteFile(t *testing.T) {
	c, dir := withFiles(t, map[string]string{"bin/run": "old", "windows": "\ufeffa\r\n", "locked": "old", "env": "KEY=open-sesame\n"})
	must(t, os.Chmod(filepath.Join(dir, "bin/run"), 0o751))
	must(t, os.Chmod(filepath.Join(dir, "locked"), 0o444))
	must(t, os.Symlink("bin/run", filepath.Join(dir, "link")))
	write := func(path, text string) Result { return run(t, c, "write_file", object{"path": path, "content": text}) }

	wantOutput(t, write("new/deep/é", "a\r\nb\n"), "Created new/deep/é.")
	wantFile(t, dir, "new/deep/é", "a\r\nb\n")
	wantOutput(t, write("windows", "b\nc\n"), "Changed windows.")
	wantFile(t, dir, "windows", "\ufeffb\r\nc\r\n")

	reader, err := os.Open(filepath.Join(dir, "bin/run"))
	must(t, err)
	defer reader.Close()
	wantOutput(t, write("link", "new"), "Changed bin/run.")
	wantFile(t, dir, "link", "new")
	wantOutput(t, run(t, c, "list_dir", object{"path": "bin"}), "run")
	if info, _ := os.Stat(filepath.Join(dir, "bin/run")); info.Mode() != 0o751 {
		t.Errorf("the mode became %v", info.Mode())
	}
	var seen string
	if _, err := fmt.Fscan(reader, &seen); err != nil || seen != "old" {
		t.Errorf("a reader of the old file got %q, %v", seen, err)
	}
	wantResult(t, write("locked", "new"), host.ActionFailed, "read-only")
	wantResult(t, write("bin", "new"), host.ActionFailed, "is a folder")
	wantResult(t, write("other/", "new"), host.ActionFailed, "names a folder")
	wantResult(t, write("env", run(t, c, "read_file", object{"path": "env"}).Output+"B=1\n"), host.ActionFailed, "would be lost")
}

func TestConcurrentEditsAreAllKept(t *testing.T) {
	c, dir := withFiles(t, map[string]string{"f": "abcdefgh"})
	var edits sync.WaitGroup
	for _, letter := range strings.Split("abcdefgh", "") {
		edits.Go(func() {
			run(t, c, "edit_file", object{"path": "f", "old_text": letter, "new_text": strings.ToUpper(letter)})
		})
	}
	edits.Wait()
	wantFile(t, dir, "f", "ABCDEFGH")
}

func TestPreview(t *testing.T) {
	c, dir := withFiles(t, map[string]string{"f": "key: open-sesame\r\nold\r\n"})
	preview := func(action string, arguments object) Result {
		text, err := c.Preview(t.Context(), invoke(action, arguments))
		must(t, err)
		return Result{Output: text.Text}
	}
	wantOutput(t, preview("edit_file", object{"path": "f", "old_text": "old", "new_text": "new"}), "--- a/f\n+++ b/f\n@@ -1,2 +1,2 @@\n key: [REDACTED]\n-old\n+new\n")
	wantOutput(t, preview("write_file", object{"path": "new/g", "content": "a\n"}), "--- /dev/null\n+++ b/new/g\n@@ -0,0 +1 @@\n+a\n")
	wantOutput(t, preview("shell", object{"command": "true"}), "")
	long := preview("write_file", object{"path": "f", "content": strings.Repeat("a line\n", 100_000)})
	if wantResult(t, long, "", "more bytes are not shown"); len(long.Output) > maxPreviewBytes+100 {
		t.Errorf("a preview of %d bytes", len(long.Output))
	}
	if _, err := os.Stat(filepath.Join(dir, "new")); err == nil {
		t.Error("a preview made a folder")
	}
}

func TestCodeGetsAWholeOutputOrAnError(t *testing.T) {
	rows := strings.Repeat("a row\n", 30_000)
	c, _ := withFiles(t, map[string]string{"rows": rows, "empty": ""})
	forCode := func(limit int, action string, arguments object) Result {
		call := invoke(action, arguments)
		call.WholeBytes = limit
		return c.Run(t.Context(), call)
	}
	wantOutput(t, forCode(len(rows), "read_file", object{"path": "rows"}), rows)
	wantOutput(t, forCode(100, "read_file", object{"path": "rows", "limit": 1}), "a row\n")
	wantOutput(t, forCode(100, "read_file", object{"path": "empty"}), "")
	wantResult(t, forCode(100, "read_file", object{"path": "rows"}), host.ActionFailed, "read it in parts")
	wantResult(t, forCode(1<<20, "search_files", object{"pattern": "row"}), "", "rows:30000: a row")
	wantResult(t, forCode(100, "search_files", object{"pattern": "row"}), host.ActionFailed, "smaller part")
	wantResult(t, forCode(100, "write_file", object{"path": "copy", "content": "[REDACTED]"}), host.ActionFailed, "would be lost")
}
