package natsconf

import (
	"reflect"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// Read returns about so many bytes of a stream's messages after a sequence, as requests to its leader would,
// but without a request and its JSON for each. It returns none unless this server leads the stream. It needs CanScrub.
func (s *Server) Read(stream string, after uint64, bytes int) (messages []*jetstream.RawStreamMsg) {
	account, err := s.nats.Load().LookupAccount(nodeAccount)
	if err != nil {
		return nil
	}
	replica, err := openReplica(account, stream)
	// A cluster's replica has no Raft group for a while after the server starts, and may be behind or damaged.
	if err != nil || s.config.Cluster != nil && (replica.raft == nil || !replica.raft.Leader()) {
		return nil
	}
	replica.writes.RLock()
	defer replica.writes.RUnlock()
	for bytes > 0 {
		stored, _, err := replica.messages.LoadNextMsg(">", true, after+1, new(server.StoreMsg))
		if err != nil {
			break
		}
		fields := reflect.ValueOf(stored).Elem()
		msg := &jetstream.RawStreamMsg{
			Subject: fields.FieldByName("subj").String(), Sequence: fields.FieldByName("seq").Uint(),
			Data: fields.FieldByName("msg").Bytes(), Time: time.Unix(0, fields.FieldByName("ts").Int()).UTC(),
		}
		if header := fields.FieldByName("hdr").Bytes(); len(header) > 0 {
			if msg.Header, err = nats.DecodeHeadersMsg(header); err != nil {
				break
			}
		}
		messages, after, bytes = append(messages, msg), msg.Sequence, bytes-len(msg.Subject)-len(msg.Data)
	}
	return messages
}
