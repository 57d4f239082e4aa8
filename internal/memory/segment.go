package memory

import (
	"crypto/rand"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/blevesearch/bleve/v2/analysis"
	"github.com/blevesearch/bleve/v2/document"
	api "github.com/blevesearch/bleve_index_api"
	segmentapi "github.com/blevesearch/scorch_segment_api/v2"
	zap "github.com/blevesearch/zapx/v17"

	"github.com/skein/skein/protocol"
)

const (
	segmentSuffix = ".zap"

	// A term is an audience and then a word. So a search cannot reach another
	// scope's documents, and they affect neither its ranking nor its speed.
	titleField    = "title"
	wordsField    = "words" // of title and text; and the audience alone, which counts its documents
	documentField = "document"
)

// segment is an open file of the index.
type segment struct {
	segmentapi.Segment
	segmentFile
}

type segmentFile struct {
	Name  string `json:"name"`
	Bytes int64  `json:"bytes"`
	CRC   uint32 `json:"crc"`
}

func measure(dir, name string) (segmentFile, error) {
	file, err := os.Open(filepath.Join(dir, name))
	if err != nil {
		return segmentFile{}, err
	}
	defer file.Close()
	sum := crc32.NewIEEE()
	size, err := io.Copy(sum, file)
	return segmentFile{Name: name, Bytes: size, CRC: sum.Sum32()}, err
}

// openSegment checks a file first, since zap panics on one that is damaged.
func openSegment(dir string, want segmentFile) (*segment, error) {
	got, err := measure(dir, want.Name)
	if err != nil {
		return nil, err
	}
	if got != want {
		return nil, fmt.Errorf("%s is damaged", want.Name)
	}
	return mapSegment(dir, got)
}

func mapSegment(dir string, file segmentFile) (*segment, error) {
	opened, err := new(zap.ZapPlugin).Open(filepath.Join(dir, file.Name))
	return &segment{opened, file}, err
}

// newSegment opens the file that write makes.
func newSegment(dir string, write func(path string) error) (*segment, error) {
	name := rand.Text() + segmentSuffix
	if err := write(filepath.Join(dir, name)); err != nil {
		return nil, err
	}
	file, err := measure(dir, name)
	if err != nil {
		return nil, err
	}
	return mapSegment(dir, file)
}

// analyzed gives bleve terms that have already been analyzed.
type analyzed []string

func (terms analyzed) Analyze([]byte) analysis.TokenStream {
	tokens := make(analysis.TokenStream, len(terms))
	for i, term := range terms {
		tokens[i] = &analysis.Token{Term: []byte(term)}
	}
	return tokens
}

func termsOf(scope, text string) analyzed {
	terms := words(text)
	for i := range terms {
		terms[i] = scope + terms[i]
	}
	return terms
}

func buildSegment(dir string, documents []protocol.Document) (*segment, error) {
	entries := make([]api.Document, len(documents))
	for i, d := range documents {
		scope := string(audienceOf(d))
		title := termsOf(scope, d.Title)
		entry := document.NewDocument(d.ID)
		entry.AddIDField()
		entry.AddField(document.NewTextFieldCustom(titleField, nil, nil, api.IndexField, title))
		entry.AddField(document.NewTextFieldCustom(wordsField, nil, nil, api.IndexField, slices.Concat(title, termsOf(scope, d.Text), analyzed{scope})))
		entry.AddField(document.NewTextFieldCustom(documentField, nil, protocol.Marshal(d), api.StoreField, analyzed{}))
		entry.VisitFields(api.Field.Analyze)
		entries[i] = entry
	}
	built, _, err := new(zap.ZapPlugin).New(entries)
	if err != nil {
		return nil, err
	}
	defer built.Close()
	return newSegment(dir, built.(segmentapi.UnpersistedSegment).Persist)
}

// mergeSegments writes one segment with all that these hold but the documents in drops.
func mergeSegments(dir string, segments []*segment, drops []*roaring.Bitmap) (*segment, error) {
	parts := make([]segmentapi.Segment, len(segments))
	for i, s := range segments {
		parts[i] = s.Segment
	}
	return newSegment(dir, func(path string) error {
		_, _, err := new(zap.ZapPlugin).Merge(parts, drops, path, nil, nil)
		return err
	})
}

// closeOthers closes the segments that are not among those to keep.
func closeOthers(segments, keep []*segment) {
	for _, s := range segments {
		if !slices.Contains(keep, s) {
			_ = s.Close() // it was only read
		}
	}
}

func (s *segment) document(number uint64) (d protocol.Document, err error) {
	var unreadable error
	err = s.VisitStoredFields(number, func(field string, _ byte, value []byte, _ []uint64) bool {
		if field == documentField {
			unreadable = protocol.Unmarshal(value, &d)
		}
		return true
	})
	if err != nil {
		return d, err
	}
	return d, unreadable
}
