package memory

import (
	"cmp"
	"math"
	"slices"

	segmentapi "github.com/blevesearch/scorch_segment_api/v2"

	"github.com/skein/skein/protocol"
)

const (
	defaultResults = 5
	mostResults    = 100
	resultBytes    = 4 << 20 // of text, after which a search returns no more, so that its reply fits a message

	// These limit a search's work, whatever the query and the size of memory.
	queryBytes   = 4096
	queryWords   = 64
	mostPostings = 100_000

	// commonFrom is how many documents it takes to tell that a word is common among them.
	commonFrom = 20
)

// queryWord is one of the distinct words of a query.
type queryWord struct {
	text      string
	documents int     // that hold it, of those that the query may see
	weight    float32 // what it is worth as evidence: 1, or half that if it is weak
	rarity    float32 // what it is worth in the ranking
}

// match is what one document shares with the query.
type match struct {
	score, evidence float32
	words           int32
}

type hit struct {
	score   float32
	segment int
	number  uint64
}

// searcher reads one segment for one query.
type searcher struct {
	words, title segmentapi.TermDictionary
	audiences    []audience
}

func (x *index) search(q protocol.MemoryQuery, audiences []audience) ([]protocol.Document, error) {
	x.mu.RLock()
	defer x.mu.RUnlock()
	hits, err := rank(x.segments, q, audiences)
	if err != nil {
		return nil, err
	}
	var documents []protocol.Document
	size := 0
	for _, h := range hits {
		d, err := x.segments[h.segment].document(h.number)
		if err != nil {
			return nil, err
		}
		if size += len(d.Text); size > resultBytes {
			break
		}
		documents = append(documents, d)
	}
	return documents, nil
}

// rank returns the best of the relevant documents. Ties go to the newer document.
func rank(segments []*segment, q protocol.MemoryQuery, audiences []audience) (best []hit, err error) {
	searchers := make([]searcher, len(segments))
	for i, s := range segments {
		searchers[i].audiences = audiences
		if searchers[i].words, err = s.Dictionary(wordsField); err != nil {
			return nil, err
		}
		if searchers[i].title, err = s.Dictionary(titleField); err != nil {
			return nil, err
		}
	}
	query, err := weigh(searchers, q.Query)
	if err != nil || len(query) == 0 || query[len(query)-1].documents == 0 {
		return nil, err
	}
	limit, needed := min(cmp.Or(q.Limit, defaultResults), mostResults), evidenceNeeded(query)
	var matches []match
	for i, s := range segments {
		matches = append(matches[:0], make([]match, s.Count())...)
		if err := searchers[i].match(query, matches); err != nil {
			return nil, err
		}
		for number, m := range matches {
			relevant := m.evidence >= needed || int(m.words) == len(query)
			if relevant && (len(best) < limit || m.score >= best[limit-1].score) {
				at, _ := slices.BinarySearchFunc(best, m.score, func(h hit, score float32) int { return cmp.Compare(score, h.score) })
				best = slices.Insert(best[:min(len(best), limit-1)], at, hit{m.score, i, uint64(number)})
			}
		}
	}
	return best, nil
}

// weigh returns the words to search by, rarest first. The commonest are left out
// if there is too much to read, since they carry the least information.
func weigh(searchers []searcher, text string) ([]queryWord, error) {
	visible, err := count(searchers, "")
	if err != nil {
		return nil, err
	}
	var query []queryWord
	for _, word := range words(protocol.Cut(text, queryBytes)) {
		if len(query) == queryWords || slices.ContainsFunc(query, func(w queryWord) bool { return w.text == word }) {
			continue
		}
		w := queryWord{text: word, weight: 1}
		if w.documents, err = count(searchers, word); err != nil {
			return nil, err
		}
		if isEveryday(word) || visible >= commonFrom && 2*w.documents > visible {
			w.weight = 0.5
		}
		w.rarity = w.weight * float32(math.Log(1+(float64(visible-w.documents)+0.5)/(float64(w.documents)+0.5)))
		query = append(query, w)
	}
	slices.SortStableFunc(query, func(a, b queryWord) int { return cmp.Compare(a.documents, b.documents) })
	postings := 0
	for i, w := range query {
		if postings > 0 && postings+w.documents > mostPostings {
			return query[:i], nil
		}
		postings += w.documents
	}
	return query, nil
}

// evidenceNeeded is what a document must share with a query, unless it has all its
// words. The longer the query, the more it shares with any document by chance.
func evidenceNeeded(query []queryWord) float32 {
	var total float32
	for _, w := range query {
		total += w.weight
	}
	switch {
	case total < 3:
		return 1
	case total < 24:
		return 2
	}
	return 3
}

func count(searchers []searcher, word string) (documents int, err error) {
	for _, s := range searchers {
		for _, readers := range s.audiences {
			list, err := s.words.PostingsList([]byte(string(readers)+word), nil, nil)
			if err != nil {
				return 0, err
			}
			documents += int(list.Count())
		}
	}
	return documents, nil
}

// match adds up, by document number, what the segment's documents share with the query.
func (s searcher) match(query []queryWord, matches []match) error {
	for _, w := range query {
		if w.documents == 0 {
			continue
		}
		err := s.each(s.words, w.text, func(p segmentapi.Posting) {
			m := &matches[p.Number()]
			m.score += w.rarity * saturate(p)
			m.evidence += w.weight
			m.words++
		})
		if err != nil {
			return err
		}
		if w.weight < 1 {
			continue
		}
		// A title says what a document is about, so a word there counts twice.
		err = s.each(s.title, w.text, func(p segmentapi.Posting) {
			matches[p.Number()].score += w.rarity
			matches[p.Number()].evidence++
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// saturate is BM25's weight for a word's count in a document, with a fixed usual length.
func saturate(p segmentapi.Posting) float32 {
	const k, b, usualWords = 1.2, 0.75, 100
	times, norm := float32(p.Frequency()), float32(p.Norm()) // the norm is 1/sqrt(length)
	return times * (k + 1) / (times + k*(1-b+b/(norm*norm*usualWords)))
}

func (s searcher) each(field segmentapi.TermDictionary, word string, visit func(segmentapi.Posting)) error {
	for _, readers := range s.audiences {
		list, err := field.PostingsList([]byte(string(readers)+word), nil, nil)
		if err != nil {
			return err
		}
		for postings := list.Iterator(true, true, false, nil); ; {
			p, err := postings.Next()
			if err != nil {
				return err
			}
			if p == nil {
				break
			}
			visit(p)
		}
	}
	return nil
}
