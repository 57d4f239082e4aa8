package redact

import (
	"math/bits"
	"strings"
)

// keyFormat is a kind of key that can be recognised by its first characters.
type keyFormat struct {
	prefix string
	// extra holds the characters besides letters and digits that may follow, and shortest how many must.
	extra    string
	shortest int
	// alone is for a prefix that also turns up inside words or Base64.
	alone bool
	// fits, if set, tells a key's body from ordinary text.
	fits func(body string) bool
}

// keyFinder finds every format in one pass, by the first two bytes of its prefix.
type keyFinder struct {
	formats       []keyFormat
	first, second [256]uint64 // a bit for each format
}

func newKeyFinder() *keyFinder {
	f := &keyFinder{formats: []keyFormat{
		{prefix: pemStart},
		{prefix: pemEnd},
		{prefix: "skein_key_", shortest: 50},
		{prefix: "skein_token_", extra: "-_.", shortest: 80},
		{prefix: "sk-ant-", extra: "-_", shortest: 20},  // Anthropic
		{prefix: "sk-proj-", extra: "-_", shortest: 20}, // OpenAI
		{prefix: "sk-", extra: "-_", shortest: 20, alone: true, fits: notWords},
		{prefix: "sk_live_", shortest: 16}, // Stripe
		{prefix: "sk_test_", shortest: 16},
		{prefix: "rk_live_", shortest: 16},
		{prefix: "whsec_", extra: "+/=", shortest: 24},
		{prefix: "AKIA", shortest: 16, fits: capitals}, // AWS
		{prefix: "ASIA", shortest: 16, alone: true, fits: capitals},
		{prefix: "ghp_", shortest: 30}, // GitHub
		{prefix: "gho_", shortest: 30},
		{prefix: "ghu_", shortest: 30},
		{prefix: "ghs_", shortest: 30},
		{prefix: "ghr_", shortest: 30},
		{prefix: "github_pat_", extra: "_", shortest: 30},
		{prefix: "glpat-", extra: "-_", shortest: 20}, // GitLab
		{prefix: "xoxb-", extra: "-", shortest: 16},   // Slack
		{prefix: "xoxp-", extra: "-", shortest: 16},
		{prefix: "xoxa-", extra: "-", shortest: 16},
		{prefix: "xapp-", extra: "-", shortest: 30, fits: notWords},
		{prefix: "AIza", extra: "-_", shortest: 35, alone: true}, // Google
		{prefix: "ya29.", extra: "-_", shortest: 30},
		{prefix: "hf_", shortest: 30, alone: true}, // Hugging Face
		{prefix: "gsk_", shortest: 40},             // Groq
		{prefix: "npm_", shortest: 36},
		{prefix: "pypi-AgE", extra: "-_", shortest: 50},
		{prefix: "SUA", shortest: 55, alone: true, fits: capitals}, // a NATS user's seed
		{prefix: "eyJ", extra: "-_.", shortest: 30, alone: true, fits: webToken},
	}}
	for i, format := range f.formats {
		f.first[format.prefix[0]] |= 1 << i
		f.second[format.prefix[1]] |= 1 << i
	}
	return f
}

func (f *keyFinder) find(text string) []span {
	var spans []span
	for i := 0; i+1 < len(text); i++ {
		for candidates := f.first[text[i]] & f.second[text[i+1]]; candidates != 0; candidates &= candidates - 1 {
			format := &f.formats[bits.TrailingZeros64(candidates)]
			if !strings.HasPrefix(text[i:], format.prefix) {
				continue
			}
			key, next := format.match(text, i)
			if key.end > 0 {
				spans = append(spans, key)
			}
			if next > i {
				i = next - 1
				break
			}
		}
	}
	return spans
}

// match returns the key at start, if there is one, and where to search on. A
// long run that is no key is passed over, or each prefix in it would read it again.
func (k *keyFormat) match(text string, start int) (key span, next int) {
	switch k.prefix {
	case pemStart:
		key = keyAfter(text, start)
		return key, key.end
	case pemEnd:
		return keyBefore(text, start), start + len(pemEnd)
	}
	percentEscape := start >= 3 && text[start-3] == '%'
	if k.alone && start > 0 && alphanumeric(text[start-1]) && !percentEscape {
		return span{}, start
	}
	from := start + len(k.prefix)
	end := from
	for end < len(text) && (alphanumeric(text[end]) || strings.IndexByte(k.extra, text[end]) >= 0) {
		end++
	}
	body := strings.TrimRight(text[from:end], ".")
	switch {
	case len(body) < k.shortest:
		return span{}, max(start, end-k.shortest)
	case k.fits != nil && !k.fits(body):
		return span{}, end
	}
	return span{start, from + len(body)}, end
}

func alphanumeric(c byte) bool { return 'a' <= c|0x20 && c|0x20 <= 'z' || '0' <= c && c <= '9' }

func capitals(body string) bool { return body == strings.ToUpper(body) }

func webToken(body string) bool { return strings.Count(body, ".") >= 2 }

// notWords tells a key from a name such as sk-folding-cube-spinner.
func notWords(body string) bool {
	const longestWord = 15
	for word := range strings.SplitSeq(body, "-") {
		if len(word) > longestWord {
			return true
		}
	}
	return strings.ContainsAny(body, "0123456789")
}
