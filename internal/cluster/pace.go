package cluster

import (
	"github.com/nats-io/nats.go"

	"github.com/skein/skein/protocol"
)

// pacePrefix is followed by an id of the sender.
const pacePrefix = "cluster.pace."

// SharePace carries the notes by which the nodes keep to one rate of model calls.
// What a node tells, every other node hears, at most once.
func SharePace(conn *nats.Conn, hear func(note []byte)) (tell func(note []byte), stop func(), err error) {
	own := pacePrefix + protocol.NewID()
	subscription, err := conn.Subscribe(pacePrefix+"*", func(msg *nats.Msg) {
		if msg.Subject != own {
			hear(msg.Data)
		}
	})
	tell = func(note []byte) {
		if conn.IsConnected() { // otherwise it would be buffered, and arrive when it is no longer true
			_ = conn.Publish(own, note) // a lost note lets one more call through
		}
	}
	return tell, func() { _ = subscription.Unsubscribe() }, err // that fails only if the connection is closed
}
