// Package process starts programs that must not outlive the node, nor see its
// secrets. Each runs under a supervisor, which is this same binary started under
// another name, and which kills all that the program started when the program
// ends, when it is told to, or when the node dies. It reads no program's output.
package process

import (
	"context"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"
)

// The names under which the binary does nothing but this package's work. The
// arguments are the hidden paths, a separator, and then the program's own.
const (
	supervisorName = "skein-supervisor"
	confinerName   = "skein-confiner"
	separator      = "--"
	lifelineFD     = 3
	// cannotRun is the status by which a shell says that it could not start a program.
	cannotRun = 126
)

// Dispatching here, before main, works in any binary that links this package.
func init() {
	if len(os.Args) == 0 || os.Args[0] != supervisorName && os.Args[0] != confinerName {
		return
	}
	split := slices.Index(os.Args, separator)
	hidden, program := os.Args[1:split], os.Args[split+1:]
	if os.Args[0] == confinerName {
		fail(execConfined(hidden, program))
	}
	status, err := supervise(hidden, program)
	if err != nil {
		fail(err)
	}
	os.Exit(status)
}

func fail(err error) {
	_, _ = os.Stderr.WriteString("skein: " + err.Error() + "\n") // there is nowhere else to report to
	os.Exit(cannotRun)
}

// Command returns a command that runs a program in dir with a minimal
// environment, to which the caller may add. If hidden holds any absolute paths,
// the program is kept from them and from other processes' memory, as far as the
// system allows. It is killed when ctx ends. Call release once it has been
// waited for, or to kill it.
func Command(ctx context.Context, dir string, hidden, program []string) (cmd *exec.Cmd, release func(), err error) {
	self, err := executable()
	if err != nil {
		return nil, nil, err
	}
	// The supervisor reads this pipe, which closes however the node ends.
	lifeline, held, err := os.Pipe()
	if err != nil {
		return nil, nil, err
	}
	cmd = exec.CommandContext(ctx, self)
	cmd.Args = slices.Concat([]string{supervisorName}, hidden, []string{separator}, program)
	cmd.Dir, cmd.Env, cmd.ExtraFiles = dir, minimalEnvironment(), []*os.File{lifeline}
	// A session of its own keeps the program from the node's terminal, and from its Ctrl-C.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Cancel, cmd.WaitDelay = held.Close, 2*time.Second
	return cmd, func() { held.Close(); lifeline.Close() }, nil
}

// minimalEnvironment uses an allow list, since a deny list would miss some secrets.
func minimalEnvironment() []string {
	kept := []string{
		"PATH", "HOME", "USER", "LOGNAME", "SHELL", "TMPDIR", "TZ", "LANG", "LC_ALL", "LC_CTYPE",
		"HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "all_proxy", "no_proxy",
		"SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE",
	}
	environment := []string{"TERM=dumb"}
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); slices.Contains(kept, name) {
			environment = append(environment, variable)
		}
	}
	return environment
}
