package models

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/skein/skein/internal/models/queue"
	"github.com/skein/skein/protocol"
)

const (
	// Without a timeout in its settings, a try ends when the model has written nothing for this long.
	// A server gets longer, since it may think without showing it; stall_timeout notices a dead one.
	funcIdleTimeout   = protocol.Duration(10 * time.Minute)
	serverIdleTimeout = protocol.Duration(time.Hour)

	defaultStallTimeout  = protocol.Duration(5 * time.Minute)
	defaultRetryFor      = protocol.Duration(15 * time.Minute)
	defaultMaxConcurrent = 64

	funcGrace = 100 * time.Millisecond
)

// model is a Config with its defaults filled in, and what its calls share.
type model struct {
	Config
	// key is its name in a Set, and table its heading in the file.
	key, table string
	// replaced is closed when a reload gives the name other settings, which successor has.
	replaced    chan struct{}
	successor   *Set
	fingerprint string
	// ask makes one try.
	ask Func
	// unusable says why the model cannot be asked, or is nil.
	unusable error
	// loadKey is set if that is only because its api_key_file was not ready at the start.
	loadKey func() error
	// closeIdle closes the idle connections of a model that has a server.
	closeIdle func()

	profile   func() profile
	queue     *queue.Queue
	toolBytes toolCache[int]
	// gaveUp is when a call last found the model unavailable, or nil if it has answered since.
	gaveUp atomic.Pointer[time.Time]
	// fellBack says that some thread's last reply may have been the fallback's.
	fellBack atomic.Bool
	// window is the context window that the server last showed, or nil.
	window atomic.Pointer[seenWindow]
	// unopenedThinking says that the last reply began inside reasoning, with no opening tag.
	unopenedThinking atomic.Bool
}

func newModel(name string, c Config) *model {
	c.Provider = c.provider()
	c.StallTimeout = cmp.Or(c.StallTimeout, defaultStallTimeout)
	c.RetryFor = cmp.Or(c.RetryFor, new(defaultRetryFor))
	c.MaxConcurrent = cmp.Or(c.MaxConcurrent, defaultMaxConcurrent)
	if c.Provider == ProviderScript || c.Provider == ProviderFunc {
		c.Name = cmp.Or(c.Name, c.Provider)
	}
	m := &model{Config: c, key: name, replaced: make(chan struct{}), table: table(name), queue: queue.New(c.limits())}
	m.profile = sync.OnceValue(m.lookUp)
	m.toolBytes.make = countToolBytes
	return m
}

// provider returns "" if nothing points to one.
func (c Config) provider() string {
	switch {
	case c.Func != nil:
		return ProviderFunc
	case c.Provider != "":
		return c.Provider
	case c.Script != "":
		return ProviderScript
	case c.BaseURL != "" || c.API != "":
		return ProviderOpenAI
	case strings.HasPrefix(c.Name, "claude") || c.APIKeyEnv == "ANTHROPIC_API_KEY":
		return ProviderAnthropic
	case c.Name != "" || c.APIKeyEnv != "" || c.APIKeyFile != "" || env("OPENAI_API_KEY") != "":
		return ProviderOpenAI
	case env("ANTHROPIC_API_KEY") != "":
		return ProviderAnthropic
	}
	return ""
}

// timeout returns the limit on a try, and whether it starts again with each piece of the reply.
func (m *model) timeout() (limit protocol.Duration, idle bool) {
	switch {
	case m.Timeout != 0:
		return m.Timeout, false
	case m.Provider == ProviderFunc:
		return funcIdleTimeout, true
	}
	return serverIdleTimeout, true
}

// env drops the space around a value, such as the CR that a file of variables leaves.
func env(name string) string { return strings.TrimSpace(os.Getenv(name)) }

// isolate keeps a user's Func from crashing the node, or from blocking a call after its context has ended.
func isolate(f Func) Func {
	type outcome struct {
		reply Reply
		err   error
	}
	return func(ctx context.Context, r Request) (Reply, error) {
		done := make(chan outcome, 1)
		go func() {
			var out outcome
			returned := false
			defer func() {
				if !returned {
					out.err = fmt.Errorf("the Func panicked: %v", recover())
				}
				done <- out
			}()
			out.reply, out.err = f(ctx, r)
			returned = true
		}()
		select {
		case out := <-done:
			return out.reply, out.err
		case <-ctx.Done():
		}
		// The caller may change the messages once this returns, so f gets a moment to let go of them.
		select {
		case out := <-done:
			return Reply{Usage: out.reply.Usage}, ctx.Err()
		case <-time.After(funcGrace):
			return Reply{}, ctx.Err()
		}
	}
}
