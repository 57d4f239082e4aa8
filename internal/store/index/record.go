package index

import (
	"bytes"

	"github.com/tidwall/gjson"

	"github.com/skein/skein/host"
	"github.com/skein/skein/protocol"
)

// Record marks an id as taken, and holds the thread's preview for lists. Records may be read in
// any order and more than once. Of a thread's records, a deletion wins, and otherwise the one with the highest seq.
type Record struct {
	// Freed makes this a record of another kind, which is read in the order of the packs. It
	// ends the deletion that is in the pack with this sequence, so that the id is free again.
	Freed   uint64           `json:"freed,omitzero"`
	ID      string           `json:"id"`
	Deleted bool             `json:"deleted,omitzero"`
	Thread  *protocol.Thread `json:"thread,omitzero"`
	// Words is what the function Words returns for the whole thread. Format 1 has none.
	Words string `json:"words,omitzero"`
}

// DecodeRecord fails with protocol.ErrDamaged.
func DecodeRecord(line []byte) (r Record, err error) {
	if err := protocol.Unmarshal(line, &r); err != nil {
		return r, protocol.ErrDamaged.Errorf("the stored data is damaged: a record of the index: %v; `skein doctor` lists all the damage", err)
	}
	return r, nil
}

// RecordID reads a record's id without decoding the rest.
func RecordID(line []byte) string { return gjson.GetBytes(line, "id").Str }

// RecordSeq reads the seq of a record's preview in the same way. It is zero without one.
func RecordSeq(line []byte) int { return int(gjson.GetBytes(line, "thread.seq").Int()) }

// RecordDeleted reads whether a record is a deletion, in the same way.
func RecordDeleted(line []byte) bool {
	return bytes.Contains(line, []byte(`"deleted":true`)) && gjson.GetBytes(line, "deleted").Bool()
}

// RecordFreed reads a record's Freed, which is its first field.
func RecordFreed(line []byte) uint64 {
	if !bytes.HasPrefix(line, []byte(`{"freed":`)) {
		return 0
	}
	return gjson.GetBytes(line, "freed").Uint()
}

// recordHasWords looks for the field in the same way.
func recordHasWords(line []byte) bool {
	return bytes.Contains(line, []byte(`,"words":`)) && gjson.GetBytes(line, "words").Exists()
}

// decodeListed takes a record that has a seq.
func decodeListed(line []byte) (Record, error) {
	r, err := DecodeRecord(line)
	if err != nil {
		return Record{}, err
	}
	t := r.Thread
	if t.Status == host.StatusWaiting && t.WaitingFor == "" && len(t.Approvals) > 0 { // format 1
		t.WaitingFor = protocol.WaitApproval
	}
	for i := range t.Approvals {
		t.Approvals[i].Arguments = nil // decoded as JSON's null
	}
	return r, nil
}
