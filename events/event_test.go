package events

import (
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/skein/skein/host"
)

var at = time.Date(2027, 1, 31, 9, 0, 0, 1000, time.UTC)

func TestStoredForm(t *testing.T) {
	const head = `{"thread":"a","seq":2,"type":"`
	for want, body := range map[string]Body{
		`signals_checked","time":"2027-01-31T09:00:00.000001Z"}`:                                                   &SignalsChecked{},
		`run_started","time":"2027-01-31T09:00:00.000001Z","version":0,"source":"s","engine":"1","cause":"goal"}`:  &RunStarted{Code: Code{Source: "s"}, Engine: "1", Cause: CauseGoal},
		`self_improvement_rollback","time":"2027-01-31T09:00:00.000001Z","from":2,"to":0,"failures":[]}`:           &SelfImprovementRollback{Rollback: Rollback{From: 2}},
		`actions_requested","time":"2027-01-31T09:00:00.000001Z","calls":[{"name":"n","arguments":"{\"<\":\"�"}]}`: &ActionsRequested{Calls: []host.Call{{Name: "n", Arguments: "{\"<\":\"\xff"}}},
	} {
		if got := string(Event{Thread: "a", Seq: 2, Time: at, Body: body}.AppendJSON([]byte("["))); got != "["+head+want {
			t.Errorf("got  %s\nwant %s", got, "["+head+want)
		}
	}
}

// A body's field named like one of the event's own would make the stored JSON unreadable.
func TestEveryTypeReadsBack(t *testing.T) {
	for _, name := range Types() {
		body := newBody(name)
		for _, field := range reflect.VisibleFields(reflect.TypeOf(body).Elem()) {
			if key, _, _ := strings.Cut(field.Tag.Get("json"), ","); key == "thread" || key == "seq" || key == "type" || key == "time" {
				t.Errorf("%s has a field %q", name, key)
			}
		}
		data := Event{Thread: "a", Seq: 1, Time: at, Body: body}.AppendJSON(nil)
		var read Event
		if err := read.UnmarshalJSON(data); err != nil || !jsontext.Value(data).IsValid() || string(read.AppendJSON(nil)) != string(data) {
			t.Errorf("%s does not read back: %v", data, err)
		}
	}
}

func TestUnknownTypeIsRefused(t *testing.T) {
	if _, err := Decode([]byte(`[{"thread":"a","seq":1,"type":"from_the_future"}]`)); err == nil || !strings.Contains(err.Error(), "newer skein") {
		t.Errorf("got %v", err)
	}
}
