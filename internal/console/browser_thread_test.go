//go:build ci

package console_test

import (
	"bytes"
	"context"
	"fmt"
	"image"
	"image/png"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/skein/skein"
	"github.com/skein/skein/client"
	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/protocol"
)

// director gives the model its replies, piece by piece, in threads whose id starts with "live". An empty piece ends a reply.
type director chan string

const longAnswer = "# Report\n\nIt went **well**.\n\n| item | price |\n|---|--:|\n| kettle | 34 |\n\n" +
	"```go\nif a < b { fmt.Println(\"a line that is far too wide for the screen of a phone, and so has to scroll\") }\n```\n\n" +
	"שלום עולם, זה עובד!\n\n<b>raw</b> ![a chart](http://127.0.0.1:1/chart.png)\n\n"

func startDirected(t *testing.T) (*site, director) {
	pieces, config := make(director), newConfig(t)
	config.Models = map[string]skein.ModelConfig{"other": config.Model}
	config.Model.Func = func(ctx context.Context, r skein.ModelRequest) (reply skein.ModelReply, _ error) {
		switch {
		case r.Thread == "report":
			return skein.ModelReply{Text: longAnswer + strings.Repeat("- "+strings.Repeat("One more finding, of many. ", 25)+"\n", 10) + "\nThe very end."}, nil
		case r.Thread == "limited":
			return reply, &skein.ModelError{Class: host.ModelUnavailable, Detail: "429 Too Many Requests", Passing: true, RetryAfter: 50 * time.Second}
		case !strings.HasPrefix(r.Thread, "live"):
			return model(ctx, r)
		}
		for {
			select {
			case piece := <-pieces:
				if piece == "" {
					return reply, nil
				}
				reply.Text += piece
				r.Text(piece)
			case <-ctx.Done():
				return reply, ctx.Err()
			}
		}
	}
	return start(t, config), pieces
}

func testMarkdownAnswer(b browser, s *site, _ director) {
	s.run("report", "Report on it")
	b.do(chromedp.EmulateViewport(390, 800))
	b.open(s.address + "/threads/report")
	b.sees(".answer .markdown", "The very end.")
	b.sees(".answer strong", "well")
	b.sees(".answer td[align=right]", "34")
	b.sees(".answer .markdown", "<b>raw</b>")
	b.holds(onScreen(".answer h2") + " && " + onScreen("#steer textarea"))
	b.holds(`!document.querySelector("main img") && document.documentElement.scrollWidth <= innerWidth && scroller.scrollWidth <= scroller.clientWidth`)
	b.holds(`[...document.querySelectorAll(".answer p")].find((p) => p.textContent.includes("שלום")).matches(":dir(rtl)")`)
	b.look("answer")

	b.until(`navigator.clipboard.writeText = async (text) => (window.copied = text)`)
	b.click(".answer .block button")
	b.until(`copied.startsWith("if a < b {")`)
	b.click(".tools [data-copy]")
	b.until(`copied.startsWith("# Report\n") && copied.endsWith("The very end.")`)
	b.sees("#notice", "Copied")
}

func testConversation(b browser, s *site, model director) {
	const atEnd = "scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < 2"
	many := strings.Repeat("A line.\n\n", 60)
	must(s.Submit(b.Context(), client.Goal{ID: "live", Text: "Tell me"}))
	model <- "**Before** the page opened.\n\n"
	b.open(s.address + "/threads/live")
	b.sees("#draft strong", "Before")
	b.sees("#activity", "The model is writing")
	place := evaluate[float64](b, box("#steer")+".bottom")

	b.write("#steer textarea", "Be ")
	model <- many + "Second part.\n\n"
	b.sees("#draft", "Second part.")
	b.holds("scroller.scrollTop > 0 && " + atEnd)
	b.write("#steer textarea", "brief\r")
	b.sees("#story .user .pill", "queued")
	b.sees("#story", "Be brief")
	b.until(fmt.Sprintf(`document.activeElement == steer.elements.text && steer.elements.text.value == "" && %s.bottom == %v`, box("#steer"), place))

	// A reader who has scrolled up, and selected some text, keeps both.
	b.until(`scroller.scrollTop = 200, getSelection().selectAllChildren(draft.querySelector("strong")), true`)
	model <- many + "Third part."
	b.sees("#draft", "Third part.")
	b.holds(`scroller.scrollTop == 200 && String(getSelection()) == "Before"`)
	// They also keep their place if they scroll up again before the latest has loaded.
	b.until(`latest.click(), scroller.scrollTop = 200, import("/static/live.js").then((live) => live.refresh()).then(() => (window.loaded = true)), true`)
	b.until("window.loaded")
	b.holds("scroller.scrollTop == 200")
	b.click("#latest")
	b.until(atEnd)

	model <- ""
	model <- "Briefly."
	model <- ""
	b.sees("#activity", "Completed")
	b.sees("#story", "Briefly.")
	b.holds(`!document.querySelector("#story .user .pill") && draft.textContent == ""`)

	// A message that a stop overtakes says so.
	b.write("#steer textarea", "Go on\r")
	model <- "Going"
	b.sees("#draft", "Going")
	b.write("#steer textarea", "Too late\r")
	b.sees("#story .user .pill", "queued")
	b.click("#stop")
	b.sees("#notice", "The thread is stopped")
	b.sees("#story .user .pill", "never read")
}

func testOutage(b browser, s *site, _ director) {
	must(s.Submit(b.Context(), client.Goal{ID: "limited", Text: "Try"}))
	b.open(s.address + "/threads/limited")
	b.sees("#activity", "429 Too Many Requests")
	b.open(s.address + "/threads/limited") // long before the next try tells of it again
	b.holds(`/next try in \d+[sm].*429/.test(activity.textContent)`)
	b.until(`/^[1-9].*\ds$|^[1-9]s$/.test(document.querySelector("#figures dd").textContent)`)
	b.look("outage")
	must(s.Stop(b.Context(), "limited"))
}

func testSliderAndFork(b browser, s *site, _ director) {
	s.run("calls", `loop 14;Done.`)
	var results []int
	for event, err := range s.Events(b.Context(), "calls", 0) {
		if _, is := must(event, err).Body.(*events.ActionFinished); is {
			results = append(results, event.Seq)
		}
	}
	slide := func(seq int) {
		b.until(fmt.Sprintf("slider.value = %d, slider.dispatchEvent(new Event('input'))", seq))
		b.sees("#position", fmt.Sprint("Event ", seq, " "))
	}
	b.open(s.address + "/threads/calls")
	slide(results[1])
	b.sees("#newest .message:last-child", "step 2")
	b.sees("#newest .message:last-child", "tool")
	b.sees(".current", "step 2")
	b.until(onScreen(".current summary") + " && " + onScreen("#newest .message p"))

	// The form follows the slider until its result is edited.
	b.click("#fork summary")
	b.until(query("#fork [name=result]") + `.value == "step 2"`)
	slide(results[2])
	b.until(query("#fork [name=result]") + `.value == "step 3"`)
	b.fill("#fork [name=result]", "edited")
	slide(results[0])
	b.holds(query("#fork [name=result]") + `.value == "edited"`)
	b.fill("#fork [name=model]", "other")
	b.click("#fork .primary")
	b.sees(".origin", fmt.Sprintf("A fork of calls at event %d: another result for echo · on the model other", results[2]))
	b.sees("#story", "edited")
	fork := evaluate[string](b, "location.pathname")
	b.click(".origin a")
	b.until(query(fmt.Sprintf("#forks a[href=%q]", fork)))

	// A result that is left as it was is no edit.
	b.click("#fork summary")
	b.click("#fork .primary")
	b.sees(".origin", fmt.Sprintf("event %d: the same model", results[2]))
}

func testQuestionPictureAndScore(b browser, s *site, _ director) {
	var picture bytes.Buffer
	must(0, png.Encode(&picture, image.NewGray(image.Rect(0, 0, 30, 20))))
	must(s.Run(b.Context(), client.Goal{
		ID: "asking", Text: `ask_user {"question":"Which **colour**?"};wait_for_event {"name":"paid","timeout":"2h"};Blue it is.;`,
		Attachments: []protocol.Attachment{{Name: "swatch.png", Data: picture.Bytes()}},
	}))
	b.open(s.address + "/threads/asking")
	b.until(query(".user img[alt='swatch.png']") + ".naturalWidth == 30")
	b.sees("#question strong", "colour")
	b.sees("#activity", "Waits for an answer")
	b.look("question")
	b.write("#steer textarea", "Blue\r")
	b.sees("#activity", `Waits for the event "paid" · ends in 1h`)
	b.write("#event [name=text]", "In full\r")
	b.until(query(".answer"))

	b.click(".tools [value='1']")
	b.sees(".tools .tag", "score 1")
	b.click(".tools summary")
	b.write(".tools [name=note]", "Too terse")
	b.write(".tools [name=value]", "0,25\r")
	b.sees(".tools .tag", "score 0.25")
	if scored := must(s.Thread(b.Context(), "asking")).Scored; scored.Note != "Too terse" || scored.By != "admin in the console" {
		b.Errorf("the score is %+v", scored)
	}
}

func testMarkupStaysText(b browser, s *site, _ director) {
	for _, path := range s.runMarkup() {
		b.open(s.address + path)
		b.sees("main", "<script>")
		b.holds("!window.broken && !document.querySelector('main img, main script')")
	}
	must(s.Rollback(b.Context()))
}
