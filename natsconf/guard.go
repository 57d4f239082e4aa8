package natsconf

import (
	"encoding/json"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/micro"

	"github.com/skein/skein/protocol"
)

// The guard answers the requests that accounts alone cannot judge or explain.
const (
	guardPrefix  = "skein.guard."
	refusePrefix = guardPrefix + "refuse."
	checkPrefix  = guardPrefix + "consumer."
	consumerAPI  = "$JS.API.CONSUMER."
)

// guard serves on a connection to the node's account for as long as that is open.
func guard(nc *nats.Conn) error {
	const queue = "guard"
	_, errRefuse := nc.QueueSubscribe(refusePrefix+">", queue, refuse)
	_, errCheck := nc.QueueSubscribe(checkPrefix+">", queue, func(msg *nats.Msg) {
		_ = msg.Respond(createConsumer(nc, msg)) // if the requester is gone, there is nobody to tell
	})
	return errors.Join(errRefuse, errCheck, nc.Flush())
}

// refuse tells a role what it lacks. "No responders" would look like a node that is down.
func refuse(msg *nats.Msg) {
	subject := strings.TrimPrefix(msg.Subject, refusePrefix)
	needs := "admin.json"
	switch subject {
	case protocol.SubjectApproval:
		needs = "approver.json or admin.json"
	case protocol.SubjectComplete:
		needs = "tool.json or admin.json"
	}
	refusal := protocol.ErrInvalid.Errorf("permission denied: these credentials may not use %q; use those in %s", subject, needs)
	_ = msg.RespondMsg(&nats.Msg{ // as above
		Header: nats.Header{micro.ErrorCodeHeader: {string(refusal.Code)}, micro.ErrorHeader: {refusal.Message}},
		Data:   protocol.Marshal(protocol.ErrorReply{Error: refusal}),
	})
}

// createConsumer passes a request for a durable pull consumer on to JetStream.
// A push consumer delivers inside the node's account, to any subject that its
// creator names: the log, a tool, or one that only an admin may use.
func createConsumer(nc *nats.Conn, msg *nats.Msg) []byte {
	// The server's own type and decoder, so that the two cannot read one request differently.
	var request server.CreateConsumerRequest
	err := json.Unmarshal(msg.Data, &request)
	if config := request.Config; err != nil || config.Durable == "" || config.DeliverSubject != "" || config.Direct || config.Sourcing {
		return jetStreamError(http.StatusForbidden, "only durable pull consumers are allowed on "+protocol.ResultsStream+
			"; set a durable name and no deliver subject")
	}
	reply, err := nc.Request(consumerAPI+strings.TrimPrefix(msg.Subject, checkPrefix), msg.Data, 5*time.Second)
	if err != nil {
		return jetStreamError(http.StatusServiceUnavailable, "JetStream did not answer ("+err.Error()+"); try again")
	}
	return reply.Data
}

func jetStreamError(status int, description string) []byte {
	return protocol.Marshal(server.ApiResponse{
		Type:  server.JSApiConsumerCreateResponseType,
		Error: &server.ApiError{Code: status, ErrCode: uint16(server.JSBadRequestErr), Description: description},
	})
}
