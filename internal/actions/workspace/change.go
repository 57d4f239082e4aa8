package workspace

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"
	"syscall"
	"unicode/utf8"

	"github.com/google/renameio/v2"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"

	"github.com/skein/skein/internal/actions/redact"
)

// Change is a file's text before and after a write that has not been made yet.
type Change struct {
	// Path is from the workspace, with links followed.
	Path          string
	Before, After string
	// Given is the text that the caller supplied: the content, or the replacement.
	Given string
	// Sensitive says that the file may hold secrets.
	Sensitive bool
	existing  fs.FileInfo // nil for a new file
	encoding  encoding.Encoding
}

// Creates reports whether there is no such file yet.
func (c Change) Creates() bool { return c.existing == nil }

// HardLinked reports whether the file has other names. They keep the old text, since Apply replaces the file.
func (c Change) HardLinked() bool {
	if c.Creates() {
		return false
	}
	_, linked := hardLinked(c.existing)
	return linked
}

// Write plans to give a file this content. A file that exists keeps its
// byte-order mark and, unless content has CRLF of its own, its line endings.
func (w *Workspace) Write(path, content string) (Change, error) {
	if strings.HasSuffix(path, "/") {
		return Change{}, explain(path, errors.New("it names a folder; give a file's path"))
	}
	change, err := w.load(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return w.create(path, content)
	case err != nil:
		return Change{}, explain(path, err)
	case !utf8.ValidString(change.Before):
		return Change{}, explain(path, errNotUTF8)
	case !strings.Contains(content, "\r\n"):
		content = endLinesLike(change.Before, content)
	}
	if change.encoding != encoding.Nop {
		content = strings.TrimPrefix(content, "\ufeff")
	}
	change.After, change.Given = content, content
	return change, nil
}

func (w *Workspace) create(path, content string) (Change, error) {
	resolved, err := w.resolve(path)
	if err == nil {
		err = w.checkAlias(path, location{path: resolved}, nil)
	}
	return Change{Path: resolved, After: content, Given: content, Sensitive: w.IsSensitive(path), encoding: encoding.Nop}, explain(path, err)
}

// Edit plans to replace old, which must occur once unless all is set. LF and
// CRLF match each other, and every byte outside the matches stays as it is.
// An error that depends on what the file holds comes with Sensitive set as it would be in the plan.
func (w *Workspace) Edit(path, old, replacement string, all bool) (Change, error) {
	change, err := w.load(path)
	if err != nil {
		return Change{}, explain(path, err)
	}
	raw, text := change.Before, toLF(change.Before)
	old, replacement = toLF(old), endLinesLike(raw, toLF(replacement))
	switch count := strings.Count(text, old); {
	case !utf8.ValidString(raw) && len(replacement) != utf8.RuneCountInString(replacement): // ASCII is the same in most encodings
		err = errNotUTF8
	case count == 0 && strings.Contains(old, redact.Mark):
		err = fmt.Errorf("old_text has %s, which stands for a secret and is not in the file; choose text beside it", redact.Mark)
	case old == "" || count == 0:
		err = errors.New("old_text is not in the file; read the file and copy the text exactly, with its spaces")
	case !all && strings.Index(text, old) != strings.LastIndex(text, old):
		err = fmt.Errorf("old_text occurs %d times; give more of the text around it, or set replace_all", max(count, 2))
	case len(raw)+count*(len(replacement)-len(old)) > MaxTextBytes:
		err = errTooLarge
	}
	if err != nil {
		return Change{Sensitive: change.Sensitive}, explain(path, err)
	}
	var after strings.Builder
	for {
		kept, rest, found := strings.Cut(text, old)
		if !found {
			change.After, change.Given = after.String()+raw, replacement
			return change, nil
		}
		start := rawLength(raw, len(kept))
		after.WriteString(raw[:start])
		after.WriteString(replacement)
		raw, text = raw[start+rawLength(raw[start:], len(old)):], rest
	}
}

// rawLength returns how many bytes of raw make up the first n of toLF(raw).
func rawLength(raw string, n int) int {
	length := 0
	for range n {
		if strings.HasPrefix(raw[length:], "\r\n") {
			length++
		}
		length++
	}
	return length
}

// endLinesLike gives text, which has LF, the ending that most of model's lines have.
func endLinesLike(model, text string) string {
	if 2*strings.Count(model, "\r\n") > strings.Count(model, "\n") {
		return strings.ReplaceAll(text, "\n", "\r\n")
	}
	return text
}

var errTooLarge = errors.New("it is over the limit of 32 MiB for a file that is changed")

func (w *Workspace) load(path string) (Change, error) {
	file, info, at, err := w.open(path)
	if err != nil {
		return Change{}, err
	}
	defer file.Close()
	switch {
	case info.Size() > MaxTextBytes:
		return Change{}, errTooLarge
	case info.Mode()&0o222 == 0: // the rename in Apply would ignore the mode
		return Change{}, errors.New("it is read-only")
	}
	data := make([]byte, info.Size())
	if _, err := io.ReadFull(file, data); err != nil {
		return Change{}, err
	}
	change := Change{Path: at.path, Sensitive: w.IsSensitive(path), existing: info, encoding: encodingOf(data)}
	if change.Before, err = change.encoding.NewDecoder().String(string(data)); err != nil {
		return Change{}, err
	}
	if isBinary(change.Before[:min(len(change.Before), sniffBytes)]) {
		return Change{}, errBinary
	}
	if again, err := change.encoding.NewEncoder().String(change.Before); err != nil || again != string(data) {
		return Change{}, errors.New("it is not in the encoding that its byte-order mark names, so a change would damage it")
	}
	return change, nil
}

// encodingOf returns the encoding that writes the same byte-order mark again.
func encodingOf(data []byte) encoding.Encoding {
	switch {
	case bytes.HasPrefix(data, []byte("\xef\xbb\xbf")):
		return unicode.UTF8BOM
	case bytes.HasPrefix(data, []byte("\xff\xfe")):
		return unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)
	case bytes.HasPrefix(data, []byte("\xfe\xff")):
		return unicode.UTF16(unicode.BigEndian, unicode.UseBOM)
	}
	return encoding.Nop
}

// Apply makes a change, with any folders that it needs. A reader, and the disk
// after a crash, has the old file or the new one. The mode stays.
func (w *Workspace) Apply(change Change) (err error) {
	defer func() { err = explain(change.Path, err) }()
	data, err := change.encoding.NewEncoder().String(change.After)
	if err != nil {
		return err
	}
	at, err := w.locate(change.Path, true)
	if err != nil {
		return err
	}
	defer at.parent.Close()
	if _, err := w.stat(at.parent, at.name); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	pending, err := renameio.NewPendingFile(at.name, renameio.WithRoot(at.parent), renameio.WithPermissions(0o666), renameio.WithExistingPermissions())
	if err != nil {
		return err
	}
	defer pending.Cleanup() //nolint:errcheck // the error that led here says more
	if !change.Creates() {
		owner := change.existing.Sys().(*syscall.Stat_t)
		_ = pending.Chown(int(owner.Uid), int(owner.Gid)) // only root may give a file away
	}
	if _, err := pending.WriteString(data); err != nil {
		return err
	}
	if err := pending.CloseAtomicallyReplace(); err != nil {
		return err
	}
	folder, err := at.parent.Open(".")
	if err != nil {
		return err
	}
	defer folder.Close()
	return folder.Sync()
}
