package demo

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"

	"github.com/skein/skein"
	"github.com/skein/skein/client"
	"github.com/skein/skein/natsconf"
	"github.com/skein/skein/protocol"
)

// Within the scratch folder.
const (
	dataFolder = "data"
	shopFolder = "shop"
	logFile    = "log"
)

// Serve is the tour's node. It lasts until stdin closes, so it cannot outlive the tour.
func Serve(ctx context.Context, dir string) error {
	node, err := skein.Start(ctx, skein.Config{
		Dir: dir, Data: filepath.Join(dir, dataFolder), Workspace: shopFolder, Listen: "127.0.0.1:0", Console: new(""),
		Model: skein.ModelConfig{Func: play, USDPerMillionInput: new(0.0)},
		Agents: map[string]skein.Agent{
			protocol.DefaultAgent: {Actions: []string{"list_dir", "read_file", "refund"}},
			supportAgent:          {Actions: []string{}, Instructions: outdatedPolicy, Scorer: &skein.ScorerConfig{Rubric: "Is the answer right? " + policy}},
		},
	}, skein.WithActions(refund(dir)), skein.WithLogger(slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelError}))))
	if err != nil {
		return err
	}
	if _, err = fmt.Println("ready"); err == nil {
		_, err = io.Copy(io.Discard, os.Stdin)
	}
	now, cancel := context.WithCancel(ctx)
	cancel()
	return errors.Join(err, node.Stop(now))
}

// process runs Serve, and is an admin's client of it.
type process struct {
	*client.Client
	binary, dir string
	node        *exec.Cmd
}

// command prepares skein with none of the user's variables, and out of reach of the terminal's Ctrl-C.
func (p *process) command(ctx context.Context, args ...string) *exec.Cmd {
	command := exec.CommandContext(ctx, p.binary, args...)
	command.Dir, command.Env, command.SysProcAttr = p.dir, []string{}, &syscall.SysProcAttr{Setpgid: true}
	return command
}

func (p *process) admin() string {
	return natsconf.ContextPath(filepath.Join(p.dir, dataFolder), natsconf.Admin)
}

func (p *process) start(ctx context.Context) error {
	log, err := os.Create(filepath.Join(p.dir, logFile))
	if err != nil {
		return err
	}
	defer log.Close()
	node := p.command(ctx, "demo", "--serve", p.dir)
	node.Stderr = log
	if _, err := node.StdinPipe(); err != nil { // node keeps it open until Wait
		return err
	}
	stdout, err := node.StdoutPipe()
	if err != nil {
		return err
	}
	if err := node.Start(); err != nil {
		return err
	}
	p.node = node
	if _, err = bufio.NewReader(stdout).ReadString('\n'); err == nil {
		p.Client, err = client.Connect(p.admin())
	}
	if err != nil {
		p.kill()
		return fmt.Errorf("the demo's node did not start: %w", errors.Join(err, p.complaints()))
	}
	return nil
}

// kill sends SIGKILL, and waits for the end.
func (p *process) kill() {
	if p.Client != nil {
		p.Close()
	}
	if p.node != nil {
		_ = p.node.Process.Kill() // it may have exited
		_ = p.node.Wait()         // it reports the signal
	}
	p.Client, p.node = nil, nil
}

// complaints returns the errors that the node has logged, if any.
func (p *process) complaints() error {
	log, err := os.ReadFile(filepath.Join(p.dir, logFile))
	if len(log) > 0 {
		return fmt.Errorf("its node said: %.2000s", log)
	}
	return err
}
