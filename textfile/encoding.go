package textfile

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"io"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/file/source"
	"github.com/tensorio/tensorio/internal/python/pyrepr"
)

const byteOrderMark = "\ufeff"

// encoding is one of Unicode's.
type encoding struct {
	mark  string
	width int // of a code unit
	order binary.ByteOrder
}

// A mark comes before those that it starts with.
var encodings = []encoding{
	{byteOrderMark, 1, nil},
	{"\xff\xfe\x00\x00", 4, binary.LittleEndian},
	{"\x00\x00\xfe\xff", 4, binary.BigEndian},
	{"\xff\xfe", 2, binary.LittleEndian},
	{"\xfe\xff", 2, binary.BigEndian},
}

// signSize is how much of a text encodingOf needs.
const signSize = 4

// encodingOf goes by the byte-order mark. Without one, a syntax that starts in
// ASCII shows a wide encoding by its zeros, as Python's json module has it.
func encodingOf(head []byte, startsInASCII bool) encoding {
	for _, e := range encodings {
		if bytes.HasPrefix(head, []byte(e.mark)) {
			return e
		}
	}
	for _, e := range encodings[1:] {
		if startsInASCII && len(head) >= e.width {
			if first := e.unit(head); first >= '\t' && first < utf8.RuneSelf {
				return encoding{"", e.width, e.order}
			}
		}
	}
	return encoding{width: 1}
}

func (e encoding) unit(b []byte) rune {
	if e.width == 2 {
		return rune(e.order.Uint16(b))
	}
	return rune(e.order.Uint32(b))
}

// readText returns all of in as UTF-8, without a byte-order mark.
func readText(in *source.Source, startsInASCII bool) ([]byte, error) {
	text, err := in.All()
	if err != nil {
		return nil, err
	}
	e := encodingOf(text, startsInASCII)
	if text = text[len(e.mark):]; e.width == 1 {
		return text, checkUTF8(text, 1)
	}
	if err := in.Scope().Reserve(int64(len(text))); err != nil {
		return nil, err
	}
	return io.ReadAll(&narrower{encoding: e, wide: bufio.NewReader(bytes.NewReader(text))})
}

// streamText is readText in bounded memory. The caller checks the UTF-8.
func streamText(in *source.Source) (*bufio.Reader, error) {
	const bufferSize = 64 << 10
	r := bufio.NewReaderSize(in.Reader(), bufferSize)
	head, err := r.Peek(signSize)
	if err != nil && !isEnd(err) {
		return nil, err
	}
	e := encodingOf(head, true)
	if _, err := r.Discard(len(e.mark)); err != nil || e.width == 1 {
		return r, err
	}
	return bufio.NewReaderSize(&narrower{encoding: e, wide: r}, bufferSize), nil
}

func isEnd(err error) bool { return err == io.EOF } //nolint:errorlint // a wrapped EOF is a failure

// checkUTF8 names what a text that starts on the given line is instead of UTF-8.
// Lone surrogates pass, as Python's strings can hold them.
func checkUTF8(text []byte, line int) error {
	if utf8.Valid(text) {
		return nil
	}
	for at := 0; at < len(text); {
		rest := text[at:min(at+utf8.UTFMax, len(text))]
		r, size := pyrepr.DecodeRune(string(rest))
		switch {
		case r == '\n':
			line++
		case r < 0 && !utf8.FullRune(rest):
			return fault.Truncated("line %d: the text ends inside a UTF-8 character, or is in a legacy encoding", line)
		case r < 0:
			return fault.Damaged("line %d: the byte %#x is not UTF-8; if the file is in a legacy encoding, "+
				"such as Windows-1252 or Shift JIS, convert it to UTF-8", line, rest[0])
		}
		at += size
	}
	return nil
}

// narrower reads UTF-16 or UTF-32 as UTF-8.
type narrower struct {
	encoding
	wide    *bufio.Reader
	lines   int
	pending []byte // of the last character
	room    [utf8.UTFMax]byte
}

func (n *narrower) Read(b []byte) (done int, err error) {
	for done < len(b) {
		if len(n.pending) == 0 {
			if done > 0 && n.wide.Buffered() == 0 {
				break // what has come is not held up by what has not
			}
			r, err := n.next()
			if err != nil {
				return done, err
			}
			n.pending = utf8.AppendRune(n.room[:0], r)
		}
		copied := copy(b[done:], n.pending)
		done, n.pending = done+copied, n.pending[copied:]
	}
	return done, nil
}

func (n *narrower) next() (rune, error) {
	size := n.width
	units, err := n.wide.Peek(size)
	if err == nil && n.width == 2 && n.unit(units)>>10 == 0xd800>>10 {
		size *= 2
		units, err = n.wide.Peek(size)
	}
	if isEnd(err) && len(units) > 0 {
		return 0, fault.Truncated("line %d: the text ends inside a UTF-%d character", n.lines+1, 8*n.width)
	} else if err != nil {
		return 0, err
	}
	r := n.unit(units)
	if size > n.width {
		if pair := utf16.DecodeRune(r, n.unit(units[n.width:])); pair != utf8.RuneError {
			r = pair
		}
	}
	if !utf8.ValidRune(r) {
		return 0, fault.Damaged("line %d: %#x is no character of UTF-%d", n.lines+1, uint32(r), 8*n.width)
	}
	if r == '\n' {
		n.lines++
	}
	_, err = n.wide.Discard(size)
	return r, err
}
