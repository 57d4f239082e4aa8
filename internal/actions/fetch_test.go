package actions

import (
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/skein/skein/host"
)

// TestAddressCheck dials nothing.
func TestAddressCheck(t *testing.T) {
	allowed, err := Fetch{AllowPrivate: []string{"10.1.0.0/16", "192.168.1.5", "fd00::1"}}.ranges()
	must(t, err)
	check := addressCheck(allowed)
	for addresses, want := range map[string]bool{
		"93.184.216.34 2606:2800:220:1::1 10.1.2.3 ::ffff:10.1.2.3 192.168.1.5 fd00::1":                                true,
		"127.0.0.1 127.9.9.9 0.0.0.0 10.2.0.1 172.16.0.1 192.168.1.6 169.254.1.1 100.64.0.1 224.0.0.1 255.255.255.255": false,
		":: ::1 ::ffff:127.0.0.1 fe80::1%eth0 fd00::2 64:ff9b::7f00:1 2002:7f00:1::1 ff02::1":                          false,
	} {
		for address := range strings.FieldsSeq(addresses) {
			if err := check("tcp", netip.AddrPortFrom(netip.MustParseAddr(address), 8080).String(), nil); (err == nil) != want {
				t.Errorf("%s: %v", address, err)
			}
		}
	}
}

func TestFetch(t *testing.T) {
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		switch r.URL.Path {
		case "/moved":
			http.Redirect(w, r, r.URL.Query().Get("to"), http.StatusFound)
		case "/missing":
			http.Error(w, "no such page", http.StatusNotFound)
		default:
			w.Header().Set("Content-Type", r.URL.Query().Get("type"))
			_, _ = io.WriteString(w, map[string]string{
				"/utf8": "\ufeffcafé", "/latin1": "caf\xe9", "/image": "\x89PNG\r\n\x1a\n\x00", "/huge": strings.Repeat("a", maxFetchBytes+1),
			}[r.URL.Path])
		}
	}))
	defer server.Close()

	closed := newCatalog(t, Config{})
	wantResult(t, run(t, closed, "http_fetch", object{"url": server.URL}), host.ActionDenied, "127.0.0.1 is not a public address")
	if requests.Load() > 0 {
		t.Fatal("a refused request arrived")
	}

	c := newCatalog(t, Config{Fetch: Fetch{AllowPrivate: []string{"127.0.0.1"}}})
	get := func(path string) Result { return run(t, c, "http_fetch", object{"url": server.URL + path}) }
	for _, path := range []string{"/utf8", "/latin1?type=text/plain%3Bcharset=ISO-8859-1", "/moved?to=/utf8"} {
		wantOutput(t, get(path), "café")
	}
	wantResult(t, get("/missing"), host.ActionFailed, "HTTP 404 Not Found\nno such page")
	wantResult(t, get("/image"), host.ActionFailed, "image/png")
	wantResult(t, get("/huge"), host.ActionFailed, "over the limit")
	wantResult(t, run(t, c, "http_fetch", object{"url": "file:///notes.txt"}), host.ActionInvalid, "http://")

	t.Run("redirect", func(t *testing.T) {
		listener, err := net.Listen("tcp", "127.0.0.2:0")
		if err != nil {
			t.Skip("this system has only one loopback address")
		}
		other := &httptest.Server{Listener: listener, Config: &http.Server{Handler: server.Config.Handler}}
		other.Start()
		defer other.Close()
		wantResult(t, get("/moved?to="+other.URL+"/utf8"), host.ActionDenied, "127.0.0.2 is not a public address")
	})
}
