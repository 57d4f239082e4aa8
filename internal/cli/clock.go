package cli

import (
	"strings"

	"github.com/skein/skein/projections"
)

// clock puts a thread's time in words.
type clock struct{ projections.Clock }

// activity says what the thread is doing now.
func (c *clock) activity() string {
	switch running := c.Running(); {
	case len(running) > 0:
		return "running " + strings.Join(running, ", ")
	case c.Doing == projections.InModel:
		return "asking the model"
	}
	return "working"
}

// breakdown is the thread's time, and its shares.
func (c *clock) breakdown() string {
	var shares []string
	for doing := projections.InModel; doing < projections.InLoop; doing++ {
		if spent := c.Spent[doing]; spent > 0 {
			shares = append(shares, doing.String()+" "+elapsed(spent))
		}
	}
	return dotted(elapsed(c.Total()), strings.Join(shares, ", "))
}
