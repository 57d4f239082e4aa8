package oauth

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/auth"
)

// callback is the address on this machine to which the browser returns after a login.
type callback struct {
	url      string
	listener net.Listener
	browser  Browser
	// resource is the name by which the login asked for the server. Refreshes repeat it.
	resource string
}

func listen(port int, browser Browser) (*callback, error) {
	listener, err := net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", port))
	if err != nil {
		return nil, fmt.Errorf("cannot wait for the browser: %w; free the port, or change oauth.callback_port", err)
	}
	host := listener.Addr().String()
	if port != 0 {
		host = fmt.Sprintf("localhost:%d", port) // as other MCP clients have it, so that one registration serves them all
	}
	return &callback{url: "http://" + host + "/callback", listener: listener, browser: browser}, nil
}

func (c *callback) close() { c.listener.Close() }

// fetchCode sends the person to the authorisation server, and waits for its answer.
func (c *callback) fetchCode(ctx context.Context, args *auth.AuthorizationArgs) (*auth.AuthorizationResult, error) {
	page, err := url.Parse(args.URL)
	if err != nil || page.Scheme != "https" && page.Scheme != "http" {
		return nil, errors.New("the server's login page is not a web address")
	}
	c.resource = page.Query().Get("resource")
	state, answers := page.Query().Get("state"), make(chan url.Values, 1)
	server := &http.Server{ReadHeaderTimeout: requestTimeout, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Get("state") != state {
			http.Error(w, "This is not the answer to the login that skein is waiting for.", http.StatusBadRequest)
			return
		}
		const text = "You can close this page, and return to the terminal.\n"
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		w.Header().Set("Content-Length", fmt.Sprint(len(text)))
		fmt.Fprint(w, text)
		_ = http.NewResponseController(w).Flush() // the answer counts even if the browser has gone
		select {
		case answers <- r.URL.Query():
		default:
		}
	})}
	go server.Serve(c.listener) //nolint:errcheck // it ends only when it is closed
	defer server.Close()
	c.browser.Open(args.URL)

	var answer url.Values
	select {
	case answer = <-answers:
	case pasted := <-c.browser.Pasted:
		address, err := url.Parse(strings.TrimSpace(pasted))
		if err != nil || address.Query().Get("state") != state {
			return nil, fmt.Errorf("that is not the address that this login led to; try again, and paste all of the one that starts with %s", c.url)
		}
		answer = address.Query()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if answer.Get("code") == "" {
		return nil, fmt.Errorf("the login was refused: %.300s", strings.TrimSpace(answer.Get("error")+" "+answer.Get("error_description")))
	}
	return &auth.AuthorizationResult{Code: answer.Get("code"), State: state, Iss: answer.Get("iss")}, nil
}
