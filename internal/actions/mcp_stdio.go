package actions

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"github.com/skein/skein/internal/actions/process"
)

// mcpProcess is a server that was started from a command, and the transport to it.
type mcpProcess struct {
	cmd    *exec.Cmd
	stdin  io.WriteCloser
	stdout *messageReader
	stderr tail
	exited chan struct{}
	// stop returns once the process has ended.
	stop func()
}

func (s *mcpServer) startProcess(config MCP) (_ *mcpProcess, err error) {
	cmd, release, err := process.Command(context.Background(), cmp.Or(config.Dir, s.catalog.config.Dir), nil, config.Command)
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			release()
		}
	}()
	cmd.Env = append(cmd.Env, s.catalog.config.passedVariables()...)
	for name, value := range config.Env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	// Not StdoutPipe, which Wait closes while the last reply may be unread.
	stdout, theirs, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer theirs.Close()
	p := &mcpProcess{cmd: cmd, exited: make(chan struct{})}
	p.stdout = &messageReader{Closer: stdout, lines: bufio.NewReader(stdout), skipped: func(line string) {
		s.catalog.config.Logger.Info("MCP server printed a line that is not a message", "server", config.Name, "line", s.describe(errors.New(line)))
	}}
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

// exitReport returns the exit status and the last lines of stderr. Call it after stop.
func (p *mcpProcess) exitReport() string {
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

// messageReader passes on the JSON-RPC messages in a server's stdout, and skips whatever else the server prints there.
type messageReader struct {
	io.Closer
	lines   *bufio.Reader
	skipped func(line string)
	unread  []byte
}

func (r *messageReader) Read(into []byte) (int, error) {
	for len(r.unread) == 0 {
		line, err := r.readLine()
		if err != nil && len(line) == 0 {
			return 0, err
		}
		// A print with no newline ends up in front of the next message.
		start := bytes.Index(line, []byte(`{"`))
		if isMessage(line) {
			start = 0
		} else if start <= 0 || !isMessage(line[start:]) {
			start = len(line)
		}
		if text := bytes.TrimSpace(line[:start]); len(text) > 0 {
			r.skipped(string(text))
		}
		if r.unread = bytes.TrimSpace(line[start:]); len(r.unread) > 0 {
			r.unread = append(r.unread, '\n')
		}
	}
	n := copy(into, r.unread)
	if r.unread = r.unread[n:]; len(r.unread) == 0 {
		r.unread = nil // frees a long line
	}
	return n, nil
}

func (r *messageReader) readLine() ([]byte, error) {
	var pieces [][]byte
	for size := 0; size <= maxMCPMessageBytes; {
		piece, err := r.lines.ReadSlice('\n')
		if !errors.Is(err, bufio.ErrBufferFull) {
			return bytes.Join(append(pieces, piece), nil), err
		}
		pieces, size = append(pieces, bytes.Clone(piece)), size+len(piece)
	}
	return nil, errReplyTooLarge
}

// isMessage tells a message, or a batch of them, from a log line, which may be JSON too.
func isMessage(line []byte) bool {
	version := "jsonrpc"
	if bytes.HasPrefix(line, []byte("[")) {
		version = "0.jsonrpc"
	}
	return gjson.ValidBytes(line) && gjson.GetBytes(line, version).Str == "2.0"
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
	if err == nil {
		x.reached.Store(true)
	}
	return err
}

func (c *watchedConnection) Read(ctx context.Context) (jsonrpc.Message, error) {
	message, err := c.Connection.Read(ctx)
	if response, ok := message.(*jsonrpc.Response); ok {
		if x, ok := c.open.Load(response.ID); ok {
			x.(*exchange).setReply(response.Result)
		}
	}
	return message, err
}

// tail keeps the last lines written to it, and no part of one, which might be part of a secret.
type tail struct {
	lines   []byte
	tooLong bool // the current line is being dropped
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
