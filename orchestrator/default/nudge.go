package orchestrator

import "strings"

const (
	mostNudges        = 2   // in a row
	announcementBytes = 400 // a longer reply does more than announce

	// Lists of words, each with a space on both sides.
	fillers = " ok okay sure alright great so now first next then and also just quickly go ahead try to "
	verbs   = " search look check fetch read open list run execute call use query find get retrieve " +
		"browse inspect examine verify write create edit update send download start "
	hedges  = " when whenever once unless later tomorrow you "
	waiting = " one a just moment second please wait hold hang on "
)

// nudge asks for the call that a reply only announces, and reports whether it did.
func nudge(r *run, text string) bool {
	if r.nudges >= mostNudges || len(text) > announcementBytes || r.surface.Len() == 0 || !announces(text) {
		return false
	}
	r.nudges++
	r.retries = 0
	tell(r, "You said what you would do but called no tool. Make the call now, or give your answer.")
	return true
}

// announces reports whether text ends on the model's own plan to use a tool now.
func announces(text string) bool {
	text = strings.ReplaceAll(strings.ToLower(text), "’", "'")
	mayPlan := strings.Contains(text, "'ll ") || strings.Contains(text, "i will ") ||
		strings.Contains(text, "let me ") || strings.Contains(text, "m going to ")
	return mayPlan && endsInPlan(text)
}

func endsInPlan(text string) bool {
	text = strings.NewReplacer(". ", "\n", "! ", "\n", "? ", "\n", ": ", "\n", "—", "\n", ",", " ", "…", " ", " for you", "").Replace(text)
	sentences := strings.Split(text, "\n")
	for i := len(sentences) - 1; i >= 0; i-- {
		words := strings.Fields(strings.TrimRight(sentences[i], ".!:\r "))
		if len(skip(words, waiting)) > 0 {
			return isPlan(words)
		}
	}
	return false
}

func isPlan(words []string) bool {
	for _, word := range words {
		if among(word, hedges) || strings.HasSuffix(word, "?") {
			return false
		}
	}
	sentence := strings.Join(skip(words, fillers), " ")
	for _, opening := range []string{"i'll ", "i will ", "let me ", "i'm going to ", "i am going to "} {
		if rest, found := strings.CutPrefix(sentence, opening); found {
			plan := skip(strings.Fields(rest), fillers)
			return len(plan) > 0 && among(plan[0], verbs)
		}
	}
	return false
}

// skip drops words from the start for as long as they are in the list.
func skip(words []string, list string) []string {
	for len(words) > 0 && among(words[0], list) {
		words = words[1:]
	}
	return words
}

func among(word, list string) bool { return strings.Contains(list, " "+word+" ") }
