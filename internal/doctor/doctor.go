// Package doctor checks what a node would need: its configuration, data folder, models, tools and sandbox.
// It calls no action and changes no data.
package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/sys/unix"

	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/actions"
	"github.com/skein/skein/internal/actions/process"
	"github.com/skein/skein/internal/config"
	"github.com/skein/skein/internal/models"
	"github.com/skein/skein/internal/sandbox"
	"github.com/skein/skein/protocol"
)

// Health is how a check came out.
type Health string

// With a Warning a node still works. With a Problem it does not work as configured.
const (
	Healthy Health = "ok"
	Warning Health = "warning"
	Problem Health = "problem"
)

// Finding is the result of one check.
type Finding struct {
	Check  string `json:"check"`
	Health Health `json:"health"`
	Detail string `json:"detail"`
	// Fix says what to do, where Detail does not.
	Fix string `json:"fix,omitzero"`
}

const (
	// probeTime allows for a local server that must first load its model.
	probeTime = 2 * time.Minute
	lowDisk   = 1 << 30
	// renewalTime is how long before its end a certificate gets a warning.
	renewalTime = 14 * 24 * time.Hour
)

// doctor holds the parts of a node that can be opened without touching its data.
type doctor struct {
	config  config.Config
	models  *models.Set
	catalog *actions.Catalog
}

// Check runs every check on a resolved configuration, and yields each finding as it is made.
func Check(ctx context.Context, config config.Config, models *models.Set, catalog *actions.Catalog) iter.Seq[Finding] {
	d := doctor{config, models, catalog}
	return func(yield func(Finding) bool) {
		for _, check := range []func(context.Context) []Finding{d.checkConfig, d.checkCertificate, d.checkData, d.checkModels, d.checkTools, checkSandbox, d.checkShell} {
			for _, finding := range check(ctx) {
				if ctx.Err() != nil || !yield(finding) {
					return
				}
			}
		}
	}
}

func (d doctor) checkConfig(context.Context) []Finding {
	return []Finding{{Check: "configuration", Health: Healthy, Detail: cmp.Or(d.config.File, "no skein.toml, so the defaults")}}
}

func (d doctor) checkCertificate(context.Context) []Finding {
	config, err := d.config.ServerTLS()
	if err != nil {
		return []Finding{{Check: "configuration", Health: Problem, Detail: err.Error()}}
	}
	if config == nil {
		return nil
	}
	const renew = "Renew it, and restart the node."
	certificate := config.Certificates[0].Leaf
	finding := Finding{Check: "certificate", Health: Healthy, Detail: fmt.Sprintf("valid from %s until %s",
		certificate.NotBefore.Format(time.DateOnly), certificate.NotAfter.Format(time.DateOnly))}
	switch left := time.Until(certificate.NotAfter); {
	case time.Now().Before(certificate.NotBefore):
		finding.Health, finding.Fix = Problem, "It is not valid yet; check this machine's clock."
	case left < 0:
		finding.Health, finding.Fix = Problem, "It has expired. "+renew
	case left < renewalTime:
		finding.Health, finding.Fix = Warning, "It expires soon. "+renew
	}
	return []Finding{finding}
}

// checkData tries the nearest folder that exists, so as to create none.
func (d doctor) checkData(context.Context) []Finding {
	data := d.config.Data
	finding := func(health Health, fix, format string, args ...any) []Finding {
		return []Finding{{Check: "data folder", Health: health, Detail: data + fmt.Sprintf(format, args...), Fix: fix}}
	}
	dir := data
	info, err := os.Stat(dir)
	for errors.Is(err, os.ErrNotExist) && dir != filepath.Dir(dir) {
		dir = filepath.Dir(dir)
		info, err = os.Stat(dir)
	}
	var disk unix.Statfs_t
	if err == nil {
		err = errors.Join(tryWriting(dir), unix.Statfs(dir, &disk))
	}
	switch free := disk.Bavail * uint64(disk.Bsize); {
	case err != nil:
		return finding(Problem, "Choose another with --data, or fix its permissions.", " cannot be written: %v", err)
	case free < lowDisk:
		return finding(Warning, "Free some space: on a full disk all work waits.", " has only %s free", humanize.Bytes(free))
	case dir == data && info.Mode().Perm()&0o077 != 0:
		return finding(Warning, "Give it mode 700.", " is open to other users")
	default:
		return finding(Healthy, "", ", with %s free", humanize.Bytes(free))
	}
}

func tryWriting(dir string) error {
	file, err := os.CreateTemp(dir, ".skein-doctor-")
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close(), os.Remove(file.Name()))
}

// checkModels asks each model by itself, once, so that neither a fallback nor a retry hides a fault.
func (d doctor) checkModels(ctx context.Context) (findings []Finding) {
	configs := map[string]models.Config{}
	maps.Copy(configs, d.config.Models)
	// [model] may be left out if every agent names another.
	if _, err := d.models.Info(""); !errors.Is(err, models.ErrNoModel) || d.config.Agents[protocol.DefaultAgent].Model == "" {
		configs[""] = d.config.Model
	}
	for name, config := range configs {
		config.Fallback, config.RetryFor = "", new(protocol.Duration(0))
		config.Timeout = min(cmp.Or(config.Timeout, protocol.Duration(probeTime)), protocol.Duration(probeTime))
		configs[name] = config
	}
	set, err := models.New(configs)
	if err != nil {
		return []Finding{{Check: "model", Health: Problem, Detail: err.Error()}}
	}
	defer set.Close()
	for _, name := range slices.Sorted(maps.Keys(configs)) {
		finding := probeModel(ctx, set, name)
		finding.Check = strings.TrimSpace("model " + name)
		findings = append(findings, finding)
	}
	return findings
}

func probeModel(ctx context.Context, set *models.Set, name string) Finding {
	info, err := set.Info(name)
	if err != nil {
		return Finding{Health: Problem, Detail: err.Error()}
	}
	began := time.Now()
	replied := set.Complete(ctx, name, models.Request{
		Messages: []host.Message{{Role: host.RoleUser, Text: "Reply with the word OK."}},
		// Some servers answer plain text, and refuse any request that offers a tool.
		Actions: host.NewSurface("doctor", []host.Action{{Name: "wait", Description: "Does nothing.", Parameters: `{"type":"object","properties":{}}`}}),
	})
	switch replied.Error {
	case "":
		return Finding{Health: Healthy, Detail: fmt.Sprintf("%s (%s) answered in %s", info.Name, info.Provider, time.Since(began).Round(time.Millisecond))}
	case host.ModelUnavailable:
		return Finding{Health: Problem, Detail: replied.Detail, Fix: "Check base_url, and that the server is up."}
	case host.ModelAuth:
		return Finding{Health: Problem, Detail: replied.Detail, Fix: "Put a valid key in the variable that api_key_env names."}
	default:
		return Finding{Health: Problem, Detail: replied.Detail, Fix: "Check the model's name, and that it can call tools."}
	}
}

func (d doctor) checkTools(ctx context.Context) (findings []Finding) {
	d.catalog.Prepare(ctx)
	for _, server := range d.catalog.Servers() {
		finding := Finding{Check: "mcp " + server.Name, Health: Healthy, Detail: fmt.Sprintf("tools: %d", server.Tools)}
		switch {
		case server.NeedsLogin:
			finding.Health, finding.Detail, finding.Fix = Problem, server.Error, "Log in. A running node needs no restart."
		case server.Error != "":
			finding.Health, finding.Detail, finding.Fix = Problem, server.Error, "Check its command or url under [[mcp]]."
		case len(server.Skipped) > 0:
			finding.Health, finding.Fix = Warning, "Fix those tools in the server."
			finding.Detail += "; left out: " + strings.Join(server.Skipped, "; ")
		case server.Tools == 0:
			finding.Health, finding.Fix = Warning, "Check that the server offers tools, and starts within 30 seconds."
		}
		findings = append(findings, finding)
	}
	for _, warning := range d.catalog.RuleWarnings() {
		findings = append(findings, Finding{Check: "rule", Health: Warning, Detail: warning})
	}
	if skills, named := d.catalog.Skills(); named {
		finding := Finding{Check: "skills", Health: Healthy, Detail: strings.Join(skills.Names, ", ")}
		switch {
		case len(skills.Skipped) > 0:
			finding.Health, finding.Fix = Warning, "Fix those files, and reload."
			finding.Detail = fmt.Sprintf("%d are offered; left out: %s", len(skills.Names), strings.Join(skills.Skipped, "; "))
		case len(skills.Names) == 0:
			finding.Health, finding.Detail, finding.Fix = Warning, "none was found", "Give each skill a folder with a SKILL.md."
		}
		findings = append(findings, finding)
	}
	return findings
}

func checkSandbox(context.Context) (findings []Finding) {
	for _, protection := range sandbox.Protections() {
		finding := Finding{Check: "sandbox " + protection.Name, Health: Healthy, Detail: protection.Detail}
		switch {
		case protection.Name == "worker":
			finding.Health, finding.Fix = Problem, "No thread can run until this binary can start itself; check the limits on processes and memory."
		case !protection.Active:
			finding.Health, finding.Fix = Warning, "Orchestrators and code steps run without this second line of defence."
		}
		findings = append(findings, finding)
	}
	return findings
}

func (d doctor) checkShell(ctx context.Context) []Finding {
	if !d.config.HasWorkspace() {
		return nil
	}
	finding := Finding{Check: "shell", Health: Healthy, Detail: "commands cannot read the data folder"}
	switch confined, err := shellIsConfined(ctx); {
	case err != nil:
		finding.Health, finding.Detail, finding.Fix = Problem, "it does not start: "+err.Error(), `Fix /bin/sh, or leave "shell" out of the agents' actions.`
	case !confined || !process.HasLandlock():
		finding.Health, finding.Detail = Warning, "without Landlock, commands may read the data folder and the node's environment"
		finding.Fix = `Review each command, or set permission = "deny" under [actions.shell].`
	}
	return []Finding{finding}
}

// shellIsConfined has a command look for a file in a folder that is hidden as the data folder would be.
func shellIsConfined(ctx context.Context) (bool, error) {
	dir, err := os.MkdirTemp("", "skein-doctor-")
	if err != nil {
		return false, err
	}
	defer os.RemoveAll(dir)
	hidden := filepath.Join(dir, "data")
	if err := errors.Join(os.Mkdir(hidden, 0o700), os.WriteFile(filepath.Join(hidden, "file"), []byte("seen"), 0o600)); err != nil {
		return false, err
	}
	cmd, release, err := process.Command(ctx, dir, []string{hidden}, []string{"/bin/sh", "-c", "cat data/file 2>/dev/null; true"})
	if err != nil {
		return false, err
	}
	defer release()
	output, err := cmd.CombinedOutput()
	if err != nil {
		return false, fmt.Errorf("%w: %s", err, output)
	}
	return string(output) != "seen", nil
}
