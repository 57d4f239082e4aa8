package redact

import (
	"encoding/json"
	"math/rand/v2"
	"strings"
	"testing"
)

// Keys are put together here, so that no scanner takes this file for a leak.
var body = strings.Repeat("aB3dE6gH9", 5)

func pem(part string) string { return "-----" + part + " RSA PRIVATE KEY-----" }

func TestText(t *testing.T) {
	r := New([]string{"hunter2-hunter", "hunter-two", `pa"ss/wö<rd😀`, "12345678", "number-one", "none", "", " padded-secret\n"})
	for text, want := range map[string]string{
		"a hunter2-hunter b hunter2-hunter":         "a # b #",
		"hunter2-hunter-two":                        "#",
		"none of it":                                "none of it",
		"padded-secret":                             "#",
		`{"k":"pa\"ss/wö<rd😀"}`:                     `{"k":"#"}`,
		`log: "pa\"ss\/w\u00F6\u003crd\ud83d\ude00`: `log: "#`,
		`{"k":"{\"j\":\"pa\\\"ss/wö<rd😀\"}"}`:       `{"k":"{\"j\":\"#\"}"}`,
		"?k=pa%22ss%2Fw%C3%B6%3Crd%F0%9F%98%80&x":   "?k=#&x",
		`{"pin": 12345678, "n": 1.50}`:              `{"pin": "#", "n": 1.50}`,
		`["a\number-one", "number-one"]`:            `["a\number-one", "#"]`,
		`broken \u12 \ud83d \`:                      `broken \u12 \ud83d \`,

		"KEY=sk-" + body + "\n":                                        "KEY=#\n",
		`"x\nsk-` + body + `"`:                                         `"x\n#"`,
		"\x1b[1msk-ant-api03-" + body:                                  "\x1b[1m#",
		"key%3Dsk-" + body:                                             "key%3D#",
		"AKIA" + "ABCDEFGH23456789,":                                   "#,",
		"ghp_" + body + " xoxb-12-" + body:                             "# #",
		"skein_key_" + body + body:                                     "#",
		"skein_token_" + body + body + "." + body:                      "#",
		"AIza" + body:                                                  "#",
		"Bearer eyJ" + body + ".eyJ" + body + ".c2ln.":                 "Bearer #.",
		pem("BEGIN") + "\n" + body + "\n" + body + "==\n" + pem("END"): pem("BEGIN") + "\n#\n" + pem("END"),
		`"` + pem("BEGIN") + `\n` + body + `\n` + body + `"`:           `"` + pem("BEGIN") + `\n#"`,

		body + "\n" + body + "==\n" + pem("END"):           "#\n" + pem("END"),
		`url = "postgres://ann:p@s5@db:5432/a?x=1"`:        `url = "postgres://ann:#@db:5432/a?x=1"`,
		"redis://:s3/cret@db amqp://a:b@c":                 "redis://:#@db amqp://a:#@c",
		"https://" + body + "@example.com/a.git":           "https://#@example.com/a.git",
		"jdbc:mysql://db/a?user=ann&Password=s3cret&b=1":   "jdbc:mysql://db/a?user=ann&Password=#&b=1",
		"http://a:80/@b ssh://git@c:22 http://[::1]:80/@d": "http://a:80/@b ssh://git@c:22 http://[::1]:80/@d",
		"pg://u:${PW}@db pg://%s:%s@db http://%s:%d/@a":    "pg://u:${PW}@db pg://%s:%s@db http://%s:%d/@a",

		"* " + pem("BEGIN") + "\n'" + body + "',\n": "* " + pem("BEGIN") + "\n'#',\n",
		"if is(`" + pem("BEGIN") + "`) {\nreturn\n": "if is(`" + pem("BEGIN") + "`) {\nreturn\n",
		"task-" + body:                         "task-" + body,
		"sk-folding-cube-spinner-large":        "sk-folding-cube-spinner-large",
		"eyJ" + body:                           "eyJ" + body,
		"-----BEGIN CERTIFICATE-----\n" + body: "-----BEGIN CERTIFICATE-----\n" + body,
		"ASIAN npm_config hf_hub":              "ASIAN npm_config hf_hub",
	} {
		if got, want := r.Text(text), strings.ReplaceAll(want, "#", Mark); got != want {
			t.Errorf("%q\n got %q\nwant %q", text, got, want)
		}
	}
}

func TestEveryFormatHasABit(t *testing.T) {
	if n := len(newKeyFinder().formats); n > 32 {
		t.Fatalf("%d formats do not fit the finder's 32 bits", n)
	}
}

func TestJSONStaysValidAndLosesTheSecret(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	word := func(length int) string {
		alphabet := []rune("nu0\"\\/,:<é😀\x01")
		runes := make([]rune, length)
		for i := range runes {
			runes[i] = alphabet[random.IntN(len(alphabet))]
		}
		return string(runes)
	}
	for range 3000 {
		secret := word(ShortestSecret + random.IntN(3))
		inner, _ := json.Marshal([]string{word(3) + secret})
		document, _ := json.Marshal([]string{word(4) + secret + word(4), word(20), string(inner)})
		got := New([]string{secret}).Text(string(document))
		var values []string
		if err := json.Unmarshal([]byte(got), &values); err != nil {
			t.Fatalf("secret %q: %s became %s: %v", secret, document, got, err)
		}
		if strings.Contains(strings.Join(values, " "), secret) || !strings.Contains(values[2], Mark) {
			t.Fatalf("secret %q: %s became %s", secret, document, got)
		}
	}
}

func BenchmarkText(b *testing.B) {
	r := New([]string{"sk-" + body, "another-secret"})
	for name, piece := range map[string]string{
		"prose":    "The task at the desk asks for a ghost and an eye on it. ",
		"escapes":  `{\"path\":\"C:\\\\dir\",\"text\":\"a\nb\"},`,
		"prefixes": "eyJ-sk-" + "a-",
		"headers":  pem("BEGIN"),
		"urls":     "a://b:c",
		"secrets":  "another-secret ",
	} {
		text := strings.Repeat(piece, 20<<20/len(piece))
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(text)))
			for b.Loop() {
				r.Text(text)
			}
		})
	}
}
