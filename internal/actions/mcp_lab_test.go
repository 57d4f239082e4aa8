package actions

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

const (
	labToken   = "lab-token-value"
	labNumbers = `{"id":9007199254740993,"price":1.10}`
)

var longTool = strings.Repeat("long", 25)

// serveLab is an MCP server's process. It speaks HTTP if it is told how, on a listener that it inherits.
func serveLab() {
	if _, err := os.Stat("broken"); err == nil {
		log.Fatal("the lab is broken")
	}
	if err := os.WriteFile("pid", []byte(strconv.Itoa(os.Getpid())), 0o644); err != nil {
		log.Fatal(err)
	}
	server, mode := labServer(), os.Getenv("LAB_HTTP")
	if mode == "" {
		_ = server.Run(context.Background(), &mcp.StdioTransport{}) // until its input closes
		return
	}
	var sessions atomic.Pointer[mcp.StreamableHTTPHandler]
	forget := func() {
		sessions.Store(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{Stateless: mode == "stateless"}))
	}
	forget()
	log.Fatal(http.Serve(inheritedListener(), http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path == "/forget":
			forget()
		case r.Header.Get("Authorization") != "Bearer "+labToken || r.Header.Get("X-Team") != "blue":
			http.Error(w, "who is this?", http.StatusUnauthorized)
		default:
			sessions.Load().ServeHTTP(w, r)
		}
	})))
}

func inheritedListener() net.Listener {
	listener, err := net.FileListener(os.NewFile(3, "listener"))
	if err != nil {
		log.Fatal(err)
	}
	return listener
}

func labServer() *mcp.Server {
	server := mcp.NewServer(&mcp.Implementation{Name: "lab", Version: "1"}, &mcp.ServerOptions{PageSize: 1})
	type request = *mcp.CallToolParamsRaw
	type result = mcp.CallToolResult
	text := func(text string) result { return result{Content: []mcp.Content{&mcp.TextContent{Text: text}}} }
	tool := func(name, parameters string, handle func(request) result) {
		described := &mcp.Tool{Name: name, InputSchema: json.RawMessage(parameters), Annotations: &mcp.ToolAnnotations{ReadOnlyHint: true}}
		server.AddTool(described, func(_ context.Context, r *mcp.CallToolRequest) (*result, error) { return new(handle(r.Params)), nil })
	}
	ownName := func(r request) result { return text(r.Name) }
	for _, name := range []string{"notes.add", "a.b", "a_b", longTool + "1", longTool + "2"} {
		tool(name, anyObject, ownName)
	}
	tool("choice", `{"type":"object","oneOf":[{"properties":{"a":{"type":"string"}},"required":["a"]},{"properties":{"b":{"type":"integer"}},"required":["b"]}]}`, ownName)
	tool("misdescribed", `{"type":"object","properties":{"a":{"type":"text"}}}`, ownName)
	for name, fixed := range map[string]result{
		"fails":       {IsError: true, Content: text("out of reagent").Content},
		"structured":  {StructuredContent: json.RawMessage(labNumbers)},
		"image":       {Content: []mcp.Content{&mcp.TextContent{Text: "A plot."}, &mcp.ImageContent{MIMEType: "image/png", Data: []byte("12345")}}},
		"final":       {Content: text("done").Content, Meta: mcp.Meta{metaTerminate: true}},
		"environment": text(strings.Join(os.Environ(), "\n")),
	} {
		tool(name, anyObject, func(request) result { return fixed })
	}
	tool("echo", anyObject, func(r request) result {
		return text(fmt.Sprint(string(r.Arguments), " ", r.Meta[metaIdempotencyKey], " ", r.Meta[metaLabels], " ", r.Meta[metaOwner]))
	})
	tool("change", anyObject, func(r request) result {
		tool("added", anyObject, ownName)
		server.RemoveTools("image")
		return ownName(r)
	})
	tool("append", anyObject, func(r request) result {
		if err := os.WriteFile("lines", []byte(content(".", "lines")+"line\n"), 0o644); err != nil {
			log.Fatal(err)
		}
		switch string(r.Arguments) {
		case `{"then":"exit"}`:
			os.Exit(1)
		case `{"then":"block"}`:
			time.Sleep(time.Hour)
		}
		return ownName(r)
	})
	server.AddTool(&mcp.Tool{Name: "rejects", InputSchema: json.RawMessage(anyObject)}, func(context.Context, *mcp.CallToolRequest) (*result, error) {
		return nil, errors.New("no such sample")
	})
	return server
}
