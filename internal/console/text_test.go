package console

import (
	"maps"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestMarkdown(t *testing.T) {
	for source, want := range map[string]string{
		"one\r\ntwo":                      "one<br>\ntwo",
		"<div onclick=x>\nhi</div>":       "&lt;div onclick=x&gt;",
		"a <!-- hidden --> b":             "&lt;!-- hidden --&gt;",
		"![cat](https://a.example/c?d)":   `<a href="https://a.example/c?d" title="https://a.example/c?d" target="_blank" rel="noopener noreferrer">Image: cat</a>`,
		"[x](java&#115;cript:alert(1))":   ">x (javascript:alert(1))</p>",
		"[x](/?token=1)":                  ">x (/?token=1)</p>",
		"<data:text/html,x>":              ">data:text/html,x</p>",
		`[x](https://a.example/"onx="y)`:  `href="https://a.example/%22onx=%22y"`,
		"a&#x202e;b\u200f":                "a\\u202eb\u200f",
		"```\"><i>\n<i>\n```":             "<code>&lt;i&gt;\n</code>",
		`{"a":"*b*"}`:                     "<code>{\n  &#34;a&#34;: &#34;*b*&#34;\n}</code>",
		strings.Repeat("[a](", 4000):      `<pre class="plain"`,
		strings.Repeat("-\t", 4000) + "x": `<pre class="plain"`,
		"|a|b|\n|-|-|\n" + strings.Repeat("|[one](https://a.example)|`two`|\n", 500): "</table>",
		strings.Repeat("[<", 1<<19): `<pre class="plain" dir="auto">[&lt;[&lt;`,
	} {
		if got := string(markdown(source)); !strings.Contains(got, want) {
			t.Errorf("%.60q gives %.200q, which lacks %q", source, got, want)
		}
	}
}

// BenchmarkMarkdown times text that is hard to parse, in the longest blocks that are still parsed.
func BenchmarkMarkdown(b *testing.B) {
	for _, unit := range []string{"Plain words. ", "[a](", "[a](<", "[", "> ", "- ", "*a _", "`a``", "|a\n|-\n", "a@", "[a]:b\n"} {
		var source string
		for repeats := markdownBlockBytes / len(unit); source == "" || !fitsMarkdown(source); repeats = repeats * 9 / 10 {
			block := strings.Repeat(unit, repeats) + "x\n\n"
			source = strings.Repeat(block, markdownBytes/len(block))
		}
		b.Run(unit, func(b *testing.B) {
			for b.Loop() {
				markdown(source)
			}
		})
	}
}

func TestLabelsAsPeopleTypeThem(t *testing.T) {
	for text, want := range map[string]map[string]string{
		"a=1 b=2":               {"a": "1", "b": "2"},
		"a = 1, b = 2":          {"a": "1", "b": "2"},
		"firm=Acme, Inc tier=1": {"firm": "Acme, Inc", "tier": "1"},
		`q="a,b=c" r=`:          {"q": "a,b=c", "r": ""},
		"a= b=x=y":              {"a": "", "b": "x=y"},
	} {
		if got, err := parseLabels(text); err != nil || !maps.Equal(got, want) {
			t.Errorf("%s gives %v, %v", text, got, err)
		}
	}
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.StringOf(rapid.RuneFrom([]rune("a=, \"\\\n\u00a0é")))
		key, value := text.Draw(t, "key"), text.Draw(t, "value")
		if got, err := parseLabels(formatLabel(key, value)); err != nil || !maps.Equal(got, map[string]string{key: value}) {
			t.Fatalf("%s gives %q, %v", formatLabel(key, value), got, err)
		}
	})
}
