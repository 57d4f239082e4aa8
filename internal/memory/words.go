package memory

import (
	"strings"
	"sync"

	"github.com/blevesearch/bleve/v2/analysis"
	"github.com/blevesearch/bleve/v2/analysis/lang/cjk"
	"github.com/blevesearch/bleve/v2/analysis/lang/en"
	"github.com/blevesearch/bleve/v2/analysis/token/stop"
	"github.com/blevesearch/bleve/v2/analysis/tokenizer/unicode"
	"golang.org/x/text/unicode/norm"

	"github.com/skein/skein/protocol"
)

const wordBytes = 128 // of a longer word, only the start counts

var analyzer = sync.OnceValue(func() analysis.Analyzer {
	stopWords := analysis.NewTokenMap()
	_ = stopWords.LoadBytes(en.EnglishStopWords) // reading from memory cannot fail
	for _, word := range strings.Fields("can will may might must shall please also just") {
		stopWords.AddToken(word)
	}
	return &analysis.DefaultAnalyzer{
		Tokenizer: unicode.NewUnicodeTokenizer(),
		TokenFilters: []analysis.TokenFilter{
			cjk.NewCJKBigramFilter(false), stop.NewStopTokensFilter(stopWords), en.NewEnglishStemmerFilter(),
		},
	}
})

// words returns what a text is searched by: its words' stems in lower case and
// without accents, but no stop words. Chinese and Japanese go by pairs of characters.
func words(text string) []string {
	plain := norm.NFC.String(strings.ToLower(strings.Map(plainRune, norm.NFKD.String(text))))
	var found []string
	for _, token := range analyzer().Analyze([]byte(plain)) {
		if len(token.Term) > 0 {
			found = append(found, protocol.Cut(string(token.Term), wordBytes))
		}
	}
	return found
}

func plainRune(r rune) rune {
	switch {
	case r >= '\u0300' && r <= '\u036f', r == '\ufeff': // accents, and a byte-order mark
		return -1
	case r == '’':
		return '\''
	}
	return r
}

// everyday holds words that are common in texts on any subject.
var everyday = sync.OnceValue(func() map[string]bool {
	set := map[string]bool{}
	for _, word := range words("add always answer ask back bad best call change check come day end every find first get give go good " +
		"help keep know last let like list long look make many much name need never new next now old one open people put question " +
		"read right run say see send set show something start take tell thing think three time today try two use want way well word work write year") {
		set[word] = true
	}
	return set
})

// isEveryday reports whether a word is too common to show that a document is relevant.
func isEveryday(word string) bool {
	return everyday()[word] || len(word) == 1 || len(word) == 2 && strings.Trim(word, "0123456789") == ""
}
