package actions

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"mime"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"code.dny.dev/ssrf"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
)

const maxFetchBytes = 10 << 20

type fetchArguments struct {
	URL string `json:"url"`
}

func (c *Catalog) fetchAction() Definition {
	client := sync.OnceValue(func() *http.Client {
		allowed, _ := c.config.Fetch.ranges() // New has validated them
		dialer := &net.Dialer{Timeout: 30 * time.Second, Control: addressCheck(allowed)}
		// No proxy: it would do the dialling, out of the check's sight.
		return &http.Client{Transport: &http.Transport{DialContext: dialer.DialContext, ForceAttemptHTTP2: true, DisableKeepAlives: true}}
	})
	return Definition{
		Action: host.Action{
			Name:        "http_fetch",
			Description: "Get the text at an http or https URL.",
			Parameters:  `{"type":"object","properties":{"url":{"type":"string"}},"required":["url"],"additionalProperties":false}`,
			Effect:      host.EffectRead,
		},
		// A URL can carry out whatever the thread has read.
		Permission: events.Ask,
		scope:      fetchScope,
		Timeout:    time.Minute,
		Preview: withArguments(func(_ context.Context, _ Invocation, args fetchArguments) (string, error) {
			_, err := parseWebURL(args.URL)
			return "", err
		}),
		Run: withArguments(func(ctx context.Context, call Invocation, args fetchArguments) (Output, error) {
			text, err := fetch(ctx, client(), call, args.URL)
			return Output{Text: text}, err
		}),
	}
}

// addressCheck judges the address that is about to be dialled, so that neither a name nor a redirect gets round it.
func addressCheck(allowed []netip.Prefix) func(network, address string, _ syscall.RawConn) error {
	public := ssrf.New()
	return func(_, address string, _ syscall.RawConn) error {
		target, err := netip.ParseAddrPort(address)
		if err != nil {
			return err
		}
		ip := target.Addr().Unmap().WithZone("")
		if public.SafeAddr(ip) == nil || slices.ContainsFunc(allowed, func(p netip.Prefix) bool { return p.Contains(ip) }) {
			return nil
		}
		return Errorf(host.ActionDenied, "%s is not a public address; the node's operator can list it in allow_private under [fetch]", ip)
	}
}

func fetch(ctx context.Context, client *http.Client, call Invocation, address string) (string, error) {
	if _, err := parseWebURL(address); err != nil {
		return "", Errorf(host.ActionInvalid, "%v", err)
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return "", err
	}
	request.Header.Set("User-Agent", "skein")
	response, err := client.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	text, err := responseText(response)
	switch {
	case response.StatusCode >= http.StatusMultipleChoices:
		return "", errors.New(strings.TrimSpace("HTTP " + response.Status + "\n" + text))
	case err != nil:
		return "", fmt.Errorf("%s: %w", address, err)
	}
	return call.orNotice(text, "[HTTP "+response.Status+", with no content.]"), nil
}

func responseText(response *http.Response) (string, error) {
	tooLarge := fmt.Errorf("the content is over the limit of %d bytes", maxFetchBytes)
	if response.ContentLength > maxFetchBytes {
		return "", tooLarge
	}
	data, err := io.ReadAll(io.LimitReader(response.Body, maxFetchBytes+1))
	switch {
	case err != nil:
		return "", err
	case len(data) > maxFetchBytes:
		return "", tooLarge
	}
	if kind := http.DetectContentType(data); !strings.HasPrefix(kind, "text/") {
		return "", fmt.Errorf("the content is not text: it is %d bytes of %s", len(data), kind)
	}
	// Text that names no known charset is UTF-8.
	_, parameters, _ := mime.ParseMediaType(response.Header.Get("Content-Type"))
	named, _ := htmlindex.Get(parameters["charset"])
	data, _, err = transform.Bytes(unicode.BOMOverride(cmp.Or(named, unicode.UTF8).NewDecoder()), data)
	return string(data), err
}
