package e2e

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/nats-io/nats.go"
	"golang.org/x/sync/errgroup"

	"github.com/skein/skein/client"
	"github.com/skein/skein/e2e/rig"
	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/testsupport/standin"
	"github.com/skein/skein/natsconf"
	"github.com/skein/skein/protocol"
)

// explorer lists the folder, reads the file that it finds there, and quotes it.
func explorer(r standin.Request) standin.Reply {
	switch last := r.Last().Text; {
	case r.Turn() == 0:
		return standin.Reply{Calls: []standin.Call{{Name: "list_dir", Arguments: `{"path": "."}`}}}
	case r.Turn() == 1 && strings.Contains(last, "Léeme.md"):
		return standin.Reply{Calls: []standin.Call{{Name: "read_file", Arguments: `{"path": "Léeme.md"}`}}}
	default:
		return standin.Reply{Text: "It says: " + last}
	}
}

func TestOnlyAKeyIsNeeded(t *testing.T) {
	eachAPI(t, func(t *testing.T, api standin.API) {
		const question, fact, key = "What does this folder do?", "This folder counts sheep.", "the-users-own-key"
		model, n := standin.Start(t, explorer), rig.NewNode(t, "the node", "")
		prefix := strings.ToUpper(string(api))
		n.Env = []string{prefix + "_API_KEY=" + key, prefix + "_BASE_URL=" + model.BaseURL(api)}
		n.Write("Léeme.md", fact+"\r\n")

		rig.Check(t, os.Remove(n.Path("skein.toml")))
		answer := n.Skein("run", question)
		contains(t, answer, fact)
		if listing := model.Requests()[1].Last().Text; strings.Contains(listing, "data/") {
			t.Errorf("the data folder is listed: %s", listing)
		}
		header := model.Requests()[0].Header
		contains(t, header.Get("Authorization")+header.Get("X-Api-Key"), key)

		n.Configure("")
		n.Start()
		nc, ctx := n.ConnAs(natsconf.Client), rig.Patient(t)
		results, live := rig.Must(nc.SubscribeSync("skein.results.*")), rig.Must(nc.SubscribeSync("skein.events.*"))
		rig.Check(t, nc.Publish("skein.goals", []byte(question)))
		result := nextResult(t, results)
		equal(t, "the status", result.Status, client.StatusCompleted)
		contains(t, result.Answer, fact)

		var seen []client.Event
		for len(seen) < result.Seq {
			message := rig.Must(live.NextMsgWithContext(ctx))
			equal(t, "the subject", message.Subject, "skein.events."+result.ID)
			seen = append(seen, rig.Must(events.Decode(message.Data))...)
		}
		stored := collect(t, n.Client().Events(ctx, result.ID, 0))
		equal(t, "the live events", string(protocol.Marshal(seen)), string(protocol.Marshal(stored)))
		equal(t, "requests", len(model.Requests()), 6)
	})
}

func nextResult(t *testing.T, results *nats.Subscription) (result client.Thread) {
	t.Helper()
	message, err := results.NextMsg(rig.Patience)
	rig.Check(t, err)
	rig.Check(t, protocol.Unmarshal(message.Data, &result))
	equal(t, "the subject", message.Subject, "skein.results."+result.ID)
	return result
}

// enqueue returns once a goal is on disk in skein.goals.
func (s *site) enqueue(nc *nats.Conn, body string) error {
	ack, err := nc.RequestWithContext(s.ctx, "skein.goals", []byte(body))
	if err != nil {
		return err
	}
	return rig.Unless(strings.Contains(string(ack.Data), `"seq"`) && !strings.Contains(string(ack.Data), "error"), "the queue answered %s", ack.Data)
}

func (s *site) stream(name string) protocol.StreamStatus {
	streams := rig.Must(s.c.Status(s.ctx)).Streams
	return streams[slices.IndexFunc(streams, func(s protocol.StreamStatus) bool { return s.Name == name })]
}

// drained returns every thread, once the queue is empty and all have settled.
func (s *site) drained() (threads []client.Thread) {
	s.t.Helper()
	rig.Eventually(s.t, func() error {
		queued := s.stream("SKEIN_GOALS").Messages
		threads = collect(s.t, s.c.Threads(s.ctx, client.Filter{}))
		return rig.Unless(queued == 0 && !slices.ContainsFunc(threads, func(t client.Thread) bool { return !t.Settled() }), "%d goals are queued, beside %+v", queued, threads)
	})
	return threads
}

func goalJSON(id string) string { return string(protocol.Marshal(client.Goal{ID: id, Text: task(id)})) }

func TestTenRequestsWithOneID(t *testing.T) {
	s := start(t, "")
	nc := s.ConnAs(natsconf.Client)
	ask := func() {
		var all errgroup.Group
		for range 5 {
			all.Go(func() error { return s.enqueue(nc, goalJSON("a")) })
			all.Go(func() error {
				ended, err := s.c.Run(s.ctx, client.Goal{ID: "a", Text: task("a")})
				return errors.Join(err, rig.Unless(ended.Answer == "Done.", "got %+v", ended))
			})
		}
		rig.Check(t, all.Wait())
		equal(t, "threads", len(s.drained()), 1)
	}
	ask()
	s.crash()
	nc = s.ConnAs(natsconf.Client)
	ask()
	equal(t, "requests", s.requests("a"), 2)
	s.lab.saw("a")
}

func TestKillWhileGoalsArrive(t *testing.T) {
	const goals = 60
	s := start(t, "")
	for i := range 3 {
		var all errgroup.Group
		nc := s.ConnAs(natsconf.Client)
		for j := range goals / 3 {
			all.Go(func() error { return s.enqueue(nc, task(fmt.Sprint(i, "-", j))) })
		}
		rig.Check(t, all.Wait())
		s.crash()
	}
	threads, texts := s.drained(), map[string]bool{}
	for _, ended := range threads {
		texts[ended.Goal] = true
		equal(t, "the status of "+ended.Goal, ended.Status, client.StatusCompleted)
		if calls := s.lab.count(taskPattern.FindStringSubmatch(ended.Goal)[1]); calls > 1 {
			t.Errorf("%q wrote %d times", ended.Goal, calls)
		}
	}
	equal(t, "threads", len(threads), goals)
	equal(t, "goals with a thread", len(texts), goals)
}

func TestBadGoalsHarmNothing(t *testing.T) {
	s := start(t, "[agents.support]")
	before := s.run("a")
	nc := s.ConnAs(natsconf.Client)
	results := rig.Must(nc.SubscribeSync("skein.results.*"))
	for body, cause := range map[string]string{
		``:                          "empty",
		" \r\n":                     "empty",
		`{"id": "a", "goal": ""}`:   "empty",
		`{"id": "a", "goal": "x`:    "JSON",
		`{"goal": "x", "gaol": 1}`:  "gaol",
		`{"id": "a.b", "goal":"x"}`: `"a.b"`,
		`{"id": "a>", "goal": "x"}`: `"a>"`,
		`{"id": "*", "goal": "x"}`:  `"*"`,
		"caf\xe9":                   "UTF-8",
		`{"id": "a", "goal": "x"}`:  "another goal",
		`{"goal": "x", "budget": {"tokens": -1}}`:     "budget.tokens",
		`{"goal": "x", "budget": {"time": "-1s"}}`:    "-1s",
		`{"goal": "x", "budget": {"usd": 1}}`:         "price",
		`{"goal": "x", "agent": "billing"}`:           "default, support",
		`{"goal": "x", "output_schema": {"type": 3}}`: "output_schema",
	} {
		reply := rig.Must(nc.RequestWithContext(s.ctx, "skein.api.run", []byte(body)))
		var refused protocol.ErrorReply
		if rig.Check(t, protocol.Unmarshal(reply.Data, &refused)); refused.Error == nil {
			t.Fatalf("%q got %s", body, reply.Data)
		}
		contains(t, refused.Error.Message, cause)
		equal(t, "the header's message", reply.Header.Get("Nats-Service-Error") != "", true)

		rig.Check(t, s.enqueue(nc, body))
		result := nextResult(t, results)
		for result.ID == "a" && result.Seq == before.Seq { // the first thread's own result
			result = nextResult(t, results)
		}
		equal(t, "the reason for "+body, result.Reason, host.ReasonInvalidGoal)
		contains(t, result.Detail, cause)
	}
	equal(t, "the events of the thread whose id they used", len(s.log("a")), before.Seq)
	equal(t, "a good goal's status", s.run("b").Status, client.StatusCompleted)
	equal(t, "requests", len(s.model.Requests()), 4)
	s.replays()
}

func TestAQueuedGoalWithNoModel(t *testing.T) {
	t.Parallel()
	n := rig.NewNode(t, "the node", "")
	n.Start()
	nc := n.ConnAs(natsconf.Client)
	results := rig.Must(nc.SubscribeSync("skein.results.*"))
	rig.Check(t, nc.Publish("skein.goals", []byte("Hello")))
	result := nextResult(t, results)
	equal(t, "the status", result.Status, client.StatusFailed)
	contains(t, result.Detail, "OPENAI_API_KEY")
}

func TestAPortInUse(t *testing.T) {
	t.Parallel()
	taken := rig.Must(net.Listen("tcp", "127.0.0.1:0"))
	defer taken.Close()
	n := rig.NewNode(t, "the node", "")
	for _, key := range []string{"listen", "console"} {
		n.Configure(fmt.Sprintf("%s = %q\n", key, taken.Addr()))
		output, status := n.Try("node")
		equal(t, "the status with "+key+" in use", status, 2)
		contains(t, output, taken.Addr().String(), "in use", key)
	}
	n.Configure("")
	n.Start()
}

func TestAnUnwritableDataFolder(t *testing.T) {
	t.Parallel()
	// Root may write anywhere, so the command may have to run as another user, who cannot enter t.TempDir.
	dir := rig.Must(os.MkdirTemp("", "skein-unwritable-"))
	defer os.RemoveAll(dir)
	binary, data := filepath.Join(dir, "skein"), filepath.Join(dir, "data")
	rig.Check(t, errors.Join(os.Chmod(dir, 0o755), os.Link(rig.Binary(), binary), os.Mkdir(data, 0o555)))
	n := rig.NewNode(t, "the node", "")
	for _, folder := range []string{data, filepath.Join(data, "new")} {
		command := n.Command(rig.Patient(t), binary, "threads", "--data", folder)
		if command.Dir = dir; os.Geteuid() == 0 {
			command.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
		}
		output, _ := command.CombinedOutput() // the status tells
		equal(t, "the status", command.ProcessState.ExitCode(), 2)
		contains(t, string(output), folder, "permission denied", "--data")
	}
}
