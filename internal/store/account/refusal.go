package account

import (
	"errors"
	"slices"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/skein/skein/internal/retry"
)

// JetStream's codes that its client has no name for.
const (
	codeAccountFull jetstream.ErrorCode = 10002
	codeNoPeers     jetstream.ErrorCode = 10005
	codeMaxStreams  jetstream.ErrorCode = 10027
	codeNoStorage   jetstream.ErrorCode = 10047
	// CodeMaxAckPending refuses a consumer that may hold more unacknowledged messages than the account or the server allows.
	CodeMaxAckPending jetstream.ErrorCode = 10121
)

// permanentCodes depend only on the request and on settings. Full storage and too many consumers
// are not among them: trimming, deletion and expiry make room.
var permanentCodes = []jetstream.ErrorCode{
	jetstream.JSErrCodeBadRequest,
	jetstream.JSErrCodeJetStreamNotEnabledForAccount,
	codeMaxStreams,
	CodeMaxAckPending,
	10025, // invalid JSON
	10052, // invalid stream configuration
	10054, // the message is over the stream's max_msg_size
	10065, // the subjects overlap another stream's
	10074, // several replicas on one server
	10097, // the headers are too large
	10109, // the stream is sealed
	10113, // max_bytes is required
	10120, // the account has no limits for this tier
	10122, // max_bytes is over the account's limit
	10125, // max_batch is over the server's limit
	10174, // atomic batches are disabled
	10177, // a header is not allowed in an atomic batch
	10199, // the atomic batch is over the server's limit
}

// IsPermanent reports whether another attempt would only fail in the same way.
func IsPermanent(err error) bool {
	if api, ok := errors.AsType[*jetstream.APIError](err); ok && slices.Contains(permanentCodes, api.ErrorCode) {
		return true
	}
	return retry.IsPermanent(err)
}
