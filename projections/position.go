package projections

import (
	"hash/crc32"
	"strconv"
	"strings"

	"github.com/skein/skein/protocol"
)

// Position is how much of a thread's stream a reader has. As text it is an event's id. It holds all that
// is needed to go on, so no node remembers anything about a reader.
type Position struct {
	// Seq is the last event of the log that the reader has in full.
	Seq int
	// turn is the event at which the turn began. The log is read again from there, to learn what is under way.
	turn int
	// items counts the stream's events that the reader has of the log's event Seq+1.
	items int
	// settled is 1 if the reader has been told that the thread has settled, and nothing has happened since.
	settled int
	// text and reasoning are what the reader has of the reply that is being written.
	text, reasoning prefix
}

// prefix identifies the start of a text. The checksum tells it from another try at the same reply.
type prefix struct{ bytes, checksum int }

func (p prefix) add(text string) prefix {
	return prefix{p.bytes + len(text), int(crc32.Update(uint32(p.checksum), crc32.IEEETable, []byte(text)))}
}

func (p prefix) starts(text string) bool {
	return p.bytes <= len(text) && p == prefix{}.add(text[:p.bytes])
}

// addReasoning leaves white space out of the checksum, because the log holds reasoning trimmed, and its blocks apart.
func (p prefix) addReasoning(text string) prefix {
	return prefix{p.bytes + len(text), p.add(strings.Join(strings.Fields(text), "")).checksum}
}

func (p prefix) startsReasoning(text string) bool {
	return p.bytes <= len(text) && p == prefix{}.addReasoning(text[:p.bytes])
}

func (p *Position) numbers() []*int {
	return []*int{&p.Seq, &p.turn, &p.items, &p.settled, &p.text.bytes, &p.text.checksum, &p.reasoning.bytes, &p.reasoning.checksum}
}

// String joins the numbers with "-", without the zeros at the end.
func (p Position) String() string {
	numbers := p.numbers()
	for len(numbers) > 1 && *numbers[len(numbers)-1] == 0 {
		numbers = numbers[:len(numbers)-1]
	}
	text := make([]byte, 0, 48)
	for _, number := range numbers {
		text = append(strconv.AppendInt(text, int64(*number), 10), '-')
	}
	return string(text[:len(text)-1])
}

// ParsePosition reads an event's id. A seq alone is the position after that event of the log, and "" is the start.
func ParsePosition(id string) (p Position, err error) {
	if id == "" {
		return p, nil
	}
	numbers := p.numbers()
	for i, part := range strings.SplitN(id, "-", len(numbers)) {
		number, err := strconv.ParseUint(part, 10, 32)
		if *numbers[i] = int(number); err != nil || p.turn > p.Seq {
			return Position{}, protocol.ErrInvalid.Errorf("%.80q is not the id of an event; send an id as it came, or none to start at the goal", id)
		}
	}
	return p, nil
}
