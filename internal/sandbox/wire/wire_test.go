package wire

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/google/go-cmp/cmp"

	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/kernel/hostcall"
	"github.com/skein/skein/protocol"
)

// fill sets every field at random, so a field that the layout lacks shows up as a difference.
func fill(r *rand.Rand, v reflect.Value) {
	if v.Type() == reflect.TypeFor[host.Surface]() {
		id := fmt.Sprint(r.IntN(2 * maxSurfaces))
		var action host.Action
		fill(rand.New(rand.NewPCG(uint64(len(id)), uint64(id[0]))), reflect.ValueOf(&action).Elem())
		v.Set(reflect.ValueOf(host.NewSurface(id, []host.Action{action, {Name: id}})))
		return
	}
	switch v.Kind() {
	case reflect.Bool:
		v.SetBool(r.IntN(2) == 0)
	case reflect.Int:
		v.SetInt(int64(r.Uint64()) >> r.IntN(64))
	case reflect.Uint8:
		v.SetUint(r.Uint64N(256))
	case reflect.Float64:
		v.SetFloat(r.NormFloat64())
	case reflect.String:
		v.SetString(strings.Repeat([]string{"a", "é", "\xff\x00"}[r.IntN(3)], r.IntN(100)))
	case reflect.Struct:
		for _, field := range v.Fields() {
			fill(r, field)
		}
	case reflect.Pointer:
		if n := r.IntN(3); n > 0 {
			if v.Set(reflect.New(v.Type().Elem())); n > 1 { // otherwise a pointer to a zero value
				fill(r, v.Elem())
			}
		}
	case reflect.Slice:
		for range r.IntN(3) {
			v.Set(reflect.Append(v, reflect.Zero(v.Type().Elem())))
			fill(r, v.Index(v.Len()-1))
		}
	case reflect.Map:
		if r.IntN(2) == 0 {
			v.Set(reflect.ValueOf(map[string]string{"": "a", fmt.Sprint(r.Int()): ""}))
		}
	default:
		panic("no values of " + v.Type().String())
	}
}

func randomFrame(r *rand.Rand) Frame {
	f := Frame{ID: r.Uint64()}
	call := hostcall.Call{}
	fields := []struct {
		kind  Kind
		field reflect.Value
	}{
		{Load, reflect.ValueOf(&f.Source)}, {StartRun, reflect.ValueOf(&f.Run)}, {StartCode, reflect.ValueOf(&f.Code)},
		{Answer, reflect.ValueOf(&f.Answer)}, {Hello, reflect.ValueOf(&f.Protections)}, {Fault, reflect.ValueOf(&f.Fault)},
		{Calls, reflect.ValueOf(&call)}, {Abort, reflect.ValueOf(new(bool))},
	}
	chosen := fields[r.IntN(len(fields))]
	fill(r, chosen.field.Elem())
	if f.Kind = chosen.kind; f.Kind == Calls {
		call.Kind = hostcall.Note
		f.Calls = []hostcall.Call{call, {Kind: hostcall.Return, Outcome: &host.Outcome{}}}
	}
	return f
}

func put(t testing.TB, w *Writer, f Frame) {
	if f.Kind != Calls {
		w.Put(&f)
	}
	for _, call := range f.Calls {
		if _, err := w.Call(f.ID, call); err != nil {
			t.Fatal(err)
		}
	}
}

func read(r *Reader) (f Frame, err error) {
	if err = r.Head(&f); err == nil {
		err = r.Body(&f)
	}
	return f, err
}

func TestFramesArriveAsTheyWereSent(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var w Writer
	var sent []Frame
	for range 5000 {
		sent = append(sent, randomFrame(random))
		put(t, &w, sent[len(sent)-1])
	}
	r := NewReader(iotest.HalfReader(bytes.NewReader(w.Take(nil))), math.MaxInt)
	for _, want := range sent {
		if got, err := read(r); err != nil || !reflect.DeepEqual(got, want) {
			t.Fatal(err, cmp.Diff(want, got, cmp.AllowUnexported(host.Surface{})))
		}
	}
	if _, err := read(r); !errors.Is(err, io.EOF) {
		t.Errorf("after the last frame: %v", err)
	}
	if n := len(r.coder.surfaces); n > maxSurfaces {
		t.Errorf("the reader holds %d surfaces", n)
	}
}

func TestASurfaceIsSentOnce(t *testing.T) {
	surface := host.NewSurface("id", []host.Action{{Description: strings.Repeat("x", 1000)}})
	var w Writer
	f := &Frame{Kind: Answer, Answer: hostcall.Answer{Surface: &surface}}
	if first, second := w.Put(f), w.Put(f); first < 1000 || second > 40 {
		t.Errorf("the frames take %d and %d bytes", first, second)
	}
}

func TestACallThatIsTooLargeLeavesNoTrace(t *testing.T) {
	var w Writer
	note := Frame{Kind: Calls, ID: 1, Calls: []hostcall.Call{{Kind: hostcall.Note}}}
	put(t, &w, note)
	for id, call := range []hostcall.Call{{Text: strings.Repeat("x", protocol.MaxCallBytes), Name: "x"}, {Calls: make([]host.Call, maxItems+1)}} {
		if _, err := w.Call(uint64(id), call); !errors.Is(err, ErrTooLarge) {
			t.Errorf("got %v", err)
		}
	}
	put(t, &w, note)
	if got, err := read(NewReader(bytes.NewReader(w.Take(nil)), 100)); err != nil || len(got.Calls) != 2 {
		t.Errorf("got %+v, %v", got, err)
	}
}

// FuzzFrames holds that any bytes are either refused, or frames that a node can act on and that survive another trip.
func FuzzFrames(f *testing.F) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 32 {
		var w Writer
		put(f, &w, randomFrame(random))
		data := w.Take(nil)
		f.Add(data)
		f.Add(data[:random.IntN(len(data))])
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		for r := NewReader(bytes.NewReader(data), 1<<16); ; {
			got, err := read(r)
			if err != nil {
				return
			}
			for _, call := range got.Calls {
				if call.Kind == hostcall.Model && call.Request == nil || call.Kind == hostcall.Return && call.Outcome == nil {
					t.Fatalf("accepted %+v", call)
				}
			}
			var w Writer
			if put(t, &w, got); w.Len() == 0 {
				continue
			}
			again, err := read(NewReader(bytes.NewReader(w.Take(nil)), math.MaxInt))
			sameBits := cmp.Comparer(func(a, b float64) bool { return math.Float64bits(a) == math.Float64bits(b) })
			sameID := cmp.Comparer(func(a, b host.Surface) bool { return a.ID() == b.ID() })
			if diff := cmp.Diff(got, again, sameBits, sameID); err != nil || diff != "" {
				t.Fatal(err, diff)
			}
		}
	})
}

// BenchmarkTurn codes, on both ends, the calls and answers of one turn.
func BenchmarkTurn(b *testing.B) {
	calls := []host.Call{{ID: "call_1", Name: "lookup", Arguments: `{"key":"order-1234"}`}}
	view := &hostcall.View{Budget: host.Budget{Iterations: 3, MaxIterations: 50, Tokens: 4000, Seconds: 0.2}, Quiet: true, SameSurface: true}
	turn := []Frame{
		{Kind: Calls, Calls: []hostcall.Call{
			{Kind: hostcall.Budget, Local: true}, {Kind: hostcall.Signals, Local: true}, {Kind: hostcall.Surface, Local: true},
			{Kind: hostcall.Model, Request: &events.ModelRequested{Keep: 6, Add: []host.Message{{Seq: 20}, {Seq: 22}}, Surface: strings.Repeat("f", 32)}},
		}},
		{Kind: Answer, Answer: hostcall.Answer{Reply: &host.Reply{Message: host.Message{Seq: 27, Role: host.RoleAssistant, Calls: calls}, Finish: host.FinishDone}, View: view}},
		{Kind: Calls, Calls: []hostcall.Call{{Kind: hostcall.Actions, Calls: calls}}},
		{Kind: Answer, Answer: hostcall.Answer{Results: []host.Result{{Seq: 29, CallID: "call_1", Name: "lookup", Output: strings.Repeat("x", 200)}}, View: view}},
	}
	var w Writer
	var stream bytes.Buffer
	var used []byte
	r, f := NewReader(&stream, math.MaxInt), new(Frame)
	b.ReportAllocs()
	for b.Loop() {
		for i := range turn {
			put(b, &w, turn[i])
			used = w.Take(used)
			stream.Write(used)
			if err := errors.Join(r.Head(f), r.Body(f)); err != nil {
				b.Fatal(err)
			}
		}
	}
}
