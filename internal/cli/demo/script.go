package demo

import (
	"context"
	"errors"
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

// playMission takes the planted bug out of the source that it is shown. If that is gone, it makes things worse.
func playMission(turn int, seen, news string) (skein.ModelReply, error) {
	if turn == 0 {
		failed := trial.Find(`with the reason \w+: ([\w-]+)`, seen)
		return calls(trial.Call("read_thread", "id", failed), trial.Call("memory_search", "query", "orchestrator:main")), nil
	}
	if !strings.Contains(seen, `"reason":"no_progress"`) {
		return skein.ModelReply{}, errors.New("the mission was not shown the failure")
	}
	edit := trial.CutResults().Undo()
	files := map[string]string{edit.File: trial.Find(`(?s)=== `+edit.File+` ===\n(.*?)\n=== `, seen)}
	if !strings.Contains(files[edit.File], edit.Old) {
		edit = overreach()
	}
	files, err := edit.Apply(files)
	switch {
	case turn == 1:
		return calls(trial.Call("try_patch", "file", edit.File, "content", files[edit.File])), err
	case turn == 2 && strings.Contains(news, "The gate passes it"):
		return calls(trial.Call("memory_write", "title", "orchestrator:main", "file", edit.File, "content", files[edit.File])), err
	}
	return skein.ModelReply{Text: news}, err
}
