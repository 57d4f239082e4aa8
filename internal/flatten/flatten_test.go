package flatten

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"
)

type node struct {
	name string
	next *node
}

func (n *node) String() string { return n.name }

type graph struct {
	nodes        []node
	second, none *node
	held, empty  fmt.Stringer
	byName       map[string][]int
	blank        []byte
	at           time.Time
	share        float64
	set          bool
}

var codec = New[graph](reflect.TypeFor[*node]())

func sample() *graph {
	long := strings.Repeat("long ", 100)
	g := &graph{
		nodes: []node{{name: long}, {name: long}, {name: "short"}}, byName: map[string][]int{"a": {-1, 1 << 40}, "b": nil},
		blank: []byte{}, at: time.Date(2027, 1, 2, 3, 4, 5, 6, time.UTC), share: -0.25, set: true, none: nil, empty: nil,
	}
	loop := &node{name: "loop"}
	loop.next, g.nodes[2].next, g.second, g.held = loop, loop, &g.nodes[1], loop
	return g
}

func TestAGraphKeepsItsShape(t *testing.T) {
	data := codec.Encode(sample())
	g, err := codec.Decode(data)
	if err != nil || !reflect.DeepEqual(g, sample()) {
		t.Fatalf("got %+v, %v", g, err)
	}
	if loop := g.nodes[2].next; g.second != &g.nodes[1] || loop.next != loop || g.held != loop {
		t.Error("pointers to one value point to copies of it")
	}
	if n := bytes.Count(data, []byte(g.second.name)); n != 1 {
		t.Errorf("a shared string is stored %d times", n)
	}
}

func TestBrokenBytesNeverPanic(t *testing.T) {
	data := codec.Encode(sample())
	for i := range data {
		if _, err := codec.Decode(data[:i]); !errors.Is(err, ErrBroken) {
			t.Fatalf("the first %d bytes gave %v", i, err)
		}
		for _, b := range []byte{0, 1, 2, 5, 0x7f, 0xff} {
			changed := bytes.Clone(data)
			changed[i] = b
			if g, err := codec.Decode(changed); (g == nil) == (err == nil) {
				t.Fatalf("with byte %d set to %d, got %v and %v", i, b, g, err)
			}
		}
	}
}

func TestATypeThatCannotBeEncodedIsRefusedAtOnce(t *testing.T) {
	defer func() {
		if refusal := fmt.Sprint(recover()); !strings.Contains(refusal, "func()") {
			t.Errorf("got %s", refusal)
		}
	}()
	New[struct{ deep []map[string]func() }]()
}
