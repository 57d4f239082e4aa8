package natsconf

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"hash"
	"path/filepath"
	"strings"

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

// goalsStream is the only stream that holds what clients publish, whose headers may have any form.
const goalsStream = "SKEIN_GOALS"

// checkBlock returns how many bytes at the start of a block are whole records. torn says that what follows them
// could be a write that a crash interrupted. folder is that of the stream or the Raft group.
func checkBlock(block []byte, folder string, index int) (good int, torn bool) {
	owner := filepath.Base(folder)
	key := sha256.Sum256(fmt.Appendf(nil, "%s-%d", owner, index))
	sum, _ := highwayhash.New64(key[:]) // it fails only for a key of another length
	for good < len(block) {
		rest := block[good:]
		if len(rest) < recordHeadBytes+checksumBytes {
			return good, true
		}
		length := recordLength(rest)
		if length > len(rest) || !record(rest[:length]).hasChecksum(sum) {
			// A last record of full length is damaged, not torn. The server would keep it, and could then bring no replica up to date.
			return good, !endsInWholeRecord(rest, sum) && (length > len(rest) || length < recordHeadBytes+checksumBytes)
		}
		// The checksum covers neither the subject's length nor that of the headers.
		r := record(rest[:length])
		if strings.HasPrefix(folder, groupsDir) && r.subjectEnd() != recordHeadBytes || owner != goalsStream && !r.headersFit() {
			return good, false
		}
		good += length
	}
	return good, false
}

func recordLength(data []byte) int { return int(binary.LittleEndian.Uint32(data) &^ hasHeadersBit) }

// endsInWholeRecord tells a damaged length from an interrupted write. It also tries all of data as one record.
func endsInWholeRecord(data []byte, sum hash.Hash64) bool {
	for start := 0; len(data)-start >= recordHeadBytes+checksumBytes; start++ {
		if rest := data[start:]; (start == 0 || recordLength(rest) == len(rest)) && record(rest).hasChecksum(sum) {
			return true
		}
	}
	return false
}

// record is one record's bytes. Its methods do not read its own length field, but for the bit that says it has headers.
type record []byte

func (r record) hasHeaders() bool { return binary.LittleEndian.Uint32(r)&hasHeadersBit != 0 }

func (r record) subjectEnd() int { return recordHeadBytes + int(binary.LittleEndian.Uint16(r[20:])) }

func (r record) hasChecksum(sum hash.Hash64) bool {
	if len(r) < recordHeadBytes+checksumBytes {
		return false
	}
	start, end := r.subjectEnd(), len(r)-checksumBytes
	if r.hasHeaders() {
		start += 4
	}
	if start > end {
		return false
	}
	sum.Reset()
	sum.Write(r[4:20])
	sum.Write(r[recordHeadBytes:r.subjectEnd()])
	sum.Write(r[start:end])
	return bytes.Equal(sum.Sum(nil), r[end:])
}

// headersFit reports whether the headers, if there are any, end where their length says. The checksum must be right.
func (r record) headersFit() bool {
	if !r.hasHeaders() {
		return true
	}
	length, content := binary.LittleEndian.Uint32(r[r.subjectEnd():]), r[r.subjectEnd()+4:len(r)-checksumBytes]
	return int64(length) <= int64(len(content)) && bytes.HasSuffix(content[:length], []byte("\r\n\r\n"))
}
