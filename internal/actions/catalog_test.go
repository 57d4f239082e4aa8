package actions

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/kernel/policy"
	"github.com/skein/skein/internal/schema"
	"github.com/skein/skein/protocol"
)

func TestBadConfiguration(t *testing.T) {
	command := []string{"server"}
	for want, config := range map[string]Config{
		"either command or url":     {MCP: []MCP{{Name: "a"}}},
		`may not hold "__"`:         {MCP: []MCP{{Name: "a__b", Command: command}}},
		"name must be 1 to 32":      {MCP: []MCP{{Name: "a.b", Command: command}}},
		"go with url":               {MCP: []MCP{{Name: "a", Command: command, BearerTokenEnv: "T"}}},
		"url must be a whole":       {MCP: []MCP{{Name: "a", URL: "example.com/mcp"}}},
		"not a valid HTTP header":   {MCP: []MCP{{Name: "a", URL: "https://example.com", Headers: map[string]string{"A": "b\r\nC: d"}}}},
		"two servers":               {MCP: []MCP{{Name: "a", Command: command}, {Name: "a", Command: command}}},
		`subject "skein.goals"`:     {Services: []Service{{Name: "a", Subject: "skein.goals"}}},
		`subject "tools.>"`:         {Services: []Service{{Name: "a", Subject: "tools.>"}}},
		`subject "tools."`:          {Hooks: []HookConfig{{Subject: "tools."}}},
		"parameters: not JSON":      {Services: []Service{{Name: "a", Subject: "tools.a", Parameters: "{"}}},
		"must describe an object":   {Services: []Service{{Name: "a", Subject: "tools.a", Parameters: `{"type":"string"}`}}},
		"another action has":        {Services: []Service{{Name: "http_fetch", Subject: "tools.a"}}},
		`permission "yes"`:          {Rules: map[string]Rule{"a": {Permission: "yes"}}},
		`effect "safe"`:             {Rules: map[string]Rule{"a": {Effect: "safe"}}},
		"nor a glob":                {Rules: map[string]Rule{"[": {}}},
		`when "during"`:             {Hooks: []HookConfig{{Subject: "tools.a", When: "during"}}},
		`"localhost" is neither an`: {Fetch: Fetch{AllowPrivate: []string{"localhost"}}},
	} {
		_, err := New(config)
		wantError(t, err, want)
	}
}

func TestRulings(t *testing.T) {
	c := newCatalog(t, Config{Files: true, Rules: map[string]Rule{
		"shop_*":      {Permission: events.Allow, Effect: host.EffectRead, ApprovalTimeout: protocol.Duration(time.Hour)},
		"shop_refund": {Permission: events.Ask, Effect: host.EffectIdempotent},
		"*_wipe":      {Permission: events.Deny},
		"peek":        {Effect: host.EffectRead},
		"note":        {Permission: events.Deny},
	}})
	for _, name := range []string{"shop_list", "shop_refund", "shop_wipe", "peek", "plain", "note"} {
		add(t, c, name, "", says("public"))
	}
	must(t, c.Add(Definition{Action: host.Action{Name: "note"}, Private: "mission", Admin: true, Run: says("private")}))
	permit := func(pattern string, p events.Permission) events.Grant {
		return events.Grant{Permissions: map[string]events.Permission{pattern: p}}
	}
	mission := events.Grant{Private: []string{"mission"}, Allow: [][]string{{}}, Permissions: permit("*", events.Deny).Permissions}
	const read, write = host.EffectRead, host.EffectWrite
	for i, test := range []struct {
		grant  events.Grant
		action string
		want   policy.Ruling
	}{
		{action: "plain", want: policy.Ruling{Effect: write, Ask: true}},
		{action: "peek", want: policy.Ruling{Effect: read}},
		{action: "shop_list", want: policy.Ruling{Effect: read, ApprovalTimeout: time.Hour}},
		{action: "shop_refund", want: policy.Ruling{Effect: host.EffectIdempotent, Ask: true, ApprovalTimeout: time.Hour}},
		{action: "shop_wipe", want: policy.Ruling{Refusal: host.ActionDenied}},
		{action: "nothing", want: policy.Ruling{Refusal: host.ActionNotFound}},
		{action: "read_output", want: policy.Ruling{Refusal: host.ActionNotFound}},
		{action: "note", want: policy.Ruling{Refusal: host.ActionDenied}},
		{permit("plain", events.Allow), "plain", policy.Ruling{Effect: write}},
		{permit("p*", events.Ask), "peek", policy.Ruling{Effect: read, Ask: true}},
		{permit("*", events.Allow), "shop_wipe", policy.Ruling{Refusal: host.ActionDenied}},
		{events.Grant{Allow: [][]string{{"p*"}, {"plain"}}}, "peek", policy.Ruling{Refusal: host.ActionNotFound}},
		{events.Grant{Withhold: []string{"p*"}}, "peek", policy.Ruling{Refusal: host.ActionDenied}},
		{events.Grant{Private: []string{""}}, "note", policy.Ruling{Refusal: host.ActionDenied}},
		{mission, "note", policy.Ruling{Effect: write, Ask: true, Admin: true}},
		{mission, "peek", policy.Ruling{Refusal: host.ActionNotFound}},
	} {
		view := c.View(test.grant)
		got := view.Rule(host.Call{Name: test.action}, nil)
		got.Scope = policy.Scope{} // the e2e tests of approvals cover it
		if got.Detail = ""; got != test.want {
			t.Errorf("%d: %s: got %+v, want %+v", i, test.action, got, test.want)
		}
		if offered := view.Offer().Surface.Has(test.action); offered != (test.want.Refusal == "") {
			t.Errorf("%d: %s: offered is %v", i, test.action, offered)
		}
		if result := c.Run(t.Context(), Invocation{Action: test.action, Grant: test.grant}); result.Error != test.want.Refusal {
			t.Errorf("%d: %s: ran with %+v", i, test.action, result)
		}
	}
	wantOutput(t, c.Run(t.Context(), Invocation{Action: "note", Grant: mission}), "private")
}

func TestBuiltInDefaults(t *testing.T) {
	view := newCatalog(t, Config{Files: true}).View(events.Grant{})
	for call, asks := range map[host.Call]bool{
		{Name: "read_file", Arguments: `{"path":"a"}`}: false,
		{Name: "list_dir"}:     false,
		{Name: "search_files"}: false,
		{Name: "write_file", Arguments: `{"path":"a","content":""}`}:                true,
		{Name: "edit_file", Arguments: `{"path":"a","old_text":"a","new_text":""}`}: true,
		{Name: "shell", Arguments: `{"command":"true"}`}:                            true,
		{Name: "http_fetch", Arguments: `{"url":"https://example.com"}`}:            true,
	} {
		if got := view.Rule(call, nil); got.Refusal != "" || got.Ask != asks {
			t.Errorf("%s: %+v", call.Name, got)
		}
	}
	if got := newCatalog(t, Config{}).View(events.Grant{}).Offer().Surface.Names(); !slices.Equal(got, []string{"http_fetch"}) {
		t.Errorf("without files: %v", got)
	}
}

func TestBadArguments(t *testing.T) {
	view := newCatalog(t, Config{Files: true}).View(events.Grant{})
	for arguments, want := range map[string]string{
		``:                                     "missing property 'path'",
		`{"path":"a`:                           "not valid JSON",
		`["a"]`:                                "must be a JSON object",
		`{"path": [1]}`:                        "want string",
		`{"path":"a","path":"b"}`:              "repeats a key",
		`{"path":"a","pth":1}`:                 "'pth' not allowed",
		`{"path":` + strings.Repeat("[", 5000): "nested more than",
	} {
		got := view.Rule(host.Call{Name: "read_file", Arguments: arguments}, nil)
		wantResult(t, Result{Output: got.Detail, Error: got.Refusal}, host.ActionInvalid, want)
	}
}

func TestOffersAreSharedAndFollowChanges(t *testing.T) {
	c := newCatalog(t, Config{Files: true})
	view := func() policy.View { return c.View(events.Grant{Allow: [][]string{{"read_*"}}}) }
	first := view()
	before := first.Offer()
	if &before.Blob.Data[0] != &view().Offer().Blob.Data[0] {
		t.Error("equal grants do not share an offer")
	}
	if allocations := testing.AllocsPerRun(100, func() { first.Offer() }); allocations > 0 {
		t.Errorf("an unchanged offer allocates %v times", allocations)
	}
	add(t, c, "other", "", says(""))
	if first.Offer().Surface.ID() != before.Surface.ID() {
		t.Error("an action outside the grant changed its action list")
	}
	add(t, c, "read_more", "", says(""))
	stored, err := first.Offer().Blob.Surface()
	must(t, err)
	if !slices.Equal(stored.Names(), []string{"read_file", "read_more"}) || stored.ID() != first.Offer().Surface.ID() {
		t.Errorf("after a change: %v", stored.Names())
	}
}

func TestPlainObject(t *testing.T) {
	for original, want := range map[string]string{
		`{"type": "object", "properties": {"b": {}, "a": {}}}`: `{"type": "object", "properties": {"b": {}, "a": {}}}`,
		`{}`: `{"properties":{},"type":"object"}`,
		`{"oneOf":[{"properties":{"k":{"const":1},"a":{}},"required":["k","a"]},{"properties":{"k":{"const":2}},"required":["k"]}]}`: `{"properties":{"a":{},"k":{"anyOf":[{"const":1},{"const":2}]}},"required":["k"],"type":"object"}`,
		`{"allOf":[true,{"required":["a"]},{"required":["b"]}]}`:                                                                     `{"properties":{},"required":["a","b"],"type":"object"}`,
		`{"$ref":"#/$defs/a","$defs":{"a":{"properties":{"x":{}},"anyOf":[{"$ref":"#/$defs/a"}]}}}`:                                  `{"$defs":{"a":{"properties":{"x":{}},"anyOf":[{"$ref":"#/$defs/a"}]}},"properties":{"x":{}},"type":"object"}`,
	} {
		got, err := plainObject(original)
		if err != nil || got != want {
			t.Errorf("%s\n got %s (%v)\nwant %s", original, got, err, want)
		}
		_, err = schema.Compile(got)
		must(t, err)
	}
}

func BenchmarkView(b *testing.B) {
	c := newCatalog(b, Config{})
	for i := range 1000 {
		add(b, c, fmt.Sprint("tool_", i), host.EffectRead, says(""))
	}
	grant := events.Grant{Private: []string{events.PrivateOutput}}
	view := c.View(grant)
	view.Offer()
	for name, step := range map[string]func(){
		"new thread": func() { c.View(grant).Offer() },
		"offer":      func() { view.Offer() },
		"rule":       func() { view.Rule(host.Call{Name: "tool_7", Arguments: `{"q":1}`}, nil) },
	} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				step()
			}
		})
	}
}
