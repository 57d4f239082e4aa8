package sandbox

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/kernel/hostcall"
)

type state = map[string]string

func TestCodeSteps(t *testing.T) {
	p := testPool(t, nil)
	failure := hostcall.Answer{Results: []host.Result{{Error: host.ActionDenied, Output: "not allowed"}}}
	for name, c := range map[string]struct {
		code    string
		engine  string
		state   state
		answers []hostcall.Answer
		want    events.CodeFinished // of whose Error a part is enough
	}{
		"a value":           {code: `fmt.Println("hi"); 1 + 2`, want: events.CodeFinished{Stdout: "hi\n", Return: "3"}},
		"FINAL of a string": {code: `FINAL("a \"b\"")`, want: events.CodeFinished{Final: true, Answer: `a "b"`}},
		"FINAL of a map":    {code: `FINAL(map[string]any{"b": 1, "a": "<"})`, want: events.CodeFinished{Final: true, Answer: `{"a":"<","b":1}`}},
		"only changes": {
			code:  `State["n"] = State["n"].(float64) + 1; delete(State, "gone"); State["list"].([]any)[0] = nil; State["same"] = "x"`,
			state: state{"n": "1", "gone": "1", "list": "[1]", "same": `"x"`, "untouched": `{"b": 12345678901234567890, "a": 1.0}`},
			want:  events.CodeFinished{State: state{"n": "2", "gone": "", "list": "[null]"}},
		},
		"a value that JSON cannot hold": {
			code: `State["fine"] = 1; State["odd"] = math.NaN()`,
			want: events.CodeFinished{Error: `State["odd"] cannot be written as JSON`, State: state{"fine": "1"}},
		},
		"a value that holds itself": {code: `State["all"] = State`, want: events.CodeFinished{Error: `State["all"] cannot be written as JSON`}},
		"too much State":            {code: `State["big"] = strings.Repeat("x", 6<<20)`, want: events.CodeFinished{Error: "State is unchanged"}},
		"refused":                   {code: "x := 1\nmissing(x)", want: events.CodeFinished{Error: "missing"}},
		"a panic": {
			code: `fmt.Print("so far"); State["a"] = 1; panic("boom")`,
			want: events.CodeFinished{Stdout: "so far", Error: "boom", State: state{"a": "1"}},
		},
		"outputs": {
			code: `a, _ := Call("a", nil); b, _ := Call("b", nil); c, _ := Call("b", nil)
				a.(map[string]any)["n"] = 2
				fmt.Printf("%T %T %T %v", a, b, c, State["last_a"])`,
			answers: []hostcall.Answer{result(` {"n":1}`), result("42"), result("[broken")},
			want:    events.CodeFinished{Stdout: "map[string]interface {} string string map[n:1]", State: state{"last_a": `{"n":1}`, "last_b": `"[broken"`}},
		},
		"a long output is not kept": {
			code: `v, _ := Call("a", nil); len(v.(string)) + len(State["last_a"].(string))`, state: state{"last_a": "1"},
			answers: []hostcall.Answer{result(strings.Repeat("x", 6_000_000))},
			want:    events.CodeFinished{Return: "12000000", State: state{"last_a": ""}},
		},
		"large integers": {
			code: `v, _ := Call("a", nil); list := v.([]any)
				fmt.Printf("%T %T %T %T %T %T %T %T", append(list, State["id"], State["float"])...)
				State["list"], State["made"] = list, []any{1e18, int64(1e18), json.Number("1"), time.Second}
				return list[1]`,
			state:   state{"id": "9007199254740993", "float": "1e+18"},
			answers: []hostcall.Answer{result("[9007199254740992,9007199254740993,-9007199254740993,18446744073709551615,123456789012345678901234567890,0.5]")},
			want: events.CodeFinished{
				Stdout: "float64 int64 int64 uint64 json.Number float64 int64 float64", Return: "9007199254740993",
				State: state{
					"list":   "[9007199254740992,9007199254740993,-9007199254740993,18446744073709551615,123456789012345678901234567890,0.5]",
					"last_a": "[9007199254740992,9007199254740993,-9007199254740993,18446744073709551615,123456789012345678901234567890,0.5]",
					"made":   "[1e+18,1000000000000000000,1,1000000000]",
				},
			},
		},
		"FINAL of large numbers": {
			code: `FINAL([]any{State["id"], 1e18, big.NewInt(7)})`, state: state{"id": "9007199254740993"},
			want: events.CodeFinished{Final: true, Answer: "[9007199254740993,1000000000000000000,7]"},
		},
		"a run of the first engine keeps its numbers": {
			code: `fmt.Print(State["id"].(float64))`, engine: "1", state: state{"id": "9007199254740993"},
			want: events.CodeFinished{Stdout: "9.007199254740992e+15"},
		},
		"time zones": {
			code: `zone, err := time.LoadLocation("Asia/Tokyo"); fmt.Print(time.Unix(0, 0), " ", time.Unix(0, 0).In(zone).Hour(), err)`,
			want: events.CodeFinished{Stdout: "1970-01-01 00:00:00 +0000 UTC 9 <nil>"},
		},
		"an Ask that is cut": {
			code: `fmt.Print(Ask("?"))`, answers: []hostcall.Answer{{Reply: &host.Reply{Message: host.Message{Text: "half"}, Finish: host.FinishLength}}},
			want: events.CodeFinished{Error: "the reply was cut"},
		},
		"a failed action": {
			code: `_, err := Call("a", nil); fmt.Print(err)`, answers: []hostcall.Answer{failure},
			want: events.CodeFinished{Stdout: "a: denied: not allowed"},
		},
		"a failed Ask": {
			code: `Ask("?"); fmt.Print("after")`, answers: []hostcall.Answer{{Reply: &host.Reply{Error: host.ModelAuth, Detail: "bad key"}}},
			want: events.CodeFinished{Error: "bad key"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := startCode(t, p, hostcall.Code{Code: c.code, Engine: c.engine, State: c.state, Answers: c.answers})
			for range c.answers {
				if call, fault := r.next(); !call.Kind.Answered() || fault != nil {
					t.Fatalf("got %+v and %+v before the answers were used", call.Code, fault)
				}
			}
			got := *r.expect(hostcall.CodeReturn).Code
			if c.want.Error != "" && strings.Contains(got.Error, c.want.Error) {
				t.Log(got.Error)
				got.Error = c.want.Error
			}
			if diff := cmp.Diff(c.want, got); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestAStepsCallsAreHostCalls(t *testing.T) {
	r := startCode(t, testPool(t, nil), hostcall.Code{Code: `
		v, _ := Call("find", map[string]any{"z": 1, "a": []int{2}})
		FINAL(Ask(v.(string)))`})
	if diff := cmp.Diff([]host.Call{{Name: "find", Arguments: `{"a":[2],"z":1}`}}, r.expect(hostcall.Actions).Calls); diff != "" {
		t.Error(diff)
	}
	r.Answer(result("why?"))
	if diff := cmp.Diff(&events.ModelRequested{Aside: true, Add: []host.Message{host.User("why?")}}, r.expect(hostcall.Model).Request); diff != "" {
		t.Error(diff)
	}
	r.Answer(hostcall.Answer{Reply: &host.Reply{Message: host.Message{Text: "because"}}})
	if got := r.expect(hostcall.CodeReturn).Code; got.Answer != "because" {
		t.Errorf("got %+v", got)
	}
	eventually(t, "the step's worker ended", func() bool { return dead(r.pid()) })
}

func TestStdoutKeepsItsTail(t *testing.T) {
	r := startCode(t, testPool(t, nil), hostcall.Code{Code: `for i := 0; i < 1000; i++ { fmt.Print(strings.Repeat("é", 500)) }; fmt.Print("end")`})
	got := r.expect(hostcall.CodeReturn).Code.Stdout
	if want := "[934468 earlier bytes are dropped]\n" + strings.Repeat("é", 32766) + "end"; got != want {
		t.Errorf("got %d bytes that start with %.50q", len(got), got)
	}
}

func TestAStepIsKilledAtItsLimits(t *testing.T) {
	p := testPool(t, nil)
	for code, limit := range map[string]string{
		`b := make([]byte, 300<<20); b[0] = 1`:                                 "256 MiB",
		`var f func(int) int; f = func(n int) int { return f(n+1) + 1 }; f(0)`: "recursion",
		`m := map[string]any{}; m["m"] = m; fmt.Println(m)`:                    "contains itself",
		`Call("a", map[string]any{"text": strings.Repeat("x", 6<<20)})`:        "5 MiB",
	} {
		startCode(t, p, hostcall.Code{Code: code}).expectFault(hostcall.SourceFault, limit)
	}
	if got := startCode(t, p, hostcall.Code{Code: `b := make([]byte, 200<<20); len(b) >> 20`}).expect(hostcall.CodeReturn).Code; got.Return != "200" {
		t.Errorf("within the limit, got %+v", got)
	}
}

func TestAStepHasOneCPULimitForAllItsTurns(t *testing.T) {
	r := startCode(t, testPool(t, func(l *limits) { l.step.CPUMillis = 500 }), hostcall.Code{Code: `
		for { strings.ToUpper(strings.Repeat("x", 100000)); Call("a", nil) }`})
	for {
		call, fault := r.next()
		if fault != nil {
			break
		}
		if call.Kind != hostcall.Actions {
			t.Fatalf("got %+v", call.Code)
		}
		r.Answer(result(""))
	}
	r.expectFault(hostcall.SourceFault, "500ms of computing")
}

func TestStepsThatWaitLetOthersCompute(t *testing.T) {
	p := testPool(t, func(l *limits) { l.steps = 1 })
	var steps []*recorder
	for range 5 {
		steps = append(steps, startCode(t, p, hostcall.Code{Code: `Call("a", nil)`}))
	}
	pids := map[int]bool{}
	for _, r := range steps {
		r.expect(hostcall.Actions)
		pids[r.pid()] = true
	}
	for _, r := range steps {
		r.Answer(result(""))
	}
	for _, r := range steps {
		r.expect(hostcall.CodeReturn)
	}
	if len(pids) != len(steps) {
		t.Errorf("the steps had %d workers", len(pids))
	}
}

func TestATracedRunSaysWhereItIs(t *testing.T) {
	r := start(t, testPool(t, nil), source("fmt.Println(\"hi\")\nh.EmitEvent(\"n\", \"\")\n"+`
		for i := 0; i < 20000; i++ { fmt.Print("x") }
		return host.Completed("ok")`), hostcall.Run{Trace: true})
	if got := r.expect(hostcall.Print); got.Text != "hi\n" {
		t.Errorf("got %+v", got)
	}
	if got := r.expect(hostcall.Note); got.Position != "loop.go:5" {
		t.Errorf("got %+v", got)
	}
	for !strings.Contains(r.expect(hostcall.Print).Text, "dropped") {
		continue
	}
	r.expectAnswer("ok")
}
