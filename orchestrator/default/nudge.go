package orchestrator

import "strings"

const (
	mostNudges        = 2   // in a row
	announcementBytes = 400 // a longer reply does more than announce

	// Lists of words, each with a space on both sides.
	fillers    = " ok okay sure alright great so now first next then and also just quickly go ahead try to "
	readVerbs  = " search look check fetch read open list run execute use query find retrieve browse inspect examine verify "
	writeVerbs = " call get write create edit update send download start "
	hedges     = " when whenever once unless later soon shortly tonight tomorrow week back you "
	agreeing   = " ok okay sure alright great good question thing certainly absolutely of course thanks got it understood no problem yes "
	waiting    = " one a just moment second please wait hold hang on "
)

// nudge asks for the call that a reply only announces, and reports whether it did.
func nudge(r *run, text string) bool {
	if r.nudges >= mostNudges || len(text) > announcementBytes || r.surface.Len() == 0 || !announces(text) {
		return false
	}
	r.nudges++
	r.retries = 0
	tell(r, "You said what you would do but called no tool. Make the call now, or give your whole answer.")
	return true
}

// announces reports whether text ends on the model's own plan to use a tool now.
func announces(text string) bool {
	text = strings.ReplaceAll(strings.ToLower(text), "’", "'")
	mayPlan := strings.Contains(text, "'ll ") || strings.Contains(text, "i will ") ||
		strings.Contains(text, "let me ") || strings.Contains(text, "m going to ")
	return mayPlan && endsInPlan(text)
}

// endsInPlan tells a next step from a promise at the end of a finished answer, as in
// "The refund is done. I'll send the receipt." After a sentence that says something,
// a plan counts only if it is marked as immediate.
func endsInPlan(text string) bool {
	immediate := strings.HasSuffix(strings.TrimSpace(text), ":")
	text = strings.NewReplacer(". ", "\n", "! ", "\n", "? ", "\n", ": ", "\n", "—", "\n", ",", " ", "…", " ", " for you", "").Replace(text)
	var plan []string
	sentences := strings.Split(text, "\n")
	for i := len(sentences) - 1; i >= 0; i-- {
		words := strings.Fields(strings.TrimRight(sentences[i], ".!:\r "))
		switch {
		case len(words) == 0:
		case plan != nil:
			if len(skip(words, agreeing)) > 0 {
				return isPlan(plan) && (immediate || isImmediate(plan))
			}
		case len(skip(words, waiting)) == 0:
			immediate = true
		default:
			plan = words
		}
	}
	return isPlan(plan)
}

// isImmediate reports whether a plan starts with "let me", "now" or the like, or is to look at something now.
func isImmediate(plan []string) bool {
	sentence := " " + strings.Join(plan, " ") + " "
	if among(plan[0], " now first next ") || strings.Contains(sentence, " let me ") {
		return true
	}
	return strings.Contains(sentence, " now ") && among(plannedVerb(plan), readVerbs)
}

func isPlan(words []string) bool {
	for _, word := range words {
		if among(word, hedges) || strings.HasSuffix(word, "?") {
			return false
		}
	}
	return among(plannedVerb(words), readVerbs+writeVerbs)
}

// plannedVerb returns the verb after "I'll", "let me" or the like at the start of a sentence, or "".
func plannedVerb(words []string) string {
	sentence := strings.Join(skip(words, fillers), " ")
	for _, opening := range []string{"i'll ", "i will ", "let me ", "i'm going to ", "i am going to "} {
		if rest, found := strings.CutPrefix(sentence, opening); found {
			if plan := skip(strings.Fields(rest), fillers); len(plan) > 0 {
				return plan[0]
			}
		}
	}
	return ""
}

// skip drops words from the start for as long as they are in the list.
func skip(words []string, list string) []string {
	for len(words) > 0 && among(words[0], list) {
		words = words[1:]
	}
	return words
}

func among(word, list string) bool { return word != "" && strings.Contains(list, " "+word+" ") }
