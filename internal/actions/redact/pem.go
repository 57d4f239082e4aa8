package redact

import "strings"

const (
	pemStart, pemEnd = "-----BEGIN ", "-----END "
	dashes           = "-----"
	shortestKeyBody  = 32
)

// afterKeyLabel returns where the label at from ends, with its dashes, or 0 if it is not that of a private key.
func afterKeyLabel(text string, from int) int {
	const longestLabel = 40
	label, _, closed := strings.Cut(text[from:min(from+longestLabel, len(text))], dashes)
	if !closed || !strings.Contains(label, "PRIVATE KEY") {
		return 0
	}
	return from + len(label) + len(dashes)
}

// keyAfter returns the body of the private key whose header is at start. The end may have been cut off.
func keyAfter(text string, start int) span {
	from := afterKeyLabel(text, start+len(pemStart))
	if from == 0 {
		return span{}
	}
	end := from
	for end < len(text) && !strings.HasPrefix(text[end:], dashes) && (isBase64(text[end]) || strings.IndexByte(":,- \t\r\n", text[end]) >= 0) {
		end++
	}
	return keyBody(text, from, end)
}

// keyBefore returns the body of the private key whose footer is at end. The start may have been cut off.
func keyBefore(text string, end int) span {
	if afterKeyLabel(text, end+len(pemEnd)) == 0 {
		return span{}
	}
	from := end
	for from > 0 {
		lineEnd := len(strings.TrimRight(text[:from], " \t\r\n"))
		start := lineEnd
		for start > 0 && isBase64(text[start-1]) {
			start--
		}
		if start == lineEnd || from < end && lineEnd-start < shortestKeyBody { // only the last line is short
			break
		}
		from = start
	}
	return keyBody(text, from, end)
}

func keyBody(text string, from, end int) span {
	body := strings.TrimSpace(text[from:end])
	if len(body) < shortestKeyBody {
		return span{}
	}
	from += strings.Index(text[from:end], body[:1])
	return span{from, from + len(body)}
}

// KeyLines redacts private keys in a text that is read line by line, of which
// only some lines will be shown. It must be given every line, in order.
type KeyLines struct{ afterHeader, inBody bool }

// Next returns the line, with Mark in place of its part of a key.
func (k *KeyLines) Next(line string) string {
	if s := k.find(line); s.end > 0 {
		return line[:s.start] + Mark + line[s.end:]
	}
	return line
}

func (k *KeyLines) find(line string) span {
	if i := strings.LastIndex(line, pemStart); i >= 0 {
		*k = KeyLines{afterHeader: afterKeyLabel(line, i+len(pemStart)) > 0 && !strings.Contains(line[i:], pemEnd)}
		return span{}
	}
	if !k.afterHeader {
		return span{}
	}
	// A key may be indented, commented out, or quoted line by line in source code.
	body, _, last := strings.Cut(line, pemEnd)
	body = strings.Trim(strings.ReplaceAll(body, `\n`, ""), " \t\r\n\"'`,;#\\")
	body = strings.Trim(strings.TrimSuffix(strings.TrimPrefix(strings.TrimPrefix(body, "// "), "+ "), " +"), " \"'")
	isBody := (k.inBody && body != "" || len(body) >= shortestKeyBody) &&
		!strings.ContainsFunc(body, func(r rune) bool { return r > 0x7f || !isBase64(byte(r)) })
	isField := body == "" || !k.inBody && strings.Contains(body, ": ") // as in "Proc-Type: 4,ENCRYPTED"
	k.afterHeader, k.inBody = !last && (isBody || isField), k.inBody || isBody
	if start := strings.Index(line, body); isBody && start >= 0 {
		return span{start, start + len(body)}
	}
	return span{}
}

// keyLines finds the keys in a whole text whose lines are quoted or commented out.
func keyLines(text string) (spans []span) {
	at := strings.Index(text, pemStart)
	if at < 0 {
		return nil
	}
	var key KeyLines
	for line := range strings.Lines(text[at:]) {
		if s := key.find(line); s.end > 0 {
			spans = append(spans, span{at + s.start, at + s.end})
		}
		at += len(line)
	}
	return spans
}

func isBase64(c byte) bool { return alphanumeric(c) || c == '+' || c == '/' || c == '=' }
