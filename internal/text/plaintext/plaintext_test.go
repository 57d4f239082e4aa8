package plaintext

import (
	"strings"
	"testing"
)

func TestRead(t *testing.T) {
	for _, saved := range []string{"é\nb", "é\rb", "\ufeffé\r\nb", "\xff\xfe\xe9\x00\r\x00\n\x00b\x00", "\xfe\xff\x00\xe9\x00\n\x00b"} {
		if got, err := Read("file", strings.NewReader(saved), 100); got != "é\nb" || err != nil {
			t.Errorf("Read(%q) = %q, %v", saved, got, err)
		}
	}
	for saved, want := range map[string]string{
		"\ufeff\r\ncaf\xe9": "file:2: the text is not UTF-8", "a\x00b\x00": "NUL", strings.Repeat("x", 101): "file is over the limit of 100",
	} {
		if _, err := Read("file", strings.NewReader(saved), 100); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Read(%.10q) = %v, want %q", saved, err, want)
		}
	}
}
