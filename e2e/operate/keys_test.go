package operate

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/skein/skein/client"
	"github.com/skein/skein/e2e/rig"
	"github.com/skein/skein/internal/testsupport/testport"
	"github.com/skein/skein/protocol"
)

// door is a node's HTTP address.
type door struct {
	t       *testing.T
	address string
}

// send makes a request such as "GET /v1/threads".
func (d door) send(key, route, body string) (status int, header http.Header, reply string) {
	method, path, _ := strings.Cut(route, " ")
	request := rig.Must(http.NewRequestWithContext(rig.Patient(d.t), method, "http://"+d.address+path, strings.NewReader(body)))
	request.Header.Set("Authorization", "Bearer "+key)
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	rig.Check(d.t, err)
	defer response.Body.Close()
	return response.StatusCode, response.Header, string(rig.Must(io.ReadAll(response.Body)))
}

func (d door) expect(want int, key, route, body string) string {
	d.t.Helper()
	status, _, reply := d.send(key, route, body)
	if status != want {
		d.t.Fatalf("%s %s should give %d, but gave %d %s", route, body, want, status, reply)
	}
	return reply
}

func (d door) token(key, owner string) string {
	var made client.Token
	rig.Check(d.t, protocol.Unmarshal([]byte(d.expect(http.StatusOK, key, "POST /v1/tokens", `{"owner": "`+owner+`"}`)), &made))
	return made.Token
}

// createKey returns all of stdout, which must be the key alone.
func createKey(node *rig.Node, args ...string) string {
	stdout := rig.Must(node.Command(rig.Patient(node.TB), append([]string{node.Binary, "keys", "create"}, args...)...).Output())
	return strings.TrimSuffix(string(stdout), "\n")
}

func TestKeysAndOwnersAcrossACluster(t *testing.T) {
	const list, run = "GET /v1/threads", "POST /v1/threads?wait=true"
	w := newWorld(t)
	w.workspace = t.TempDir() // a child may run on any node
	var doors []door
	for _, address := range testport.Addresses(4) {
		doors = append(doors, door{t, address})
	}
	keys := func(node int) string {
		return fmt.Sprintf("console = %q\nowners.thrifty.tokens_per_day = 1", doors[node].address)
	}
	members := w.clusterWith(t, keys)
	s := members[0]

	// A key or a token that one node has made works at once on the others.
	doors[1].expect(http.StatusUnauthorized, "skein_key_unknown", list, "")
	web, old := createKey(s.Node, "web", "--role", "client"), createKey(s.Node, "old", "--role", "client")
	oldToken := doors[1].token(old, "bob")
	doors[2].expect(http.StatusOK, oldToken, list, "")
	members[1].Skein("keys", "revoke", "old")
	for _, d := range doors[:3] {
		rig.Eventually(t, func() error {
			status, _, _ := d.send(oldToken, list, "")
			return rig.Unless(status == http.StatusUnauthorized, "the token of a revoked key gives %d", status)
		})
		d.expect(http.StatusUnauthorized, old, list, "")
	}

	// Spending is counted for the whole cluster.
	thrifty := doors[0].token(web, "thrifty")
	doors[1].expect(http.StatusOK, thrifty, run, `{"goal": "hello"}`)
	if status, header, reply := doors[2].send(thrifty, run, `{"goal": "hello"}`); status != http.StatusTooManyRequests || header.Get("Retry-After") == "" {
		t.Errorf("past the limit: %d %v %s", status, header, reply)
	}

	// The person to erase has a key, a token, a family that waits, a fork, a queued goal and two documents. Even the name must go.
	person := "user-" + secret
	personsKey, personsToken, bob := createKey(s.Node, "laptop", "--role", "client", "--owner", person), doors[1].token(web, person), doors[1].token(web, "bob")
	if family := doors[2].expect(http.StatusOK, personsToken, run, `{"goal": "spawn ask `+secret+`"}`); !strings.Contains(family, `"waiting"`) {
		t.Fatalf("it should wait for its child's approval: %s", family)
	}
	doors[1].expect(http.StatusOK, personsKey, run, `{"id": "chat", "goal": "remember `+secret+`"}`)
	doors[2].expect(http.StatusOK, personsToken, "POST /v1/threads/chat/forks", `{"at": 1}`)
	doors[2].expect(http.StatusNotFound, bob, "GET /v1/threads/chat", "")
	doors[2].expect(http.StatusOK, bob, run, `{"id": "chat", "goal": "remember the neighbour"}`)
	s.queue(`{"id": "queued", "goal": "hello ` + secret + `", "owner": "` + person + `"}`)
	rig.Must(s.c.Wait(s.ctx, "queued"))
	s.Skein("memory", "add", "--type", "note", "--title", "walrus", "--scope", "owner:"+person, secret)
	exits(s.Node, 2, "name the owner", "delete", "--owner", "")
	exits(s.Node, 0, "Would delete 5 threads", "delete", "--owner", person, "--dry-run")
	exits(members[1].Node, 0, "Deleted 5 threads", "delete", "--owner", person)
	for i, member := range members {
		doors[i].expect(http.StatusUnauthorized, personsKey, list, "")
		doors[i].expect(http.StatusUnauthorized, personsToken, list, "")
		rig.Eventually(t, func() error {
			files := append(holders(member.Path("data"), secret[6:22]), holders(member.Path("data"), web[len(web)-20:])...)
			return rig.Unless(len(files) == 0, "%v have the person's text, or a key", files)
		})
	}
	equal(t, "threads that are left", len(ids(s.Node)), 2)
	equal(t, "damage", rig.Must(s.c.Verify(s.ctx)).Damage, nil)
	doors[2].expect(http.StatusOK, doors[0].token(web, person), list, "") // the person may come back

	s.Skein("backup", "file")
	single := w.node(t, keys(3))
	single.Skein("restore", s.Path("file"))
	single.Start()
	for key, want := range map[string]int{web: http.StatusOK, old: http.StatusUnauthorized, personsKey: http.StatusUnauthorized, bob: http.StatusUnauthorized} {
		doors[3].expect(want, key, list, "")
	}
	if found := doors[3].expect(http.StatusOK, doors[3].token(web, "bob"), "GET /v1/memory?query=walrus", ""); !strings.Contains(found, "the neighbour") {
		t.Errorf("Bob's memory after the restore: %s", found)
	}
	equal(t, "keys", strings.Count(single.Skein("keys", "list", "--json"), `"name"`), 1)
}
