package events

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"

	"github.com/skein/skein/host"
	"github.com/skein/skein/protocol"
)

// Blob is a value that is stored once, and that events name by its hash.
type Blob struct {
	Hash string
	Data []byte
}

// NewBlob hashes data.
func NewBlob(data []byte) Blob { return Blob{Hash: Hash(data), Data: data} }

// Hash returns the first 128 bits of data's SHA-256, in hex.
func Hash(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:16])
}

// SourceBlob holds a version's files, by name.
func SourceBlob(files map[string]string) Blob { return NewBlob(protocol.Marshal(files)) }

// Source reads a blob that SourceBlob made.
func (b Blob) Source() (map[string]string, error) {
	var files map[string]string
	if err := protocol.Unmarshal(b.Data, &files); err != nil {
		return nil, fmt.Errorf("blob %s holds no source: %w", b.Hash, err)
	}
	return files, nil
}

// SurfaceBlob holds a list of actions, sorted by name. Its hash is the surface's ID.
func SurfaceBlob(actions []host.Action) Blob { return NewBlob(protocol.Marshal(actions)) }

// Surface reads a blob that SurfaceBlob made.
func (b Blob) Surface() (host.Surface, error) {
	var actions []host.Action
	if err := protocol.Unmarshal(b.Data, &actions); err != nil {
		return host.Surface{}, fmt.Errorf("blob %s holds no list of actions: %w", b.Hash, err)
	}
	return host.NewSurface(b.Hash, actions), nil
}
