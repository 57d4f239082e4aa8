package models

import (
	"bytes"
	"unicode/utf8"
)

// chunkDecoder decodes the chunks of one Chat Completions stream. Most servers send each token in a chunk that
// is the same as the one before, byte for byte, but for its text. Of such a chunk only the text is decoded.
type chunkDecoder struct {
	chunk   chatChunk
	choices [1]chatChoice
	// before and after stand around the text of the last chunk that was decoded whole. They are empty if it had none.
	before, after []byte
}

// decode returns a chunk that is valid until the next call.
func (d *chunkDecoder) decode(data []byte) (*chatChunk, error) {
	if rest, found := bytes.CutPrefix(data, d.before); found && len(d.before) > 0 {
		if text, found := bytes.CutSuffix(rest, d.after); found && isUnescaped(text) {
			d.chunk.Choices[0].Delta.Content.text = string(text)
			return &d.chunk, nil
		}
	}
	d.chunk, d.choices, d.before = chatChunk{Choices: d.choices[:0]}, [1]chatChoice{}, d.before[:0]
	if err := decode(data, &d.chunk); err != nil {
		return nil, err
	}
	d.findText(data)
	return &d.chunk, nil
}

// findText sets before and after, if there is only one place in the chunk that its text can have come from.
func (d *chunkDecoder) findText(data []byte) {
	const name, start = `"content"`, `"content":"`
	at := bytes.Index(data, []byte(start)) + len(start)
	if len(d.chunk.Choices) == 0 || at < len(start) || bytes.Count(data, []byte(name)) != 1 {
		return
	}
	size := bytes.IndexByte(data[at:], '"')
	if size > 0 && isUnescaped(data[at:at+size]) && string(data[at:at+size]) == d.chunk.Choices[0].Delta.Content.text {
		d.before, d.after = append(d.before, data[:at]...), append(d.after[:0], data[at+size:]...)
	}
}

// isUnescaped reports whether text stands for itself between the quotes of a JSON string.
func isUnescaped(text []byte) bool {
	for _, b := range text {
		if b < ' ' || b == '"' || b == '\\' {
			return false
		}
	}
	return utf8.Valid(text)
}
