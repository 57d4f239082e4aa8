package index

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math"
	"strconv"
	"strings"

	"github.com/skein/skein/host"
	"github.com/skein/skein/protocol"
)

// rowKey sorts threads by their creation, in microseconds, and then by id.
func rowKey(created int64, id string) []byte {
	return append(binary.BigEndian.AppendUint64(make([]byte, 0, 8+len(id)), uint64(created)^1<<63), id...)
}

func createdOf(key []byte) int64 { return int64(binary.BigEndian.Uint64(key) ^ 1<<63) }
func idOf(key []byte) string     { return string(key[8:]) }

// Kind holds the fields in which many threads are alike. Statistics are kept by kind.
type Kind struct {
	Status     host.Status
	Reason     host.Reason
	WaitingFor protocol.WaitKind
	Agent      string
	// ScoredVersion gave the answer that has the score. A follow-up may be running on another Version.
	Version, ScoredVersion int
	// These say that the thread is a child, a fork or an evaluation's run, and that it has approvals.
	Child, Fork, Evaluation, Approvals bool
}

func encodeKind(t *protocol.Thread) []byte {
	w := make(writer, 0, 64)
	for _, text := range [...]string{string(t.Status), string(t.Reason), string(t.WaitingFor), t.Agent} {
		w.bytes([]byte(text))
	}
	w.int(int64(t.Version))
	w.int(int64(cmp.Or(t.Scored, &protocol.Scored{}).Version))
	for _, flag := range [...]bool{t.Parent != "", t.ForkOf != "", t.Evaluation != nil, len(t.Approvals) > 0} {
		w.bool(flag)
	}
	return w
}

func decodeKind(r reader) Kind {
	return Kind{
		Status: host.Status(r.bytes()), Reason: host.Reason(r.bytes()), WaitingFor: protocol.WaitKind(r.bytes()), Agent: string(r.bytes()),
		Version: int(r.int()), ScoredVersion: int(r.int()), Child: r.bool(), Fork: r.bool(), Evaluation: r.bool(), Approvals: r.bool(),
	}
}

// A tag is a field in which threads differ too much for a Kind: one of these prefixes, and then its value.
const (
	tagOwner      = "o"
	tagParent     = "p"
	tagForkOf     = "f"
	tagEvaluation = "e"
)

// tagLabel returns the prefix of a label's tags.
func tagLabel(key string) string { return "l" + strconv.Itoa(len(key)) + ":" + key }

// tagsOf returns the tags for the values that are set.
func tagsOf(labels map[string]string, owner, parent, forkOf, evaluation string) (tags [][]byte) {
	for key, value := range labels {
		tags = append(tags, []byte(tagLabel(key)+value))
	}
	for _, tag := range [...]string{tagOwner + owner, tagParent + parent, tagForkOf + forkOf, tagEvaluation + evaluation} {
		if len(tag) > 1 {
			tags = append(tags, []byte(tag))
		}
	}
	return tags
}

// never is when a thread that has not ended did, and unscored is the score of one that has none. No filter by either admits them.
const never = math.MinInt64

var unscored = math.Inf(1)

// row is a thread as filters and statistics see it. Its slices are valid until the transaction ends.
type row struct {
	key   []byte
	ended int64
	score float64
	kind  []byte
	tags  reader
	// words is the preview's goal and answer, in lower case. signature is of the record's words.
	words     []byte
	signature signature
	usage     reader
}

func encodeRow(t *protocol.Thread, words signature) []byte {
	ended, evaluation := int64(never), ""
	if t.Status.Final() {
		ended = cmp.Or(t.EndedAt, t.UpdatedAt).UnixMicro() // format 1 has no EndedAt
	}
	if t.Evaluation != nil {
		evaluation = t.Evaluation.ID
	}
	var tags writer
	for _, tag := range tagsOf(t.Labels, t.Owner, t.Parent, t.ForkOf, evaluation) {
		tags.bytes(tag)
	}
	w := make(writer, 0, 128+len(tags)+len(t.Goal)+len(t.Answer)+len(words))
	w.fixed(ended)
	w.float(*cmp.Or(t.Score, &unscored))
	w.bytes(encodeKind(t))
	w.bytes(tags)
	w.bytes([]byte(strings.ToLower(t.Goal + " " + t.Answer)))
	w.bytes(words)
	w.usage(t.Usage)
	return w
}

// storedRow is a row as encodeRow returns it. As a change, a nil value removes the row.
type storedRow struct{ key, value []byte }

func (r *row) decode(key []byte, v reader) {
	r.key, r.ended, r.score, r.kind, r.tags, r.words = key, v.fixed(), v.float(), v.bytes(), v.bytes(), v.bytes()
	r.signature = v.bytes()
	r.usage = v
}

// tag returns the value of the tag with a prefix.
func (r *row) tag(prefix []byte) (value []byte, found bool) {
	for tags := r.tags; len(tags) > 0; {
		if value, found = bytes.CutPrefix(tags.bytes(), prefix); found {
			return value, true
		}
	}
	return nil, false
}

func (r *row) total() total {
	usage := r.usage
	t := total{threads: 1, usage: usage.usage()}
	if r.score != unscored {
		t.scored, t.scoreSum = 1, r.score
	}
	return t
}
