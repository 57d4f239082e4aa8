package actions

import (
	"context"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/skein/skein/internal/actions/process"
)

// mcpProcess is a server that was started from a command, and the transport to it.
type mcpProcess struct {
	cmd    *exec.Cmd
	stdin  io.WriteCloser
	stdout *os.File
	stderr tail
	exited chan struct{}
	// stop returns once the process has ended.
	stop func()
}

func startMCPProcess(config MCP, dir string) (_ *mcpProcess, err error) {
	cmd, release, err := process.Command(context.Background(), dir, nil, config.Command)
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			release()
		}
	}()
	for name, value := range config.Env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	for _, name := range config.SecretEnv {
		value, err := secretVariable(name)
		if err != nil {
			return nil, err
		}
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	// Not StdoutPipe, which Wait closes while the last reply may be unread.
	stdout, theirs, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer theirs.Close()
	p := &mcpProcess{cmd: cmd, stdout: stdout, exited: make(chan struct{})}
	cmd.Stdout, cmd.Stderr = theirs, &p.stderr
	if p.stdin, err = cmd.StdinPipe(); err == nil {
		err = cmd.Start()
	}
	if err != nil {
		stdout.Close()
		return nil, err
	}
	go func() {
		_ = cmd.Wait() // ProcessState has the status
		close(p.exited)
	}()
	p.stop = sync.OnceFunc(func() {
		p.askToExit()
		release()
		<-p.exited
	})
	return p, nil
}

// askToExit takes the steps that the protocol asks for before a kill.
func (p *mcpProcess) askToExit() {
	for _, step := range []func() error{p.stdin.Close, func() error { return p.cmd.Process.Signal(syscall.SIGTERM) }} {
		_ = step() // fails only if the process has ended
		select {
		case <-p.exited:
			return
		case <-time.After(time.Second):
		}
	}
}

// obituary is for after stop.
func (p *mcpProcess) obituary() string {
	text := p.cmd.ProcessState.String()
	if last := strings.TrimSpace(string(p.stderr.lines)); last != "" {
		text += "; it printed: " + last
	}
	return text
}

// Connect implements mcp.Transport.
func (p *mcpProcess) Connect(ctx context.Context) (mcp.Connection, error) {
	connection, err := (&mcp.IOTransport{Reader: p.stdout, Writer: p.stdin, MaxLineLength: maxMCPMessageBytes}).Connect(ctx)
	return &watchedConnection{Connection: connection}, err
}

// watchedConnection fills in each call's exchange.
type watchedConnection struct {
	mcp.Connection
	open sync.Map // *exchange, by jsonrpc.ID
}

// Write counts only a whole message as having reached the server, which cannot act on a part.
func (c *watchedConnection) Write(ctx context.Context, message jsonrpc.Message) error {
	request, ok := message.(*jsonrpc.Request)
	x := exchangeIn(ctx)
	if !ok || x == nil || !request.IsCall() {
		return c.Connection.Write(ctx, message)
	}
	c.open.Store(request.ID, x)
	context.AfterFunc(ctx, func() { c.open.Delete(request.ID) })
	err := c.Connection.Write(ctx, message)
	x.reached.Store(err == nil)
	return err
}

func (c *watchedConnection) Read(ctx context.Context) (jsonrpc.Message, error) {
	message, err := c.Connection.Read(ctx)
	if response, ok := message.(*jsonrpc.Response); ok {
		if x, ok := c.open.Load(response.ID); ok {
			_, err = x.(*exchange).Write(response.Result)
		}
	}
	return message, err
}

// tail keeps the last lines written to it, and no part of one, which might be part of a secret.
type tail struct {
	lines   []byte
	tooLong bool // the line being written is
}

func (t *tail) Write(data []byte) (int, error) {
	const kept = 2000
	text := string(t.lines) + string(data)
	for t.tooLong || len(text) > kept {
		var ended bool
		if _, text, ended = strings.Cut(text, "\n"); !ended {
			t.lines, t.tooLong = nil, true
			return len(data), nil
		}
		t.tooLong = false
	}
	t.lines = []byte(text)
	return len(data), nil
}
