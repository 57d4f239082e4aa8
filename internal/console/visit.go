package console

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/skein/skein/events"
	"github.com/skein/skein/protocol"
)

const (
	visitTime = 20 * time.Second
	// formBytes fits the largest goal with every byte escaped.
	formBytes = 3*protocol.MaxGoalBytes + 1<<20
	// signInBytes bounds the one form that a stranger may send.
	signInBytes = 16 << 10
)

var errSlow = protocol.ErrUnavailable.Errorf("the node did not answer within %s; try again", visitTime)

// visit is one request. Its sessionID is "" until the visitor has signed in.
type visit struct {
	*console
	backend
	sessionID string
	session   session
	// formKey is the Key of the page that answers.
	formKey string
	ctx     context.Context
	w       http.ResponseWriter
	r       *http.Request
}

func (v *visit) readForm() error {
	limit := int64(formBytes)
	if v.sessionID == "" {
		limit = signInBytes
	}
	v.r.Body = http.MaxBytesReader(v.w, v.r.Body, limit)
	err := v.r.ParseForm()
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return protocol.ErrTooLarge.Errorf("the form is too large; a goal or a message is limited to %d bytes", protocol.MaxGoalBytes)
	} else if err != nil {
		return protocol.ErrInvalid.Errorf("the request cannot be read: %v", err)
	}
	return nil
}

// text returns a field as it was typed. Browsers send each new line as CRLF.
func (v *visit) text(name string) string {
	return strings.ReplaceAll(v.r.Form.Get(name), "\r\n", "\n")
}

// word returns a field without the space around it.
func (v *visit) word(name string) string { return strings.TrimSpace(v.r.Form.Get(name)) }

// idempotencyKey names what a form asks for, so that sending it again does nothing more. A form
// carries a random key until it has been answered. If the visitor edits it meanwhile, it is a new request.
func (v *visit) idempotencyKey() string {
	if v.word("key") == "" {
		return protocol.NewID()
	}
	return strings.ToLower(sign(v.r.URL.Path, v.r.Form.Encode())[:16])
}

func number(name, text string) (int, error) {
	n, err := strconv.Atoi(text)
	if err != nil {
		return 0, protocol.ErrInvalid.Errorf("%s must be a whole number, not %.40q", name, text)
	}
	return n, nil
}

func (v *visit) redirect(address string) error {
	http.Redirect(v.w, v.r, address, http.StatusSeeOther)
	return nil
}

// render sends a page, or nothing if the script already has the same page.
func render[Page any](v *visit, status int, name string, page Page) error {
	var html bytes.Buffer
	if err := v.templates().ExecuteTemplate(&html, name+".html", page); err != nil {
		return err
	}
	// The key is new each time, and is no reason to send a page again.
	tag := strconv.Quote(events.Hash(bytes.ReplaceAll(html.Bytes(), []byte(v.formKey), nil)))
	if status == http.StatusOK && strings.TrimPrefix(v.r.Header.Get("If-None-Match"), "W/") == tag { // a proxy that compresses adds "W/"
		v.w.WriteHeader(http.StatusNotModified)
		return nil
	}
	v.w.Header().Set("ETag", tag)
	v.send(status, "text/html", html.Bytes())
	return nil
}

func (v *visit) send(status int, kind string, body []byte) {
	v.w.Header().Set("Content-Type", kind+"; charset=utf-8")
	v.w.WriteHeader(status)
	_, _ = v.w.Write(body) // the visitor has gone
}

func statusOf(err error) int {
	return cmp.Or(map[protocol.Code]int{
		protocol.ErrInvalid: http.StatusBadRequest, protocol.ErrUnauthorized: http.StatusUnauthorized, protocol.ErrForbidden: http.StatusForbidden,
		protocol.ErrNotFound: http.StatusNotFound, protocol.ErrConflict: http.StatusConflict, protocol.ErrDamaged: http.StatusConflict,
		protocol.ErrTooLarge: http.StatusRequestEntityTooLarge, protocol.ErrBusy: http.StatusTooManyRequests, protocol.ErrOverLimit: http.StatusTooManyRequests,
	}[protocol.AsError(err).Code], http.StatusServiceUnavailable)
}

func isInputError(err error) bool {
	return errors.Is(err, protocol.ErrInvalid) || errors.Is(err, protocol.ErrTooLarge)
}

type errorPage struct {
	frame
	Message string
	// Passing says that the same page may soon work, so the script keeps asking for it.
	SignIn, Passing bool
}

func (v *visit) fail(err error) {
	status := statusOf(err)
	page := errorPage{
		frame: v.bareFrame("", http.StatusText(status)), Message: err.Error(),
		SignIn: status == http.StatusUnauthorized, Passing: status == http.StatusServiceUnavailable && v.r.Method == http.MethodGet,
	}
	if err := render(v, status, "error", page); err != nil {
		http.Error(v.w, err.Error(), http.StatusInternalServerError)
	}
}
