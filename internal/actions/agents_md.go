package actions

import (
	"context"
	"errors"
	"io/fs"
	"math"
	"path/filepath"
	"strings"

	"github.com/skein/skein/internal/actions/workspace"
	"github.com/skein/skein/protocol"
)

const (
	agentsFile  = "AGENTS.md"
	agentsBytes = 32 << 10
)

// AgentsMD returns the redacted start of a workspace's AGENTS.md, or "" if it has none.
func (c *Catalog) AgentsMD(ctx context.Context, dir string) (string, error) {
	dir = c.absolute(dir)
	target, err := filepath.EvalSymlinks(filepath.Join(dir, agentsFile))
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return "", nil
	case err != nil:
		return "", err
	case !strings.EqualFold(filepath.Ext(target), ".md"):
		// Nobody approves this read, so a link must not lead it to a file such as .env.
		return "", errors.New(agentsFile + " is a link to a file that is not Markdown")
	}
	w, err := workspace.Open(dir, c.hidden, c.sensitive)
	if err != nil {
		return "", err
	}
	page, err := w.Read(ctx, agentsFile, 1, math.MaxInt, agentsBytes)
	text := strings.TrimSpace(c.clean(page.Text))
	if page.Next > 0 || len(text) > agentsBytes {
		const notice = "\n[cut; read " + agentsFile + " for the rest]"
		text = protocol.Cut(text, agentsBytes-len(notice)) + notice
	}
	return text, err
}
