package actions

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
)

func TestSkills(t *testing.T) {
	dir := folder(t, map[string]string{
		"skills/refunds/SKILL.md":            "---\nname: refunds\ndescription: >\n  Refund\n  an order.\nmetadata: {version: 1}\n---\n\nAsk for the receipt.\n---\nSee policy.md.\n",
		"skills/refunds/reference/policy.md": "30 days\n",
		"skills/refunds/.env":                "A=guarded",
		"skills/office/pdf/skill.md":         "\ufeff---  \r\ndescription: Use when: a PDF is\r\n  attached\r\nargument-hint: [file] [page]\r\n---\r\nRead it.",
		"skills/deploy/SKILL.md":             "---\ndescription: Deploys\ndisable-model-invocation: true\n---\nGo.",
		"skills/broken/SKILL.md":             "# No header",
		"elsewhere/SKILL.md":                 "---\nname: 2048\ndescription:\u00a0'Plays: it'\n---",
		"outside":                            "guarded",
	})
	must(t, os.Symlink("../elsewhere", filepath.Join(dir, "skills/game")))
	c := newCatalog(t, Config{Skills: []string{filepath.Join(dir, "skills")}})

	offered := c.View(events.Grant{}).Offer().Surface.Only([]string{loadSkill}).List()
	if want := "\n\n- 2048: Plays: it\n- pdf: Use when: a PDF is attached\n- refunds: Refund an order."; len(offered) != 1 || !strings.HasSuffix(offered[0].Description, want) {
		t.Fatalf("offered: %+v", offered)
	}
	must(t, os.WriteFile(filepath.Join(dir, "skills/refunds/SKILL.md"), []byte("changed by a thread"), 0o644))
	wantOutput(t, run(t, c, loadSkill, object{"name": "pdf"}), "Read it.")
	wantResult(t, run(t, c, loadSkill, object{"name": "refunds"}), "", "Ask for the receipt.\n---\nSee policy.md.\n\n[This skill's files")
	wantResult(t, run(t, c, loadSkill, object{"name": "refunds"}), "", ": reference/policy.md]")
	wantOutput(t, run(t, c, loadSkill, object{"name": "refunds", "path": "reference/policy.md"}), "30 days\n")
	wantResult(t, run(t, c, loadSkill, object{"name": "refunds", "path": "../../outside"}), host.ActionFailed, "outside")
	wantResult(t, run(t, c, loadSkill, object{"name": "deploy"}), host.ActionInvalid, "refunds")
	if !c.View(events.Grant{}).Rule(host.Call{Name: loadSkill, Arguments: `{"name":"refunds","path":".env"}`}, nil).Ask {
		t.Error("a skill's sensitive file needs no approval")
	}
	wantResult(t, run(t, newCatalog(t, Config{Skills: []string{t.TempDir()}}), loadSkill, nil), host.ActionNotFound, "no action")
}
