// Command support is the MCP server of a small shop, with a tool that reads an order and one that refunds it.
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

type orderNumber struct {
	Number int `json:"number" jsonschema:"The order's number"`
}

type order struct {
	Customer string `json:"customer"`
	Item     string `json:"item"`
	Cents    int    `json:"cents"`
}

var orders = map[int]order{17: {Customer: "c42", Item: "teapot", Cents: 2500}}

// find takes the customer from the goal's labels, which a model cannot alter, and not from arguments, which it writes.
func find(request *mcp.CallToolRequest, number int) (order, error) {
	labels, _ := request.Params.Meta["skein/labels"].(map[string]any)
	if o, found := orders[number]; found && labels["customer"] == o.Customer {
		return o, nil
	}
	return order{}, fmt.Errorf("this customer has no order %d", number)
}

func lookUp(_ context.Context, request *mcp.CallToolRequest, in orderNumber) (*mcp.CallToolResult, order, error) {
	o, err := find(request, in.Number)
	return nil, o, err
}

// refund would do harm if it ran twice. skein never repeats a write, even after a crash.
func refund(_ context.Context, request *mcp.CallToolRequest, in orderNumber) (*mcp.CallToolResult, order, error) {
	o, err := find(request, in.Number)
	if err != nil {
		return nil, o, err
	}
	ledger, err := os.OpenFile("refunds.log", os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return nil, o, err
	}
	defer ledger.Close()
	_, err = fmt.Fprintf(ledger, "order %d: %d cents to %s\n", in.Number, o.Cents, o.Customer)
	return nil, o, err
}

func main() {
	server := mcp.NewServer(&mcp.Implementation{Name: "shop", Version: "1.0.0"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "order", Description: "Look up one of the customer's orders."}, lookUp)
	mcp.AddTool(server, &mcp.Tool{Name: "refund", Description: "Refund an order in full."}, refund)
	if err := server.Run(context.Background(), &mcp.StdioTransport{}); err != nil {
		log.Fatal(err)
	}
}
