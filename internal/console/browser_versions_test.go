//go:build ci

package console_test

import (
	"fmt"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/skein/skein/client"
)

func testVersions(b browser) {
	config := newConfig(b.T)
	config.Supervisor.Probation = 2
	s := start(b.T, config)
	b.open(s.node.ConsoleURL())

	// A proposal stays in sight behind many newer calls.
	proposal := cardOf(s.propose())
	for i := range 101 {
		s.run(fmt.Sprint("w", i), writeGoal)
	}
	b.open(s.address + "/versions")
	b.sees(proposal+" .plain", "The gate passes it")
	b.sees(proposal+" .diff .add", "package orchestrator")
	b.holds(query(proposal+" a[href='/threads/poor']") + " && !" + query(proposal+" .del") + " && !" + query(proposal+" .finding"))
	b.holds(`!proposals.querySelector(".arguments").innerText.includes("\\n")`)
	b.look("proposal")

	// A bad deploy is rescued and rolled back, under the eyes of somebody on its page.
	s.deploy("Bad", `panic("no such table")`)
	b.open(s.address + "/versions/1")
	b.sees("#title .pill", "active")
	for i := range 3 {
		s.run(fmt.Sprint("goal-", i), "Fine.")
	}
	b.sees("#title .pill", "rolled back")
	b.sees("#title", "3 failed, 3 rescued")
	b.sees("#failures-1 pre", "no such table")
	b.sees("#failures-1 li", "goal-2 rescued: completed on version 0")

	// A canary is promoted, which puts the proposal out of date.
	b.open(s.address + "/versions")
	b.sees("#history", "The supervisor rolled version 1 back to 0")
	b.holds(`plot.querySelector("rect.rescued").getAttribute("height") == "100.00%"`)
	files := must(s.Source(b.Context(), must(s.Versions(b.Context())).Versions[0]))
	files["more.go"] = "package orchestrator\n"
	must(s.Deploy(b.Context(), client.Deploy{Files: files, Canary: 99, Force: true}))
	b.sees("#v2", "canary 99%")
	for ; !must(s.Versions(b.Context())).Versions[2].Active; time.Sleep(100 * time.Millisecond) {
		must(s.Score(b.Context(), client.Score{ID: s.run("", "Fine.").ID, Value: new(0.8)}))
	}
	b.sees("#history", "Version 2 was promoted")
	b.sees("#plot", "0.80 (")
	b.sees(proposal+" .finding", "Out of date: version 2 is now in service")
	b.holds(query(proposal+" .primary") + ".disabled")
	b.look("versions")

	// Somebody approves it all the same.
	must(s.Approve(b.Context(), evaluate[string](b, query(proposal)+".dataset.approval"), "A"))
	b.sees(proposal+" footer", "Approved by A · but nothing was deployed")

	b.until("window.confirm = () => true")
	b.click("#roll-back-2 button")
	b.sees("#notice", "Version 2 is rolled back")
	b.sees("#v2", "rolled back")
}

func testEvaluation(b browser, s *site, _ director) {
	for i := range 12 {
		expect := map[bool]string{true: "Yes", false: "No"}[i < 11]
		must(s.Run(b.Context(), client.Goal{ID: fmt.Sprint("case-", i), Text: `echo {"text":"ping"};No, sorry.`, Labels: map[string]string{"set": "a"}}))
		must(s.Score(b.Context(), client.Score{ID: fmt.Sprint("case-", i), Value: new(0.0), Expect: expect}))
	}
	// Twelve cases take two steps.
	candidate := map[string]string{"run.go": loop(`return host.Completed("Yes, **gladly**.")`)}
	must(s.Evaluate(b.Context(), client.Evaluate{ID: "gladly", Files: candidate, Filter: client.Filter{Labels: map[string]string{"set": "a"}}, All: true}, nil))
	b.open(s.address + "/evaluations")
	b.sees("#r-gladly", "12 of 12")
	b.click("#r-gladly a")
	b.sees("#report .figures", "+0.83")
	b.holds(`[...report.querySelectorAll("tr[id] .pill")].map((pill) => pill.textContent).join() == "worse" + ",better".repeat(11)`)
	b.look("evaluation")
	b.click("#report tr[id] a")
	b.sees("[aria-label=Baseline] .call", "ping")
	b.sees("[aria-label=Candidate] .answer strong", "gladly")
	b.holds(box("[aria-label=Baseline]") + ".top == " + box("[aria-label=Candidate]") + ".top")
	b.look("case")

	must(s.Delete(b.Context(), client.Delete{IDs: []string{"case-11"}}))
	b.do(chromedp.Reload())
	b.sees("[aria-label=Candidate]", "The run has been deleted.")
}
