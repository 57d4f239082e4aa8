package natsconf

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/nats-io/nats.go"
)

// The server's checksum leaves out a record's three lengths, and a wrong length can look like an interrupted write.
func TestFlippedBitsAreToldFromTornWrites(t *testing.T) {
	t.Parallel()
	c := startTrio(t)
	for range 3 {
		must(c.conn.RequestMsgWithContext(c.ctx, &nats.Msg{Subject: "data", Header: nats.Header{"Name": {"value"}}, Data: []byte("some data")}))
	}
	group := c.leader.streams()["DATA"].RaftGroup
	for _, folder := range []string{filepath.Join(streamsDir, "DATA"), filepath.Join(groupsDir, group)} {
		var block []byte
		var starts []int
		eventually(t, func() (err error) {
			if block, err = os.ReadFile(c.leader.files.path(folder, "msgs/1.blk")); err != nil {
				return err
			}
			starts = nil
			for at := 0; at < len(block); at += recordLength(block[at:]) {
				starts = append(starts, at)
			}
			if good, _ := checkBlock(block, folder, 1); good < len(block) || len(starts) < 3 {
				return fmt.Errorf("%s has %d records, and %d good bytes of %d", folder, len(starts), good, len(block))
			}
			return nil
		})
		last := starts[len(starts)-1]
		for bit := range 8 * len(block) {
			block[bit/8] ^= 1 << (bit % 8)
			if good, torn := checkBlock(block, folder, 1); good > bit/8 || torn {
				t.Errorf("%s: with bit %d of byte %d flipped, %d bytes are good; torn: %t", folder, bit%8, bit/8, good, torn)
			}
			block[bit/8] ^= 1 << (bit % 8)
		}
		for end := last + 1; end < len(block); end++ {
			if good, torn := checkBlock(block[:end], folder, 1); good != last || !torn {
				t.Errorf("%s: cut off at %d, %d bytes are good; torn: %t", folder, end, good, torn)
			}
		}
	}
}
