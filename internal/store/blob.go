package store

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/klauspost/compress/s2"

	"github.com/skein/skein/events"
	"github.com/skein/skein/protocol"
)

// A blob is stored in compressed parts, each on a subject of its own. Part 0 is
// written last and has the blob's size, so a blob that a crash cut short is not there.
const (
	headerSize    = "Skein-Size"
	blobPartBytes = partBytes / 2
)

func blobSubject(thread, hash string, part int) string {
	if thread == "" {
		return sharedPrefix + hash + "." + strconv.Itoa(part)
	}
	return ownPrefix + thread + "." + hash + "." + strconv.Itoa(part)
}

func checkHash(hash string) error {
	if len(hash) != 32 || strings.Trim(hash, "0123456789abcdef") != "" {
		return protocol.ErrInvalid.Errorf("%.80q is not a blob's hash, which is 32 hexadecimal digits in lower case", hash)
	}
	return nil
}

func checkBlob(b events.Blob) error {
	if len(b.Data) > protocol.MaxOutputBytes {
		return protocol.ErrTooLarge.Errorf("a blob of %d bytes is over the limit of %d", len(b.Data), protocol.MaxOutputBytes)
	}
	return checkHash(b.Hash)
}

func checkBlobThread(thread string) error {
	if thread == "" {
		return nil
	}
	return protocol.CheckID(thread)
}

// unstored returns the shared blobs that are not known to be on disk.
func (s *Store) unstored(shared []events.Blob) (missing []events.Blob) {
	for _, b := range shared {
		if _, known := s.shared.Load(b.Hash); !known {
			missing = append(missing, b)
		}
	}
	return missing
}

func (s *Store) putBlobs(ctx context.Context, thread string, shared, own []events.Blob) error {
	for i, b := range slices.Concat(own, shared) {
		if i == len(own) {
			thread = ""
		}
		if err := s.PutBlob(ctx, thread, b); err != nil {
			return err
		}
	}
	return nil
}

// PutBlob stores a blob once. It is deleted with its thread, or with "" is shared and kept.
func (s *Store) PutBlob(ctx context.Context, thread string, b events.Blob) error {
	if err := checkBlobThread(thread); err != nil {
		return err
	}
	if err := checkBlob(b); err != nil {
		return err
	}
	if _, known := s.shared.Load(b.Hash); known && thread == "" {
		return nil
	}
	for part := max(len(b.Data)-1, 0) / blobPartBytes; part >= 0; part-- {
		data := b.Data[part*blobPartBytes:]
		packed := s2.Encode(nil, data[:min(len(data), blobPartBytes)])
		if err := s.putBlobPart(ctx, blobSubject(thread, b.Hash, part), len(b.Data), packed); err != nil {
			return err
		}
	}
	if thread == "" {
		s.shared.Store(b.Hash, struct{}{})
	}
	return nil
}

func (s *Store) putBlobPart(ctx context.Context, subject string, blobSize int, packed []byte) error {
	msg := message(subject, packed)
	msg.Header.Set(headerSize, strconv.Itoa(blobSize))
	_, err := s.blobs.putOnce(ctx, msg) // whoever stored it first stored the same bytes
	return err
}

// Blob returns a thread's blob, or with "" a shared one, having checked it against its hash.
func (s *Store) Blob(ctx context.Context, thread, hash string) ([]byte, error) {
	data, err := s.readBlob(ctx, thread, hash)
	if errors.Is(err, protocol.ErrNotFound) && s.suspected.Load() {
		_, _ = s.awaitOwned(ctx) // loading the index verifies the data; without that, no blob is known to be lost
		if _, lost := s.lostBlobs.Load(blobSubject(thread, hash, 0)); lost && !s.index.isDeleted(thread) {
			return nil, damaged("blob %s is lost", hash)
		}
	}
	return data, s.noteDamage(ctx, err)
}

func (s *Store) readBlob(ctx context.Context, thread, hash string) ([]byte, error) {
	if err := checkBlobThread(thread); err != nil {
		return nil, err
	}
	if err := checkHash(hash); err != nil {
		return nil, err
	}
	var data []byte
	for part, size := 0, 1; part*blobPartBytes < size; part++ {
		msg, err := s.blobs.only(ctx, blobSubject(thread, hash, part))
		if err == nil && msg == nil {
			err = s.blobs.checkAbsent(ctx, blobSubject(thread, hash, part))
		}
		if err != nil {
			return nil, err
		}
		if msg == nil {
			return nil, protocol.ErrNotFound.Errorf("there is no blob %s; its thread may have been deleted", hash)
		}
		if size, err = strconv.Atoi(msg.Header.Get(headerSize)); err != nil || size < len(data) || size > protocol.MaxOutputBytes {
			return nil, damaged("blob %s has no valid size", hash)
		}
		data = slices.Grow(data, size-len(data))
		piece, err := s2.Decode(data[len(data):], msg.Data)
		if err != nil {
			return nil, damaged("blob %s: %w", hash, err)
		}
		data = append(data, piece...)
	}
	if events.Hash(data) != hash {
		return nil, damaged("blob %s does not match its hash", hash)
	}
	return data, nil
}
