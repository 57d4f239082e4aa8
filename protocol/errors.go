package protocol

import (
	"errors"
	"fmt"
)

// Code is the class of an Error. It is an error itself, so that
// errors.Is(err, ErrNotFound) holds on both sides of the wire.
type Code string

// The codes.
const (
	ErrInvalid     Code = "invalid"
	ErrNotFound    Code = "not_found"
	ErrConflict    Code = "conflict"
	ErrTooLarge    Code = "too_large"
	ErrBusy        Code = "busy"
	ErrUnavailable Code = "unavailable"
	// ErrUnauthorized says that a key or a token is missing, unknown, expired or revoked.
	ErrUnauthorized Code = "unauthorized"
	// ErrForbidden says that the caller is known, and may not do this.
	ErrForbidden Code = "forbidden"
	// ErrOverLimit says that an owner has reached a limit on requests or on spending.
	ErrOverLimit Code = "over_limit"
	// ErrDamaged says that stored data is lost. Asking again does not help.
	ErrDamaged Code = "damaged"
)

func (c Code) Error() string { return string(c) }

// Errorf returns an Error of this code.
func (c Code) Errorf(format string, args ...any) *Error {
	return &Error{Code: c, Message: fmt.Sprintf(format, args...)}
}

// Error is a refused request.
type Error struct {
	Code    Code   `json:"code"`
	Message string `json:"message"`
}

func (e *Error) Error() string { return e.Message }

// Unwrap returns the code.
func (e *Error) Unwrap() error { return e.Code }

// AsError converts any error to the form that is sent in a reply. An error with no code
// is a problem of the node and not of the request, so it becomes ErrUnavailable.
func AsError(err error) *Error {
	code := ErrUnavailable
	errors.As(err, &code)
	return &Error{Code: code, Message: err.Error()}
}

// ErrorReply is the body of a reply that refuses.
type ErrorReply struct {
	Error *Error `json:"error"`
}
