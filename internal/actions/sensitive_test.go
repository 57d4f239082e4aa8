package actions

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/kernel/policy"
)

func TestSensitiveFilesAlwaysAsk(t *testing.T) {
	c := newCatalog(t, Config{
		Files: true, Rules: map[string]Rule{"*": {Permission: events.Allow}},
		ConfigFile: "agent.toml", SensitiveFiles: []string{"*.vault", "config/prod"}, OrdinaryFiles: []string{"testdata"},
	})
	for want, paths := range map[bool]string{
		true: ".env .ENV ./.env a/../.env .env/. api/.env.local prod.env .git/config .git/hooks/pre-commit .git /w/.ssh/x id_rsa tls/Server.PEM " +
			"skein.toml agent.toml a.vault config/prod/db.yaml",
		false: "main.go .env.example id_rsa.pub .gitignore .github/ci.yml environment.md testdata/a.pem config/dev.yaml .",
	} {
		for path := range strings.FieldsSeq(paths) {
			for action, arguments := range map[string]object{
				"read_file": {"offset": "2"}, "search_files": {}, "write_file": {"content": "x"}, "edit_file": {"old_text": "a", "new_text": "b"},
			} {
				arguments["path"] = path
				if got := c.View(events.Grant{}).Rule(host.Call{Name: action, Arguments: invoke(action, arguments).Arguments}, nil); got.Ask != want || got.Refusal != "" {
					t.Errorf("%s %s: %+v", action, path, got)
				}
			}
		}
	}
}

func TestOtherNamesOfSensitiveFilesAreRefused(t *testing.T) {
	c, dir := withFiles(t, map[string]string{"api/.env": "A=guarded", ".git/config": "guarded", "settings/dev": "guarded", "open": "public"})
	for link, target := range map[string]string{"soft": "api/.env", "repo": ".git", ".env": "settings/dev"} {
		must(t, os.Symlink(target, filepath.Join(dir, link)))
	}
	must(t, os.Link(filepath.Join(dir, "api/.env"), filepath.Join(dir, "hard")))
	for _, path := range []string{"soft", "hard", "repo/config", "settings/dev"} {
		for action, arguments := range map[string]object{
			"read_file": {}, "search_files": {"pattern": "."}, "write_file": {"content": "x"}, "edit_file": {"old_text": "g", "new_text": "x"},
		} {
			arguments["path"] = path
			wantResult(t, run(t, c, action, arguments), host.ActionFailed, "may hold secrets")
		}
	}
	wantResult(t, run(t, c, "write_file", object{"path": "repo/hooks/pre-commit", "content": "x"}), host.ActionFailed, ".git/hooks/pre-commit")
	wantOutput(t, run(t, c, "search_files", object{"pattern": "."}), "open:1: public\n[Files left out because they may hold secrets: 3.]")
	wantOutput(t, run(t, c, "read_file", object{"path": ".env"}), "guarded") // the kernel has had this approved
}

func TestTargetsOfSensitiveLinksInAnyFolder(t *testing.T) {
	c, dir := withFiles(t, map[string]string{"apps/api/main.go": "", "shared/dev": "guarded", "shared/aws/config": "guarded", "venv/x.py": "public"})
	old := time.Now().Add(-time.Hour) // so that the folders' listings are kept
	for _, name := range []string{".", "apps", "apps/api"} {
		must(t, os.Chtimes(filepath.Join(dir, name), old, old))
	}
	wantOutput(t, run(t, c, "read_file", object{"path": "shared/dev"}), "guarded")
	for link, target := range map[string]string{".env": "../../shared/dev", ".aws": "../../shared/aws", ".env.local": "../../shared/new", "py.env": "../../venv"} {
		must(t, os.Symlink(target, filepath.Join(dir, "apps/api", link)))
	}
	for _, path := range []string{"shared/dev", "shared/aws/config"} {
		wantResult(t, run(t, c, "read_file", object{"path": path}), host.ActionFailed, "same file as apps/api/.")
	}
	wantResult(t, run(t, c, "write_file", object{"path": "shared/new", "content": "x"}), host.ActionFailed, "apps/api/.env.local")
	wantResult(t, run(t, c, "search_files", object{"pattern": "guarded"}), "", "[No matches.]")
	wantOutput(t, run(t, c, "read_file", object{"path": "venv/x.py"}), "public")
}

func TestDiffOfASensitiveFileHidesItsValues(t *testing.T) {
	c, _ := withFiles(t, map[string]string{".env": "# was guarded\nA=guarded\nZ3VhcmRlZA==\nB = 'x guarded'\n"})
	preview, err := c.Preview(t.Context(), invoke("edit_file", object{"path": ".env", "old_text": "B =", "new_text": "C=new\nD ="}))
	must(t, err)
	want := "--- a/.env\n+++ b/.env\n@@ -1,4 +1,5 @@\n #\n A=#\n #\n-B = #\n+C=new\n+D = #\n"
	wantOutput(t, Result{Output: preview.Text}, strings.ReplaceAll(want, "#", "[REDACTED]"))
}

func TestAGuessAtASensitiveFileIsNotAnsweredUnasked(t *testing.T) {
	c, dir := withFiles(t, map[string]string{".env": "A=guarded\n"})
	for _, guess := range []string{"d", "A=x"} {
		call := invoke("edit_file", object{"path": ".env", "old_text": guess, "new_text": "y"})
		shown, err := c.Preview(t.Context(), call)
		must(t, err) // an error would go straight to the model
		call.Approved = &shown
		wantResult(t, c.Run(t.Context(), call), host.ActionFailed, "old_text")
		if guess == "A=x" {
			must(t, os.WriteFile(filepath.Join(dir, ".env"), []byte(guess), 0o600))
			wantResult(t, c.Run(t.Context(), call), host.ActionFailed, "nothing was written")
		}
	}
}

func TestSearchFollowsGitignore(t *testing.T) {
	c, _ := withFiles(t, map[string]string{
		".gitignore": "# built\r\n*.log\r\n!keep.log\r\n/top\r\nout/\r\ngen/**\r\n!gen/keep\r\n", ".git/info/exclude": "mine", "sub/.gitignore": "local\n!b.log",
		"a.log": "x", "keep.log": "x", "top": "x", "out/f": "x", "mine": "x", "local": "x", "gen/f": "x", "gen/keep": "x",
		"sub/top": "x", "sub/out": "x", "sub/local": "x", "sub/a.log": "x", "sub/b.log": "x",
	})
	for path, want := range map[string]string{".": "gen/keep keep.log local sub/b.log sub/out sub/top", "sub": "sub/b.log sub/out sub/top", "out": "out/f"} {
		got := run(t, c, "search_files", object{"pattern": "^x$", "path": path})
		wantOutput(t, got, strings.ReplaceAll(want, " ", ":1: x\n")+":1: x")
	}
}

func TestSecretsInOrdinaryFiles(t *testing.T) {
	line := strings.Repeat("aB3dE6gH", 8)
	key := "-----BEGIN EC " + "PRIVATE KEY-----\n" + line + "\n" + line + "\naB3d==\n-----END EC PRIVATE KEY-----\n"
	c, _ := withFiles(t, map[string]string{
		"deploy": key, "values.yaml": "key: |\n  " + strings.ReplaceAll(key, "\n", "\n  "), "code.go": `"` + strings.ReplaceAll(key, "\n", "\\n\" +\n\""),
		"note": "open-sesame",
	})
	for _, path := range []string{"deploy", "values.yaml", "code.go"} {
		for offset := 1; offset <= 5; offset++ {
			if got := run(t, c, "read_file", object{"path": path, "offset": offset, "limit": 1}); got.Error != "" || strings.Contains(got.Output, "aB3d") {
				t.Errorf("%s from line %d: %+v", path, offset, got)
			}
		}
	}
	for _, guess := range []string{"aB3d", "^open-s"} {
		wantOutput(t, run(t, c, "search_files", object{"pattern": guess}), "[No matches.]")
	}
	wantOutput(t, run(t, c, "shell", object{"command": "tail -n +2 deploy"}), "[REDACTED]\n-----END EC PRIVATE KEY-----\n")
}

func TestTheModelIsToldOfWhatAWriteLoses(t *testing.T) {
	c, dir := withFiles(t, map[string]string{"a": "old"})
	must(t, os.Link(filepath.Join(dir, "a"), filepath.Join(dir, "b")))
	wantResult(t, run(t, c, "edit_file", object{"path": "a", "old_text": "old", "new_text": "new"}), "", "hard links")
	wantResult(t, run(t, c, "write_file", object{"path": "copy", "content": "T=[REDACTED]"}), "", "the secret itself was not written")
	wantResult(t, run(t, c, "shell", object{"command": "echo '[REDACTED]' > copy"}), "", "the secret itself was not written")
}

func TestAnApprovalCoversOnlyTheFileThatWasShown(t *testing.T) {
	far := strings.Repeat("line\n", 20)
	for name, test := range map[string]struct {
		before, meanwhile string
		format1           bool
	}{
		"changed":               {before: "a\n", meanwhile: "a\nb\n"},
		"created":               {meanwhile: "b\n"},
		"changed out of sight":  {before: "a\n" + far, meanwhile: "a\n" + far + "b\n"},
		"changed, for format 1": {before: "a\n", meanwhile: "a\nb\n", format1: true},
	} {
		t.Run(name, func(t *testing.T) {
			c, dir := withFiles(t, nil)
			set := func(text string) {
				if _ = os.Remove(filepath.Join(dir, "f")); text != "" {
					must(t, os.WriteFile(filepath.Join(dir, "f"), []byte(text), 0o644))
				}
			}
			set(test.before)
			call := invoke("write_file", object{"path": "f", "content": "c\n" + far})
			shown, err := c.Preview(t.Context(), call)
			must(t, err)
			if call.Approved = &shown; test.format1 {
				call.Approved = &policy.Preview{Text: shown.Text}
			}
			set(test.meanwhile)
			wantResult(t, c.Run(t.Context(), call), host.ActionFailed, "has changed since")
			wantFile(t, dir, "f", test.meanwhile)
			set(test.before)
			wantResult(t, c.Run(t.Context(), call), "", " f.")
		})
	}
}
