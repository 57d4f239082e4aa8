package protocol

import (
	"errors"
	"strings"
	"testing"
	"time"
)

func TestParseGoalAccepts(t *testing.T) {
	for body, want := range map[string]string{
		"Refund order 17\r\n":                  "Refund order 17",
		"\ufeff Crème brûlée?":                 "Crème brûlée?",
		`["not", "an", "object"]`:              `["not", "an", "object"]`,
		"\ufeff\r\n{\"goal\":\r\n \"hi\"}\r\n": "hi",
		`{"goal":"hi","id":"order-17","budget":{"time":"90d","usd":1.5},"output_schema":{"type":"object"}}`: "hi",
	} {
		if goal, err := ParseGoal([]byte(body)); err != nil || goal.Text != want {
			t.Errorf("%q: got %q, %v", body, goal.Text, err)
		}
	}
}

func TestParseGoalRefuses(t *testing.T) {
	for body, want := range map[string]struct {
		code Code
		says string
	}{
		" \n":                           {ErrInvalid, "empty"},
		`{}`:                            {ErrInvalid, "empty"},
		"\xff\xfeh\x00i\x00":            {ErrInvalid, "UTF-8"},
		`{"goal": "hi"`:                 {ErrInvalid, "broken JSON"},
		`{"goal":"a"} {"goal":"b"}`:     {ErrInvalid, "broken JSON"},
		`{"goal":"a","goal":"b"}`:       {ErrInvalid, "duplicate"},
		`{"goal":"hi","agnet":"x"}`:     {ErrInvalid, `unknown field "agnet"`},
		`{"goal":"hi","Agent":"x"}`:     {ErrInvalid, `unknown field "Agent"`},
		`{"goal":7}`:                    {ErrInvalid, `"goal" must be a string`},
		`{"goal":"hi","id":"a.b"}`:      {ErrInvalid, `id "a.b"`},
		`{"goal":"hi","id":"a>b"}`:      {ErrInvalid, `id "a>b"`},
		`{"goal":"hi","actions":["["]}`: {ErrInvalid, "glob"},

		`{"goal":"hi","budget":{"tokens":-1}}`:       {ErrInvalid, "budget.tokens"},
		`{"goal":"hi","budget":{"usd":0}}`:           {ErrInvalid, "budget.usd"},
		`{"goal":"hi","budget":{"time":"-5m"}}`:      {ErrInvalid, "negative"},
		`{"goal":"hi","budget":{"time":600}}`:        {ErrInvalid, "duration"},
		`{"goal":"hi","budget":{"iterations":1.5}}`:  {ErrInvalid, "whole number"},
		`{"goal":"hi","labels":{"a":">"}}`:           {ErrInvalid, "wildcard"},
		`{"goal":"hi","output_schema":{"type":"x"}}`: {ErrInvalid, "output_schema"},

		`{"goal":"hi","output_schema":` + strings.Repeat("[", 5000): {ErrTooLarge, "nested"},
		strings.Repeat("a", MaxGoalBytes+1):                         {ErrTooLarge, "limit"},
	} {
		if _, err := ParseGoal([]byte(body)); !errors.Is(err, want.code) || !strings.Contains(err.Error(), want.says) {
			t.Errorf("%.60q: got %v, want %v", body, err, want)
		}
	}
}

func FuzzParseGoal(f *testing.F) {
	f.Add([]byte(`{"id":"a","goal":"hi","labels":{"k":"v"},"actions":[],"leases":[{"actions":"x","uses":1,"expires":"1h"}],"budget":{"usd":1},"output_schema":{"type":"object"}}`))
	f.Add([]byte("plain"))
	f.Fuzz(func(t *testing.T, body []byte) {
		goal, err := ParseGoal(body)
		if err != nil {
			if !errors.Is(err, ErrInvalid) && !errors.Is(err, ErrTooLarge) {
				t.Fatalf("the error has no code: %v", err)
			}
			return
		}
		again, err := ParseGoal(Marshal(goal))
		if err != nil || string(Marshal(again)) != string(Marshal(goal)) {
			t.Fatalf("%s does not read back: %v", Marshal(goal), err)
		}
	})
}

func TestPeriod(t *testing.T) {
	now := time.Date(2027, 1, 31, 9, 0, 0, 0, time.UTC)
	since, until, err := Filter{Since: "2d", Until: "2027-01-30"}.Period(now)
	if err != nil || !since.Equal(now.AddDate(0, 0, -2)) || !until.Equal(now.Add(-9*time.Hour)) {
		t.Errorf("got %v to %v, %v", since, until, err)
	}
	for text, hours := range map[string]time.Duration{"Today": 9, "yesterday": 33, "an hour ago": 1, "A day ago": 24, "past 2 hours": 2} {
		if since, _, err := (Filter{Since: text}).Period(now); err != nil || now.Sub(since) != hours*time.Hour {
			t.Errorf("%q is %v, %v", text, since, err)
		}
	}
	if _, _, err := (Filter{Since: "01/02/2027"}).Period(now); !errors.Is(err, ErrInvalid) {
		t.Errorf("an ambiguous day gave %v", err)
	}
}

func TestCutKeepsCharactersWhole(t *testing.T) {
	for limit, want := range []string{"", "a", "a", "aé", "aé", "aé", "aé€", "aé€"} {
		if got := Cut("aé€", limit); got != want {
			t.Errorf("at %d: got %q", limit, got)
		}
	}
}
