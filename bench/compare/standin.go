package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"

	"github.com/skein/skein/bench/compare/workload"
)

const (
	tokenBytes     = 4
	chunksPerWrite = 10
)

// startStandIn serves the model and the tool. It shares the machine with the runtimes, so it does as little as it can.
func startStandIn() *httptest.Server {
	routes := http.NewServeMux()
	routes.HandleFunc("POST /v1/chat/completions", streamReply)
	routes.HandleFunc("POST /mcp", answerMCP)
	return httptest.NewServer(routes)
}

// streamReply sends a chunk for each token, and calls the tool until the request has enough results.
func streamReply(w http.ResponseWriter, r *http.Request) {
	request, err := io.ReadAll(r.Body)
	if err != nil {
		return
	}
	const open, end = `data: {"id":"chatcmpl-1","object":"chat.completion.chunk","created":1,"model":"stand-in","choices":[{"index":0,"delta":`, "\n\n"
	w.Header().Set("Content-Type", "text/event-stream")
	var stream []byte
	for text, chunks := workload.Text(workload.ReplyBytes), 1; text != ""; text, chunks = text[tokenBytes:], chunks+1 {
		stream = append(append(append(stream, open+`{"content":"`...), text[:tokenBytes]...), `"},"finish_reason":null}]}`+end...)
		if chunks%chunksPerWrite == 0 {
			_, _ = w.Write(stream) // a client that has left reports that itself
			_ = http.NewResponseController(w).Flush()
			stream = stream[:0]
		}
	}
	last := `{},"finish_reason":"stop"`
	if turn := bytes.Count(request, []byte(`"tool_call_id"`)); turn < workload.Turns {
		last = fmt.Sprintf(`{"tool_calls":[{"index":0,"id":"call_%d","type":"function","function":{"name":"tool__step","arguments":"{\"n\":%[1]d}"}}]},`+
			`"finish_reason":"tool_calls"`, turn)
	}
	_, _ = fmt.Fprintf(w, open+`%s}],"usage":{"prompt_tokens":%d,"completion_tokens":%d}}`+end+"data: [DONE]"+end,
		last, len(request)/tokenBytes, workload.ReplyBytes/tokenBytes)
}

// answerMCP is a server with no sessions and one tool.
func answerMCP(w http.ResponseWriter, r *http.Request) {
	var message struct {
		ID     json.RawMessage `json:"id"`
		Method string          `json:"method"`
	}
	if err := json.NewDecoder(r.Body).Decode(&message); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	if message.ID == nil { // a notification
		w.WriteHeader(http.StatusAccepted)
		return
	}
	var outcome string
	switch message.Method {
	case "tools/call":
		outcome = `"result":{"content":[{"type":"text","text":"` + workload.Text(workload.ResultBytes) + `"}]}`
	case "tools/list":
		outcome = `"result":{"tools":[{"name":"step","inputSchema":{"type":"object","properties":{"n":{"type":"integer"}}}}]}`
	case "initialize":
		outcome = `"result":{"protocolVersion":"2025-11-25","serverInfo":{"name":"stand-in","version":"1"},"capabilities":{"tools":{}}}`
	default:
		outcome = `"error":{"code":-32601,"message":"no such method"}`
	}
	w.Header().Set("Content-Type", "application/json")
	_, _ = io.WriteString(w, `{"jsonrpc":"2.0","id":`+string(message.ID)+","+outcome+"}")
}
