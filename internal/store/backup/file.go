package backup

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"hash"
	"io"
	"strconv"
	"strings"

	"github.com/skein/skein/events"
	"github.com/skein/skein/protocol"
)

// A file is a line that names its format; pages, each after its size in 32 bits;
// a size of zero; and the SHA-256 of all that.
const title = "skein backup, format "

// Writer writes a file.
type Writer struct {
	out *bufio.Writer
	sum hash.Hash
}

// NewWriter starts a file of pages in a format.
func NewWriter(w io.Writer, format int) *Writer {
	file := &Writer{out: bufio.NewWriter(w), sum: sha256.New()}
	_ = file.write(fmt.Appendf(nil, "%s%d\n", title, format)) // the buffer keeps an error for the next write
	return file
}

func (w *Writer) write(data []byte) error {
	w.sum.Write(data)
	_, err := w.out.Write(data)
	return err
}

// Add appends a page.
func (w *Writer) Add(page []byte) error {
	if err := w.write(binary.LittleEndian.AppendUint32(nil, uint32(len(page)))); err != nil {
		return err
	}
	return w.write(page)
}

// Close ends the file, which until then reads as cut short.
func (w *Writer) Close() error {
	if err := w.Add(nil); err != nil {
		return err
	}
	if err := w.write(w.sum.Sum(nil)); err != nil {
		return err
	}
	return w.out.Flush()
}

// errEnough ends a read early.
var errEnough = errors.New("enough")

// read visits a file's records from its start. Only its returning nil says that they were sound.
func read(file io.ReadSeeker, visit func(Record) error) error {
	if _, err := file.Seek(0, io.SeekStart); err != nil {
		return err
	}
	buffered, sum := bufio.NewReader(file), sha256.New()
	line, err := buffered.ReadSlice('\n')
	if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, bufio.ErrBufferFull) {
		return err
	}
	format, err := parseTitle(string(line))
	if err != nil {
		return err
	}
	sum.Write(line)
	for in := io.TeeReader(buffered, sum); ; {
		page, err := readPage(in)
		if err != nil {
			return unlessCut(err)
		}
		if len(page) == 0 {
			return checkSum(buffered, sum.Sum(nil))
		}
		records, err := Records(page)
		for i := 0; i < len(records) && err == nil; i++ {
			err = visit(records[i].upgraded(format))
		}
		if err != nil {
			return err
		}
	}
}

func parseTitle(line string) (format int, err error) {
	number, titled := strings.CutPrefix(strings.TrimSuffix(line, "\n"), title)
	switch format, err = strconv.Atoi(number); {
	case !titled || err != nil || format < 1:
		return 0, protocol.ErrInvalid.Errorf("it is not a backup; `skein backup FILE` makes one")
	case format > events.Format:
		return 0, protocol.ErrInvalid.Errorf("the backup has format %d, and this skein reads up to format %d; restore it with the newer skein that wrote it", format, events.Format)
	}
	return format, nil
}

func readPage(in io.Reader) ([]byte, error) {
	var size uint32
	if err := binary.Read(in, binary.LittleEndian, &size); err != nil {
		return nil, err
	}
	if size > mostPageBytes {
		return nil, errDamaged
	}
	page := make([]byte, size)
	_, err := io.ReadFull(in, page)
	return page, err
}

func checkSum(in io.Reader, want []byte) error {
	got, err := io.ReadAll(io.LimitReader(in, int64(len(want))+1))
	switch {
	case err != nil:
		return err
	case len(got) < len(want):
		return unlessCut(io.EOF)
	case !bytes.Equal(got, want):
		return errDamaged
	}
	return nil
}

func unlessCut(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return protocol.ErrInvalid.Errorf("the backup is cut short; copy it again, or use another")
	}
	return err
}
