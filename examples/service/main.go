// Command service serves one action, charge, to a running node. It shows the
// three things that a service should heed: labels, the idempotency key, and errors.
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"os/signal"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/micro"

	"github.com/skein/skein/natsconf"
	"github.com/skein/skein/protocol"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: service DATA_FOLDER/tool.json")
	}
	nc, err := serve(os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	defer nc.Close()
	log.Print("serving tools.charge")
	interrupted, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	<-interrupted.Done()
}

func serve(credentials string) (*nats.Conn, error) {
	tool, err := natsconf.ReadContext(credentials)
	if err != nil {
		return nil, err
	}
	nc, err := tool.Connect(nats.MaxReconnects(-1))
	if err != nil {
		return nil, err
	}
	_, err = micro.AddService(nc, micro.Config{
		Name: "till", Version: "1.0.0",
		Endpoint: &micro.EndpointConfig{Subject: "tools.charge", Handler: till{}},
	})
	if err != nil {
		nc.Close()
		return nil, err
	}
	return nc, nc.Flush()
}

// till holds receipts by idempotency key. A real service stores the key in the same transaction as the charge.
type till map[string]string

// Handle gets one request at a time.
func (t till) Handle(request micro.Request) {
	receipt, err := t.charge(request.Headers(), request.Data())
	if err != nil {
		err = request.Error("400", err.Error(), nil) // the model is told, and may try something else
	} else {
		err = request.Respond([]byte(receipt))
	}
	if err != nil {
		log.Print(err)
	}
}

func (t till) charge(headers micro.Headers, body []byte) (string, error) {
	// The customer comes from the goal's labels, which a model cannot alter, and not from the arguments, which it writes.
	var labels map[string]string
	if json.Unmarshal([]byte(headers.Get(protocol.HeaderLabels)), &labels) != nil || labels["customer"] == "" {
		return "", fmt.Errorf("the goal has no label %q", "customer")
	}
	var arguments struct {
		Cents int `json:"cents"`
	}
	if err := json.Unmarshal(body, &arguments); err != nil {
		return "", err
	}
	// After a crash the node repeats the call with the same key.
	key := headers.Get(protocol.HeaderIdempotencyKey)
	if t[key] == "" {
		t[key] = fmt.Sprintf("Receipt %d: charged %s %d cents.", len(t)+1, labels["customer"], arguments.Cents)
	}
	return t[key], nil
}
