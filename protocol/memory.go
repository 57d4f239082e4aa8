package protocol

import "time"

// Document is an entry of memory.
type Document struct {
	// ID is given by the node.
	ID string `json:"id,omitzero"`
	// Type is spec, skill, lesson, plan, issue, summary or note.
	Type  string `json:"type"`
	Title string `json:"title"`
	Text  string `json:"text"`
	// Scope is the memory scope whose threads read the document. Without one, every thread reads
	// an admin's document, and only the threads that have no scope read a thread's.
	Scope string `json:"scope,omitzero"`
	// Thread is the one that wrote the document, if any did.
	Thread    string    `json:"thread,omitzero"`
	CreatedAt time.Time `json:"created_at,omitzero"`
}

// MemoryQuery searches the documents of one scope, which may be none, and those that an admin added for all.
type MemoryQuery struct {
	Query string `json:"query"`
	Scope string `json:"scope,omitzero"`
	// Limit is 5 by default.
	Limit int `json:"limit,omitzero"`
}

// Documents holds what a search found, best first.
type Documents struct {
	Documents []Document `json:"documents"`
}

// DocumentIDs names documents to delete.
type DocumentIDs struct {
	IDs []string `json:"ids"`
}

// MaxDeletedDocuments bounds the ids of one request to delete documents.
const MaxDeletedDocuments = 10_000

// Validate checks the number of ids.
func (d DocumentIDs) Validate() error {
	if len(d.IDs) > MaxDeletedDocuments {
		return ErrTooLarge.Errorf("%d documents is over the limit of %d; delete them in several requests", len(d.IDs), MaxDeletedDocuments)
	}
	return nil
}
