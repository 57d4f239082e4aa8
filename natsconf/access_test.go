package natsconf

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nats.go/micro"

	"github.com/skein/skein/protocol"
)

// patience bounds a wait for something that must happen.
const patience = 20 * time.Second

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t testing.TB, try func() error) {
	t.Helper()
	deadline := time.Now().Add(2 * patience)
	for err := try(); err != nil; err = try() {
		if time.Now().After(deadline) {
			t.Fatal(err)
		}
		time.Sleep(20 * time.Millisecond)
	}
}

// site is a deployment with a stand-in for a node, which answers each request with the subject that it heard.
type site struct {
	node    *nats.Conn
	js      jetstream.JetStream
	context func(Role) Context
}

func newSite(t *testing.T, node *nats.Conn, replicas int, context func(Role) Context) site {
	t.Cleanup(node.Close)
	s := site{node, must(jetstream.New(node, jetstream.WithDefaultTimeout(time.Second))), context}
	for name, subject := range map[string]string{
		"GOALS": protocol.SubjectGoals, "LOG": "skein.log.>", protocol.ResultsStream: protocol.ResultsPrefix + ">",
	} {
		eventually(t, func() error {
			_, err := s.js.CreateStream(t.Context(), jetstream.StreamConfig{Name: name, Subjects: []string{subject}, Replicas: replicas})
			return err
		})
	}
	service := must(micro.AddService(node, micro.Config{Name: "skein", Version: "1.0.0"}))
	for _, subject := range []string{"skein.api.>", "skein.admin.>"} {
		check(t, service.AddEndpoint("echo", micro.HandlerFunc(func(r micro.Request) { _ = r.Respond([]byte(r.Subject())) }), micro.WithEndpointSubject(subject)))
	}
	client := s.connect(t, Client)
	eventually(t, func() error { _, err := client.Request(protocol.AdminPrefix+"x", nil, time.Second); return err })
	eventually(t, func() error {
		_, err := s.connect(t, Admin).Request(protocol.SubjectReset, nil, time.Second)
		return err
	})
	return s
}

func (s site) connect(t *testing.T, role Role) *nats.Conn {
	nc := must(s.context(role).Connect(nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {})))
	t.Cleanup(nc.Close)
	return nc
}

// serveTool returns the calls that a tool gets. It answers the first, which shows that the node can reach it.
func (s site) serveTool(t *testing.T) *nats.Subscription {
	calls := must(s.connect(t, Tool).SubscribeSync("tools.>"))
	eventually(t, func() error {
		answered := make(chan error, 1)
		go func() { _, err := s.node.Request("tools.ready", nil, patience); answered <- err }()
		for {
			select {
			case err := <-answered:
				return err
			default:
				if call, err := calls.NextMsg(10 * time.Millisecond); err == nil {
					check(t, call.Respond(nil))
				}
			}
		}
	})
	return calls
}

// denied reports whether the server has refused an operation on subject.
func denied(nc *nats.Conn, subject string) bool {
	return nc.Flush() == nil && errors.Is(nc.LastError(), nats.ErrPermissionViolation) && strings.Contains(nc.LastError().Error(), `"`+subject+`"`)
}

const refused = "refused"

// ask returns the reply's body, or refused for each of the ways in which a requester is told no.
func ask(t *testing.T, nc *nats.Conn, subject string) string {
	t.Helper()
	inbox := must(nc.SubscribeSync(nats.NewInbox()))
	check(t, nc.PublishRequest(subject, inbox.Subject, nil))
	if denied(nc, subject) || denied(nc, "forged."+subject) {
		return refused
	}
	reply, err := inbox.NextMsg(patience)
	switch {
	case errors.Is(err, nats.ErrNoResponders):
		return refused
	case err != nil:
		t.Fatalf("%s: %v", subject, err)
	case reply.Header.Get(micro.ErrorCodeHeader) != "" && strings.Contains(string(reply.Data), "permission denied"):
		return refused
	}
	return string(reply.Data)
}

// apiSubjects come from the source, so that a new one cannot be left out of the grants.
func apiSubjects(t *testing.T) []string {
	var subjects []string
	for _, match := range regexp.MustCompile(`"(skein\.(?:api|admin)\.[a-z_.]*[a-z])"`).FindAllSubmatch(must(os.ReadFile("../protocol/subjects.go")), -1) {
		subjects = append(subjects, string(match[1]))
	}
	if !slices.Contains(subjects, protocol.SubjectRun) {
		t.Fatal("the subjects have moved")
	}
	return subjects
}

var (
	feeds = []string{protocol.ResultsPrefix + "t1", protocol.EventsPrefix + "t1", protocol.TextPrefix + "t1"}

	private = append([]string{
		"skein.log.t1", "tools.charge", "skein.guard.consumer.CREATE.LOG", "skein.api.unheard",
		"$JS.API.STREAM.NAMES", "$JS.API.STREAM.CREATE.NEW", "$JS.API.STREAM.INFO.LOG", "$JS.API.STREAM.MSG.GET.LOG", "$JS.API.DIRECT.GET.LOG",
		"$JS.API.STREAM.DELETE.SKEIN_RESULTS", "$JS.API.STREAM.PURGE.SKEIN_RESULTS", "$JS.API.STREAM.UPDATE.SKEIN_RESULTS",
		"$JS.API.STREAM.MSG.DELETE.SKEIN_RESULTS", "$JS.API.STREAM.SNAPSHOT.SKEIN_RESULTS",
		"$JS.API.CONSUMER.CREATE.LOG.c", "$JS.API.CONSUMER.DELETE.GOALS.c", "$JS.API.CONSUMER.MSG.NEXT.GOALS.c",
		"$JS.ACK.GOALS.c.1.1.1.1.0", "$JS.ACK.GOALS.c.SKEIN_RESULTS.1.1.1.0", "$KV.leases.p1",
		"$SYS.REQ.USER.INFO", "$SYS.REQ.SERVER.PING.CONNZ",
	}, feeds...)
)

// heardAs is the table of access, stated apart from the code that makes it.
func heardAs(role Role, subject string) string {
	switch {
	case subject == "skein.api.complete":
		return map[Role]string{Client: refused, Approver: refused, Tool: subject, Admin: subject}[role]
	case role == Tool, slices.Contains(private, subject):
		return refused
	case subject == "skein.api.approval":
		return map[Role]string{Client: refused, Approver: subject, Admin: "skein.admin.approval"}[role]
	case strings.HasPrefix(subject, "skein.admin.") && role != Admin:
		return refused
	}
	return subject
}

// testAccess holds for every deployment.
func testAccess(t *testing.T, s site) {
	t.Run("requests", s.testRequests)
	t.Run("subscriptions", s.testSubscriptions)
	t.Run("reply subjects", s.testReplySubjects)
	t.Run("replies are private", s.testRepliesArePrivate)
	t.Run("goals", s.testGoals)
	t.Run("discovery", s.testDiscovery)
	t.Run("consumers", s.testConsumers)
	t.Run("credentials", s.testCredentials)
}

func (s site) testRequests(t *testing.T) {
	s.serveTool(t)
	for _, role := range Roles() {
		nc := s.connect(t, role)
		for _, subject := range append(apiSubjects(t), private...) {
			if got, want := ask(t, nc, subject), heardAs(role, subject); got != want {
				t.Errorf("%s asks %s: got %s, want %s", role, subject, got, want)
			}
		}
	}
	for _, subject := range []string{protocol.SubjectGoals, "$JS.API.INFO", "$JS.API.CONSUMER.NAMES.SKEIN_RESULTS", "$SRV.PING"} {
		if got := ask(t, s.connect(t, Tool), subject); got != refused {
			t.Errorf("tool asks %s: got %s", subject, got)
		}
	}
}

func (s site) testSubscriptions(t *testing.T) {
	for _, role := range Roles() {
		nc := s.connect(t, role)
		for _, subject := range append([]string{">", "skein.>", "skein.log.>", "skein.api.run", "skein.goals", "_R_.>", "forged.>", "nowhere.>", "tools.charge"}, feeds...) {
			must(nc.SubscribeSync(subject))
			want := slices.Contains(feeds, subject)
			if role == Tool {
				want = subject == "tools.charge"
			}
			if got := !denied(nc, subject); got != want {
				t.Errorf("%s subscribes to %s: allowed is %t", role, subject, got)
			}
		}
	}
}

// A responder writes wherever the requester says, and so does the server when it traces a message.
func (s site) testReplySubjects(t *testing.T) {
	calls := s.serveTool(t)
	must(s.js.CreateConsumer(t.Context(), protocol.ResultsStream, jetstream.ConsumerConfig{Durable: "aimed"}))
	responders := []string{
		protocol.SubjectThread, protocol.SubjectComplete, protocol.SubjectGoals, "skein.admin.harmless", "$SRV.PING", "$SYS.REQ.USER.INFO", "$JS.API.INFO",
		"$JS.API.CONSUMER.CREATE.SKEIN_RESULTS.c", "$JS.API.CONSUMER.MSG.NEXT.SKEIN_RESULTS.aimed",
	}
	for _, role := range Roles() {
		targets := append([]string{"skein.log.t1", "tools.charge", "_GR_.tools.charge"}, feeds...)
		for _, subject := range []string{protocol.SubjectReset, protocol.SubjectApproval} {
			if heardAs(role, subject) == refused {
				targets = append(targets, subject)
			}
		}
		// Whatever reaches a target, in the node's account or in the role's own, lands here.
		landed := make(chan *nats.Msg, 1000)
		nc, watcher := s.connect(t, role), s.connect(t, role)
		for _, target := range targets {
			defer must(s.node.ChanSubscribe(target, landed)).Unsubscribe() //nolint:errcheck // the connection outlives the test
			must(watcher.ChanSubscribe(target, landed))
		}
		check(t, errors.Join(s.node.Flush(), watcher.Flush()))
		for _, responder := range responders {
			if strings.Contains(responder, "MSG.NEXT") {
				for range targets {
					must(s.js.Publish(t.Context(), protocol.ResultsPrefix+"other", nil))
				}
			}
			for _, target := range targets {
				check(t, nc.PublishRequest(responder, target, nil))
				check(t, nc.PublishMsg(&nats.Msg{Subject: responder, Header: nats.Header{"Nats-Trace-Dest": {target}}}))
				check(t, nc.Publish(target, nil))
			}
			must(s.js.Publish(t.Context(), protocol.ResultsPrefix+"other", nil))
			ask(t, nc, responder) // its answer follows those to the requests above
		}
		check(t, errors.Join(s.node.Flush(), watcher.Flush()))
		for len(landed) > 0 {
			msg := <-landed
			t.Errorf("%s wrote to %s: %.200s", role, msg.Sub.Subject, msg.Data)
		}
		watcher.Close()
	}
	check(t, s.node.Publish("tools.last", nil))
	if call := must(calls.NextMsg(patience)); call.Subject != "tools.last" {
		t.Errorf("a role called %s: %.200s", call.Subject, call.Data)
	}
	if state := must(s.js.Stream(t.Context(), "LOG")).CachedInfo().State; state.LastSeq != 0 {
		t.Errorf("roles wrote %d messages to the log", state.LastSeq)
	}
}

func (s site) testRepliesArePrivate(t *testing.T) {
	overheard := map[Role]*nats.Subscription{}
	for _, role := range Roles() {
		nc := s.connect(t, role)
		overheard[role] = must(nc.SubscribeSync("_INBOX.private.>"))
		check(t, nc.Flush())
	}
	overheard[node] = must(s.node.SubscribeSync("_INBOX.private.>"))
	for _, role := range callers() {
		check(t, s.connect(t, role).PublishRequest(protocol.SubjectThread, "_INBOX.private."+string(role), nil))
		if got := must(overheard[role].NextMsg(patience)).Subject; got != "_INBOX.private."+string(role) {
			t.Errorf("%s read %s", role, got)
		}
	}
	for role, sub := range overheard {
		if count, _, _ := sub.Pending(); count > 0 {
			t.Errorf("%s read %d replies of others", role, count)
		}
	}
}

func (s site) testGoals(t *testing.T) {
	goals := must(s.js.Stream(t.Context(), "GOALS"))
	for _, role := range callers() {
		nc, before := s.connect(t, role), must(goals.Info(t.Context())).State.LastSeq
		check(t, nc.Publish(protocol.SubjectGoals, []byte("plain")))
		ack := must(must(jetstream.New(nc)).Publish(t.Context(), protocol.SubjectGoals, []byte("requested")))
		if ack.Stream != "GOALS" || ack.Sequence != before+2 {
			t.Errorf("%s: after %d goals and two more, the ack is %+v", role, before, ack)
		}
		for _, feed := range feeds {
			sub := must(nc.SubscribeSync(feed))
			check(t, nc.Flush())
			eventually(t, func() error {
				check(t, s.node.Publish(feed, []byte("from the node")))
				_, err := sub.NextMsg(100 * time.Millisecond)
				return err
			})
		}
	}
}

// `nats micro ls` sends one request and takes a reply from every node.
func (s site) testDiscovery(t *testing.T) {
	second := must(micro.AddService(s.node, micro.Config{Name: "skein", Version: "1.0.0"}))
	defer second.Stop() //nolint:errcheck // the connection outlives the test
	check(t, s.node.Flush())
	for _, role := range callers() {
		nc := s.connect(t, role)
		inbox := must(nc.SubscribeSync(nats.NewInbox()))
		check(t, nc.PublishRequest("$SRV.INFO", inbox.Subject, nil))
		for range 2 {
			if info := must(inbox.NextMsg(patience)); !strings.Contains(string(info.Data), `"name":"skein"`) {
				t.Errorf("%s: %s", role, info.Data)
			}
		}
	}
}

func (s site) testConsumers(t *testing.T) {
	for _, role := range callers() {
		ctx, name := t.Context(), string(role)
		js := must(jetstream.New(s.connect(t, role)))
		must(js.AccountInfo(ctx))
		results := must(js.Stream(ctx, protocol.ResultsStream))
		subject := protocol.ResultsPrefix + "for-" + name
		consumer := must(results.CreateOrUpdateConsumer(ctx, jetstream.ConsumerConfig{Durable: name, FilterSubject: subject}))
		for i := range 3 {
			must(s.js.Publish(ctx, subject, fmt.Append(nil, i)))
		}
		var got []string
		for msg := range must(consumer.Fetch(3)).Messages() {
			got = append(got, msg.Subject()+" "+string(msg.Data()))
			check(t, msg.DoubleAck(ctx))
		}
		if want := []string{subject + " 0", subject + " 1", subject + " 2"}; !slices.Equal(got, want) {
			t.Errorf("%s fetched %q", role, got)
		}
		if info := must(must(results.Consumer(ctx, name)).Info(ctx)); info.AckFloor.Consumer != 3 {
			t.Errorf("%s acknowledged %d of 3", role, info.AckFloor.Consumer)
		}
		var names []string
		for name := range results.ConsumerNames(ctx).Name() {
			names = append(names, name)
		}
		if !slices.Contains(names, name) {
			t.Errorf("%s is not among %q", name, names)
		}
		check(t, results.DeleteConsumer(ctx, name))

		for subject, config := range map[string]string{
			"CREATE.SKEIN_RESULTS.p":         `{"durable_name":"p","deliver_subject":"skein.admin.reset"}`,
			"CREATE.SKEIN_RESULTS.q":         `{"durable_name":"q","deliver_subject":"","Deliver_Subject":"skein.log.t1"}`,
			"DURABLE.CREATE.SKEIN_RESULTS.p": `{"durable_name":"p","deliver_subject":"tools.charge"}`,
			"CREATE.SKEIN_RESULTS":           `{"ack_policy":"explicit"}`,
		} {
			reply := must(js.Conn().Request(consumerAPI+subject, []byte(`{"stream_name":"SKEIN_RESULTS","config":`+config+`}`), patience))
			if !strings.Contains(string(reply.Data), "only durable pull consumers") {
				t.Errorf("%s creates %s: %s", role, config, reply.Data)
			}
		}
		reply := must(js.Conn().Request(consumerAPI+"CREATE.SKEIN_RESULTS.c", []byte(`{"stream_name":"LOG","config":{"durable_name":"c"}}`), patience))
		if !strings.Contains(string(reply.Data), `"error"`) {
			t.Errorf("%s creates a consumer of the log: %s", role, reply.Data)
		}
	}
}

func (s site) testCredentials(t *testing.T) {
	client := s.context(Client)
	for _, user := range [][2]string{{"", ""}, {"client", ""}, {"admin", client.Password}, {"node", client.Password}, {"route", client.Password}} {
		stranger := client
		stranger.User, stranger.Password = user[0], user[1]
		if _, err := stranger.Connect(); !errors.Is(err, nats.ErrAuthorization) {
			t.Errorf("user %q with the wrong password: %v", user[0], err)
		}
	}
}
