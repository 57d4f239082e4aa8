package console_test

import (
	"context"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/skein/skein"
	"github.com/skein/skein/client"
	"github.com/skein/skein/events"
	"github.com/skein/skein/natsconf"
)

// replay sends a visitor's present cookie to a site, from a browser that never signs out.
func (v visitor) replay() func(*site) page {
	value := v.http.Jar.Cookies(must(url.Parse(v.address)))[0].Value
	return func(s *site) page {
		return s.stranger().get("/", "Cookie", "skein-"+must(url.Parse(s.address)).Port()+"="+value)
	}
}

func (s *site) tryLink(link string) page { return s.stranger().get(must(url.Parse(link)).RequestURI()) }

func TestSignOutEndsTheSessionOnEveryNode(t *testing.T) {
	t.Parallel()
	own := ownNATS(t)
	var sites []*site
	for range 2 {
		config := newConfig(t)
		config.NATS = &skein.NATSConfig{URL: own.ClientURL()}
		must(0, os.WriteFile(filepath.Join(config.Data, "console.secret"), []byte(strings.Repeat("s", 32)), 0o600))
		sites = append(sites, start(t, config))
	}
	first, second := sites[0], sites[1]
	link := first.node.ConsoleURL()
	admin, other := first.open(link), first.open(first.node.ConsoleURL())
	cookie := admin.replay()
	cookie(second).is(http.StatusOK)
	second.tryLink(link).is(http.StatusUnauthorized, "works once")
	admin.get(strings.TrimPrefix(link, first.address)).is(http.StatusOK)
	shown := regexp.MustCompile(`/\?token=\w+`).FindAllString(admin.get("/nodes").body, -1)
	colleague := first.open(shown[0])

	admin.post("/sign-out", "").is(http.StatusUnauthorized)
	for _, s := range sites {
		cookie(s).is(http.StatusUnauthorized)
		s.tryLink(link).is(http.StatusUnauthorized)
		s.tryLink(shown[1]).is(http.StatusUnauthorized)
	}
	other.get("/").is(http.StatusOK)
	colleague.get("/").is(http.StatusOK)
}

func TestSessionsSurviveARestart(t *testing.T) {
	t.Parallel()
	config := newConfig(t)
	s := start(t, config)
	link := s.node.ConsoleURL()
	v := s.open(link)
	replaced := v.replay()
	v.get(strings.TrimPrefix(s.link(natsconf.Client), s.address)).is(http.StatusOK, ">client<")
	live := v.replay()
	must(0, s.node.Stop(context.Background()))

	s = start(t, config)
	live(s).is(http.StatusOK)
	replaced(s).is(http.StatusUnauthorized)
	s.tryLink(link).is(http.StatusUnauthorized)
}

func TestALinkOpenedAtOnceLetsOneBrowserIn(t *testing.T) {
	t.Parallel()
	s := start(t, newConfig(t))
	link := s.node.ConsoleURL()
	var browsers sync.WaitGroup
	var admitted atomic.Int32
	for range 8 {
		browsers.Go(func() {
			if s.tryLink(link).status == http.StatusOK {
				admitted.Add(1)
			}
		})
	}
	if browsers.Wait(); admitted.Load() != 1 {
		t.Errorf("%d browsers got in", admitted.Load())
	}
}

func (s *site) signals(id string) (count int) {
	for event, err := range s.Events(s.Context(), id, 0) {
		if _, is := must(event, err).Body.(*events.SignalReceived); is {
			count++
		}
	}
	return count
}

func TestAFormSentTwiceActsOnce(t *testing.T) {
	t.Parallel()
	s := start(t, newConfig(t))
	v := s.as(natsconf.Client)
	key := func(path string) string {
		return "&key=" + regexp.MustCompile(`name="key" value="(\w+)"`).FindStringSubmatch(v.get(path).body)[1]
	}
	twice := func(path, form string) string {
		first, second := v.post(path, form).is(http.StatusOK).thread(), v.post(path, form).is(http.StatusOK).thread()
		if first != second {
			t.Errorf("%s made the threads %s and %s", path, first, second)
		}
		must(s.Wait(t.Context(), first))
		return first
	}
	same := key("/")
	id := twice("/threads", "goal=Hello"+same)
	twice("/threads", "goal=Edited"+same)
	twice("/threads", "goal=Hello"+key("/"))
	twice("/threads/"+id+"/fork", "at=1"+key("/threads/"+id))
	twice("/threads/"+id+"/signal", "signal=inject&text=More"+key("/threads/"+id))
	if threads := must(s.ThreadPage(t.Context(), client.Filter{})).Threads; len(threads) != 4 || s.signals(id) != 1 {
		t.Errorf("%d threads and %d messages, want 4 and 1", len(threads), s.signals(id))
	}
}

func TestSigningInWithAKey(t *testing.T) {
	t.Parallel()
	s := start(t, newConfig(t))
	signIn := func(v visitor, request client.KeyRequest) page {
		return v.post("/sign-in", "back=//other.invalid/x&secret="+url.QueryEscape(must(s.CreateKey(t.Context(), request)).Secret))
	}
	s.stranger().post("/sign-in", "secret=wrong").is(http.StatusUnauthorized)
	for _, limited := range []client.KeyRequest{
		{Name: "tool", Role: natsconf.Tool}, {Name: "owned", Role: natsconf.Client, Owner: "o"}, {Name: "narrow", Role: natsconf.Client, Agents: []string{"default"}},
	} {
		signIn(s.stranger(), limited).is(http.StatusUnauthorized, "the console shows every thread")
	}
	v := s.stranger()
	signIn(v, client.KeyRequest{Name: "day-shift", Role: natsconf.Approver}).is(http.StatusOK, "No threads yet")
	v.post("/name", "name=other").is(http.StatusBadRequest)
	v.get("/nodes").is(http.StatusOK).lacks("token=")
	s.as(natsconf.Admin).post("/keys/revoke", "name=day-shift").is(http.StatusOK, "narrow").lacks("day-shift")
	v.get("/").is(http.StatusUnauthorized)
}
