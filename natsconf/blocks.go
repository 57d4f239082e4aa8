package natsconf

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"fmt"

	"github.com/minio/highwayhash"
)

// JetStream keeps a stream's messages, and a Raft group's log, in numbered block files. The
// server has no API that checks a follower's files, so this file knows their layout. A record is:
//
//	length (4) | sequence (8) | time (8) | subject length (2) | subject | [headers length (4)] | headers and data | checksum (8)
const (
	recordHeadBytes = 22
	checksumBytes   = 8
	hasHeadersBit   = 1 << 31
)

// checkBlock returns how many bytes at the start of a block are whole records with the right checksum.
// torn says that what follows them could be a write that a crash interrupted. owner is the stream's or the group's name.
func checkBlock(block []byte, owner string, index int) (good int, torn bool) {
	key := sha256.Sum256(fmt.Appendf(nil, "%s-%d", owner, index))
	hash, _ := highwayhash.New64(key[:]) // it fails only for a key of another length
	for good < len(block) {
		record := block[good:]
		if len(record) < recordHeadBytes+checksumBytes {
			return good, true
		}
		length := binary.LittleEndian.Uint32(record)
		subjectEnd := recordHeadBytes + int(binary.LittleEndian.Uint16(record[20:]))
		dataStart, end := subjectEnd, int(length&^hasHeadersBit)
		if length&hasHeadersBit != 0 {
			dataStart += 4
		}
		if end < dataStart+checksumBytes || end > len(record) {
			return good, true
		}
		hash.Reset()
		hash.Write(record[4:20])
		hash.Write(record[recordHeadBytes:subjectEnd])
		hash.Write(record[dataStart : end-checksumBytes])
		if !bytes.Equal(hash.Sum(nil), record[end-checksumBytes:end]) {
			return good, end == len(record)
		}
		good += end
	}
	return good, false
}
