package actions

import (
	"strings"
	"testing"

	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
)

func TestAMisspeltRuleIsNamedAndAllowsNothing(t *testing.T) {
	for _, test := range []struct {
		pattern, allowIf, warning string
		ask                       bool
	}{
		{"refund", `1 < cents < 50 && (labels.tier ?? "") != "x"`, "", false},
		{"refund", "let most = 50; cents < most && all(items ?? [], .n < 2)", "", false},
		{"refund", "(cnets ?? 0) < 5", `no argument "cnets"; use one of "cents, items"`, true},
		{"ref*", "(count ?? 0) < 5", "", false},
		{"refnd", "cents < 50", `did you mean "refund"?`, true},
		{"transfer", "cents < 50", "", true},
	} {
		c := newCatalog(t, Config{Rules: map[string]Rule{test.pattern: {AllowIf: test.allowIf}}})
		must(t, c.Add(Definition{Action: host.Action{Name: "refund", Parameters: `{"properties":{"cents":{},"items":{}}}`}, Run: says("done")}))
		if got := strings.Join(c.RuleWarnings(), "\n"); !strings.Contains(got, test.warning) || test.warning == "" && got != "" {
			t.Errorf("%+v: the warnings are %q", test, got)
		}
		if got := c.View(events.Grant{}).Rule(host.Call{Name: "refund", Arguments: `{"cents":10}`}, nil); got.Refusal != "" || got.Ask != test.ask {
			t.Errorf("%+v: the ruling is %+v", test, got)
		}
	}
}
