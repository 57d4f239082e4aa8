package cli

import (
	"github.com/alecthomas/kong"
	"github.com/posener/complete"
	"github.com/willabides/kongplete"

	"github.com/skein/skein/events"
	"github.com/skein/skein/protocol"
)

type completionCmd struct {
	Shell string `arg:"" enum:"bash,zsh,fish" help:"bash, zsh or fish."`
}

// Run prints a script that has the shell run skein with the line so far in COMP_LINE.
func (c *completionCmd) Run(a *app) error {
	const bash = "complete -o default -C skein skein"
	a.out.printf("%s", map[string]string{
		"bash": bash,
		"zsh":  "autoload -U +X bashcompinit && bashcompinit\n" + bash,
		"fish": `complete -c skein -f -a '(env COMP_LINE=(commandline -cp) skein)'`,
	}[c.Shell])
	return nil
}

// completeLine prints the words that could come next in COMP_LINE, and exits.
func completeLine(parser *kong.Kong) {
	kongplete.Complete(parser, kongplete.WithPredictors(map[string]complete.Predictor{
		"file":   complete.PredictFiles("*"),
		"dir":    complete.PredictDirs("*"),
		"status": oneOf(protocol.Statuses()),
		"reason": oneOf(protocol.Reasons()),
		"type":   oneOf(events.Types()),
		"by":     complete.PredictSet("agent", "version", "hour", "day", "label:"),
	}))
}

func oneOf[Word ~string](words []Word) complete.Predictor {
	list := make([]string, len(words))
	for i, word := range words {
		list[i] = string(word)
	}
	return complete.PredictSet(list...)
}
