package protocol

import (
	"time"

	"github.com/skein/skein/host"
)

// WebhookReceipt answers a signed webhook. A repeated delivery gets the same one.
type WebhookReceipt struct {
	// ID is the thread that the delivery started, or that got it as an event.
	ID string `json:"id,omitzero"`
	// Ignored says that the delivery is of a type that starts nothing.
	Ignored bool `json:"ignored,omitzero"`
	// Challenge answers Slack's check of the address.
	Challenge string `json:"challenge,omitzero"`
}

// Notification is the body of a webhook that a node sends when a thread has settled.
type Notification struct {
	// Type is the thread's status.
	Type      host.Status `json:"type"`
	Timestamp time.Time   `json:"timestamp"`
	Thread    Thread      `json:"thread"`
}
