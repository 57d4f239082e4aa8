package demo

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/skein/skein"
	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/cli/trial"
)

// play stands in for a model. It knows only what the request holds, so a loop that garbles that does mislead it.
func play(_ context.Context, request skein.ModelRequest) (skein.ModelReply, error) {
	var all strings.Builder
	for _, message := range request.Messages {
		all.WriteString(message.Text + "\n")
	}
	seen, news := all.String(), trial.News(request)
	if request.Actions.Has("try_patch") {
		return playMission(request.Turn(), seen, news)
	}
	if strings.Contains(seen, "Is the answer right?") {
		return playJudge(request), nil
	}
	if strings.Contains(seen, outdatedPolicy) {
		return playSupport(request), nil
	}
	if order := trial.Find(`Refund order (\d+)`, seen); order != "" {
		return playRefund(order, request.Turn(), news), nil
	}
	return playSales(trial.Find(`sell in the (\w+)`, seen), request.Turn(), news), nil
}

func calls(list ...host.Call) skein.ModelReply { return skein.ModelReply{Calls: list} }

func playSales(period string, turn int, news string) skein.ModelReply {
	if turn == 0 {
		return calls(trial.Call("list_dir", "path", "."))
	}
	if total := trial.Find(`total,(\d+ euros)`, news); total != "" {
		return skein.ModelReply{Text: "Sales came to " + total + "."}
	}
	return calls(trial.Call("read_file", "path", period+".csv"))
}

const (
	refundedAnswer = "The order is refunded."
	checkedAnswer  = "The bank never confirmed it, but the ledger shows the refund."
)

func playRefund(order string, turn int, news string) skein.ModelReply {
	switch {
	case turn == 0:
		return calls(trial.Call("refund", "order", order))
	case strings.Contains(news, string(host.ActionUnknown)):
		return calls(trial.Call("read_file", "path", ledgerFile))
	case strings.Contains(news, ledgerLine(order)):
		return skein.ModelReply{Text: checkedAnswer}
	case strings.Contains(news, "Paid."):
		return skein.ModelReply{Text: refundedAnswer}
	}
	return skein.ModelReply{Text: "The refund did not go through."}
}

// overreach is the bad patch. Its bounds disagree, so it panics only on a result whose length is between them.
func overreach() trial.Edit {
	edit := trial.CutResults()
	edit.New = edit.Old + "\tif len(message.Text) > 1500 {\n\t\tmessage.Text = message.Text[:1800]\n\t}\n"
	return edit
}

// playSupport follows the last of its instructions that gives a number of days.
func playSupport(request skein.ModelRequest) skein.ModelReply {
	if !strings.Contains(trial.News(request), "return") {
		return skein.ModelReply{Text: "We open at nine."}
	}
	return skein.ModelReply{Text: "You have " + trial.Find(`(?s).*\b(\d+ days)`, request.Messages[0].Text) + "."}
}

func playJudge(request skein.ModelRequest) skein.ModelReply {
	if days := trial.Find(`"answer":"You have (\d+ days)`, request.Messages[1].Text); !strings.Contains(request.Messages[0].Text, days) {
		return skein.ModelReply{Text: `{"value": 0, "note": "` + policy + `"}`}
	}
	return skein.ModelReply{Text: `{"value": 1, "note": "Right."}`}
}

// playMission turns the judge's note into a note for the agent, or takes the planted bug out of the source
// that it is shown. If that is gone, it makes things worse.
func playMission(turn int, seen, news string) (skein.ModelReply, error) {
	edit, scored := trial.CutResults().Undo(), strings.Contains(seen, "with the reason low_score")
	switch {
	case turn == 0:
		reads := calls(trial.Call("read_thread", "id", trial.Find(`with the reason \w+: ([\w-]+)`, seen)))
		if !scored {
			reads.Calls = append(reads.Calls, host.Call{Name: "read_source", Arguments: `{"files":["` + edit.File + `"]}`})
		}
		return reads, nil
	case turn == 1 && scored:
		return calls(trial.TryPatch(trial.Edit{File: supportNotes, New: trial.Find(`answer_scored .*"note":"(.*?)"`, news) + "\n"})), nil
	case turn == 1 && !strings.Contains(news, `"reason":"no_progress"`):
		return skein.ModelReply{}, errors.New("the mission was not shown the failure")
	case turn == 1 && !strings.Contains(news, edit.Old):
		return calls(trial.TryPatch(overreach())), nil
	case turn == 1:
		return calls(trial.TryPatch(edit)), nil
	case turn == 2 && strings.Contains(news, "The gate passes it"):
		proposal := trial.Propose(news)
		if scored {
			proposal.Arguments = fmt.Sprintf(`{"canary":%d,%s`, canaryShare, proposal.Arguments[1:])
		}
		return calls(proposal), nil
	}
	return skein.ModelReply{Text: news}, nil
}
