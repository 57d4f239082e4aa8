package lineedit

import (
	"context"
	"io"
	"strings"
	"unicode"

	"github.com/nyaosorg/go-readline-ny"
	"github.com/nyaosorg/go-readline-ny/keys"
	"golang.org/x/term"
)

// input is the terminal as the library reads one line from it.
type input struct {
	*Editor
	ctx        context.Context
	takesAhead bool
	// pasted is the text of the latest key, if that is a paste.
	pasted string
	// err is returned by every GetKey once it is set, because the library's search ignores an error.
	err error
}

func (*input) IsOpen() bool              { return true }
func (*input) Open(func(int, int)) error { return nil }
func (*input) Close() error              { return nil }

func (i *input) Size() (columns, rows int, _ error) {
	columns, rows, err := term.GetSize(int(i.out.Fd()))
	if err != nil || columns == 0 {
		columns, rows = 80, 24
	}
	return columns, rows, nil
}

// GetKey passes over the control keys that have no command, which the library would insert as text.
func (i *input) GetKey() (string, error) {
	for i.err == nil {
		pressed := i.next()
		_, bound := readline.GlobalKeyMap.Lookup(pressed.code)
		switch i.pasted = pressed.pasted; {
		case i.err != nil:
		case pressed.code == keys.CtrlC:
			i.err = ErrInterrupted
		case len(i.pasted) > i.limit:
			i.err = ErrTooLong
		case bound || pressed.code == pasteStart || !strings.ContainsFunc(string(pressed.code), unicode.IsControl):
			return string(pressed.code), nil
		}
	}
	return "", i.err
}

func (i *input) next() (pressed key) {
	if i.takesAhead && len(i.ahead) > 0 {
		pressed, i.ahead = i.ahead[0], i.ahead[1:]
		return pressed
	}
	select {
	case pressed, open := <-i.keys:
		if open {
			return pressed
		}
		i.err = io.EOF
	case <-i.resized:
		i.err = errResized
	case <-i.ctx.Done():
		i.err = context.Cause(i.ctx)
	}
	return key{}
}
