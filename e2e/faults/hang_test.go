package faults

import (
	"fmt"
	"strings"
	"testing"

	"github.com/skein/skein/internal/testsupport/standin"
	"github.com/skein/skein/protocol"
)

func TestAHangingModelTimesOut(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		key    string
		chunks int
	}{"silent": {"timeout", 0}, "stalled": {"stall_timeout", 2}} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, "", fmt.Sprintf("%s = '500ms'\nretry_for = '1s'", test.key)).up()
			s.plan("hang", standin.Reply{Text: "One two three four.", Hold: make(chan struct{}), HoldAfter: test.chunks})
			contains(t, outcome(s.run("hang")), "failed model_unavailable")
		})
	}
}

func TestAHangingToolTimesOut(t *testing.T) {
	s := newSite(t, "", "").up()
	s.plan("hang", order{Tag: "stuck", Hang: true}.to("hasty"))
	contains(t, outcome(s.run("hang")), "completed", "unknown")
	contains(t, string(protocol.Marshal(s.log("hang"))), "500ms")
	s.audit()
}

func TestHangsHoldUpNeitherOthersNorSIGTERM(t *testing.T) {
	s := newSite(t, "shutdown_grace = '1s'", "").up()
	release := s.hold("model")
	s.plan("tool", order{Tag: "stuck", Hang: true}.to("write"))
	s.submit("model")
	s.submit("tool")
	s.awaitAsked("model")
	s.until("the tool is called", func() bool { return s.called("stuck") == 1 })
	s.run("other")
	s.Stop() // the time-outs are longer than the rig waits
	release()
	s.up()
	contains(t, outcome(s.must(s.c.Wait(s.ctx(), "model"))), "completed")
	contains(t, strings.ToLower(outcome(s.must(s.c.Wait(s.ctx(), "tool")))), "completed", "unknown")
	s.audit("other")
}
