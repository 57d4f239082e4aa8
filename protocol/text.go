package protocol

import "unicode/utf8"

// Cut returns at most limit bytes from the start of text, ending between two characters.
func Cut(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	for limit > 0 && !utf8.RuneStart(text[limit]) {
		limit--
	}
	return text[:limit]
}
