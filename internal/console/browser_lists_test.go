//go:build ci

package console_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/chromedp/chromedp"

	"github.com/skein/skein/client"
	"github.com/skein/skein/protocol"
)

func testFilters(b browser, s *site, _ director) {
	must(s.Run(b.Context(), client.Goal{ID: "two", Text: "Kettles are in stock.", Labels: map[string]string{"a": "1", "b": "2"}}))
	must(s.Run(b.Context(), client.Goal{ID: "odd", Text: "Teapots are not.", Labels: map[string]string{"q": "a,b=c"}}))
	finds := func(id string) {
		b.Helper()
		b.until(fmt.Sprintf(`[...threads.querySelectorAll("[id]")].map((row) => row.id).join() == "t-%s"`, id))
	}
	b.open(s.address)
	b.write("#new-goal textarea", "Half a goal")
	b.click("#t-odd a.tag")
	finds("odd")
	b.fill("#filters [name=label]", "a=1 b=2")
	b.click("#statuses [href*=completed]")
	finds("two")
	b.fill("#filters [name=label]", "q=a,b=c")
	b.click("#filters button")
	finds("odd")

	b.fill("#filters [name=label]", "")
	b.write("#filters [name=search]", "KETTLES stock")
	b.click("#filters summary")
	b.write("#filters [name=since]", "soon\r")
	b.sees("#problem", "is not an age")
	b.holds(query("#filters [name=search]") + `.value == "KETTLES stock" && ` + query("#filters [name=since]") + `.value == "soon"`)
	b.fill("#filters [name=since]", "")
	b.write("#filters [name=since]", "1 hour\r")
	finds("two")

	// The goal has outlasted all that, and also outlasts a refusal.
	b.write("#new-goal [name=labels]", "team\r")
	b.sees("#notice", "KEY=VALUE")
	b.fill("#new-goal [name=labels]", "team=a")
	b.click("#new-goal button")
	b.sees(".answer", "Half a goal")
	b.open(s.address)
	b.holds(query("#new-goal textarea") + `.value == ""`)
}

func testLiveList(b browser, s *site, _ director) {
	s.run("pointed", writeGoal)
	b.sees("#t-pointed", "Waits for a decision")
	x, y := b.middleOf("#t-pointed")
	b.do(chromedp.MouseEvent("mouseMoved", x, y))
	before := evaluate[float64](b, box("#t-pointed")+".top")
	s.run("newer", "Hello.")
	must(s.Stop(b.Context(), "pointed"))
	b.sees("#t-pointed", "stopped")
	b.holds(fmt.Sprintf(`%s.top == %v && !%s`, box("#t-pointed"), before, query("#t-newer")))
	b.click("#withheld")
	b.sees("#threads > [id]", "Hello.")
}

func cardOf(thread client.Thread) string {
	if len(thread.Approvals) == 0 {
		panic(fmt.Sprintf("the thread waits for no approval: %+v", thread))
	}
	return fmt.Sprintf(`[data-approval="%s"]`, thread.Approvals[0].ID)
}

func testQueue(b browser) {
	config := newConfig(b.T)
	must(0, os.WriteFile(filepath.Join(config.Workspace, "big.txt"), []byte(strings.Repeat("an old line of the file\n", 2000)), 0o600))
	s := start(b.T, config)
	// The oldest thread makes the newest call.
	s.run("early", `ask_user {"question":"Now?"};`+writeGoal)
	first, second, third := s.run("first", writeGoal), s.run("second", writeGoal), s.run("third", writeGoal)
	for i := range 55 {
		s.run(fmt.Sprint("w", i), writeGoal)
	}
	shell := s.run("shell", `shell {"command":"cd build\nmake clean"};Cleaned.`)
	big := s.run("big", `write_file {"path":"big.txt","content":`+string(protocol.Marshal(strings.Repeat("a new line of the file\n", 2000)))+`};Done.`)
	must(s.Send(b.Context(), "early", "Yes"))

	b.do(chromedp.EmulateViewport(1280, 1600))
	b.open(s.node.ConsoleURL())
	b.open(s.address + "/approvals")
	b.sees("h1", "61")
	b.holds(query(".approval") + " == " + query(cardOf(first)))
	b.sees(cardOf(first)+" header", "asked")
	b.sees(cardOf(first)+" .sub", "default write_file")
	b.write(cardOf(third)+" [name=reason]", "Half a reason")
	const places = `[...document.querySelectorAll(".approval")].slice(0, 4).map((card) => card.id + " " + card.getBoundingClientRect().top).join()`
	before := evaluate[string](b, places)
	x, y := b.middleOf(cardOf(first) + " .primary")

	// Somebody else decides the top card, which lets another onto the page.
	must(s.Deny(b.Context(), first.Approvals[0].ID, "A", "<b>Not now</b>"))
	b.sees(cardOf(first)+" footer", "Denied by A · <b>Not now</b>")
	b.until("approvals.children.length == 21")
	b.holds(`document.activeElement.value == "Half a reason"`)
	b.do(chromedp.MouseClickXY(x, y))
	if status := must(s.Thread(b.Context(), "second")).Status; status != client.StatusWaiting {
		b.Fatalf("the click reached the next card, whose thread is %s", status)
	}
	must(s.Stop(b.Context(), "second"))
	b.sees(cardOf(second)+" footer", "the thread is stopped")
	b.write(cardOf(third)+" [name=reason]", "\r") // decides nothing
	b.click(cardOf(third) + " .danger")
	b.sees("#notice", "Denied by admin in the console · Half a reason")
	b.sees(cardOf(third)+" footer", "Denied by admin in the console")
	if after := evaluate[string](b, places); after != before {
		b.Errorf("the cards were at %s, and are at %s", before, after)
	}

	for range 2 {
		next := evaluate[string](b, query("[rel=next]")+".href")
		b.click("[rel=next]")
		b.until(fmt.Sprintf("location.href == %q", next))
	}
	b.holds(`approvals.lastElementChild.id.startsWith("a-early.") && !document.querySelector("[rel=next]")`)
	b.holds(box(cardOf(big)) + ".height < 1100")
	b.sees(cardOf(big)+" .finding", "more bytes are not shown")
	b.holds(query(cardOf(big)+" details pre") + `.textContent.split("a new line").length == 2001`)
	b.open(s.address + "/approvals?search=big.txt")
	b.look("large-overwrite")
	b.open(s.address + "/approvals")
	b.write(".filters [name=action]", "shell\r")
	b.until("approvals.children.length == 1")
	b.holds(query(cardOf(shell)+" .arguments pre") + `.innerText == "cd build\nmake clean"`)

	// A second card now pushes the first one down, as a heading that wraps would. The click follows at once.
	b.until(`document.styleSheets[0].insertRule("#approvals:has(> :nth-child(2)) { padding-top: 100px }"),
		new MutationObserver(() => document.querySelector(".approval .primary").click()).observe(approvals, {childList: true}), true`)
	s.run("shell-2", `shell {"command":"true"};Done.`)
	b.sees("#notice", "nothing was decided")
	if status := must(s.Thread(b.Context(), "shell")).Status; status != client.StatusWaiting {
		b.Errorf("the thread is %s", status)
	}
}

func testEditingACall(b browser, s *site, _ director) {
	s.run("edited", writeGoal)
	b.open(s.address + "/threads/edited")
	b.sees(".approval label", "on any file in the workspace")
	b.sees(".approval .diff", "+one")
	b.click(".approval [name=always]")
	b.click(".approval form summary")
	b.fill(".approval textarea", `{"path": "mine.txt"}`)
	b.click(".approval [value=edit]")
	b.sees("#notice", "do not fit")
	b.until(`!document.querySelector(".approval form").ariaBusy`)
	b.fill(".approval textarea", `{"path": "mine.txt", "content": "mine"}`)
	b.click(".approval [value=edit]")
	b.sees(".approval footer", "for the rest of the thread with other arguments")
	b.sees("#story", "Created mine.txt")
	b.sees(".approval ~ .answer", "Written.")
}
