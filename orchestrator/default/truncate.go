package orchestrator

import "unicode/utf8"

// Ways to shorten text. None cuts inside a character.

// firstBytes returns at most limit bytes from the start of text.
func firstBytes(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	for limit > 0 && !utf8.RuneStart(text[limit]) {
		limit--
	}
	return text[:limit]
}

// lastBytes returns at most limit bytes from the end of text.
func lastBytes(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	start := len(text) - limit
	for start < len(text) && !utf8.RuneStart(text[start]) {
		start++
	}
	return text[start:]
}

// bothEnds keeps about limit bytes of text, and says that its middle is missing.
func bothEnds(text string, limit int) string {
	const gap = "\n[… left out to fit the context …]\n"
	if len(text) <= limit+len(gap) {
		return text
	}
	return firstBytes(text, limit/2) + gap + lastBytes(text, limit/2)
}

// preview returns the first characters of text, and marks a cut.
func preview(text string, characters int) string {
	runes := []rune(firstBytes(text, (characters+1)*utf8.UTFMax))
	if len(runes) <= characters {
		return text
	}
	return string(runes[:characters]) + "…"
}

// ending returns the last characters of text, and marks a cut.
func ending(text string, characters int) string {
	runes := []rune(lastBytes(text, (characters+1)*utf8.UTFMax))
	if len(runes) <= characters {
		return text
	}
	return "…" + string(runes[len(runes)-characters:])
}
