package httpapi

import (
	"errors"
	"math"
	"net/http"
	"strconv"
	"time"

	"github.com/skein/skein/internal/service"
	"github.com/skein/skein/protocol"
)

// replyTime is how long a client has to read a reply.
const replyTime = 2 * time.Minute

// Status returns the HTTP status of an error's code.
func Status(code protocol.Code) int {
	switch code {
	case protocol.ErrInvalid:
		return http.StatusBadRequest
	case protocol.ErrUnauthorized:
		return http.StatusUnauthorized
	case protocol.ErrForbidden:
		return http.StatusForbidden
	case protocol.ErrNotFound:
		return http.StatusNotFound
	case protocol.ErrConflict, protocol.ErrDamaged: // clients retry a 5xx, which does not help with damage
		return http.StatusConflict
	case protocol.ErrTooLarge:
		return http.StatusRequestEntityTooLarge
	case protocol.ErrBusy, protocol.ErrOverLimit:
		return http.StatusTooManyRequests
	default:
		return http.StatusServiceUnavailable
	}
}

// temporary reports whether the same request may soon succeed.
func temporary(err error) bool {
	code := protocol.AsError(err).Code
	return code == protocol.ErrBusy || code == protocol.ErrOverLimit || code == protocol.ErrUnavailable
}

func reply(w http.ResponseWriter, status int, body []byte) {
	// These fail only if the client has gone.
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(replyTime))
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	w.WriteHeader(status)
	_, _ = w.Write(body)
}

func replyError(w http.ResponseWriter, status int, refusal *protocol.Error) {
	reply(w, status, protocol.Marshal(protocol.ErrorReply{Error: refusal}))
}

func refuse(w http.ResponseWriter, err error) {
	refusal := protocol.AsError(err)
	if over, is := errors.AsType[service.OverLimit](err); is {
		w.Header().Set("Retry-After", strconv.Itoa(int(math.Ceil(over.RetryAfter.Seconds()))))
	} else if temporary(err) {
		w.Header().Set("Retry-After", "1")
	} else if refusal.Code == protocol.ErrUnauthorized {
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	replyError(w, Status(refusal.Code), refusal)
}
