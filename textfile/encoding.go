package textfile

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
	"golang.org/x/text/transform"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/file/source"
	"github.com/tensorio/tensorio/internal/python/pyrepr"
)

const byteOrderMark = "\ufeff"

// maxMarkSize is the length of the longest byte-order mark.
const maxMarkSize = 4

// wideEncodings has UTF-32 first, since one of its marks starts with one of UTF-16's.
var wideEncodings = []struct {
	mark     string
	encoding encoding.Encoding
}{
	{"\xff\xfe\x00\x00", utf32.UTF32(utf32.LittleEndian, utf32.IgnoreBOM)},
	{"\x00\x00\xfe\xff", utf32.UTF32(utf32.BigEndian, utf32.IgnoreBOM)},
	{"\xff\xfe", unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)},
	{"\xfe\xff", unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)},
}

// readMark returns the size of the byte-order mark that head starts with, and
// a decoder for what follows, which is nil for UTF-8.
func readMark(head []byte, allowsNUL bool) (size int, decoder transform.Transformer, err error) {
	if bytes.HasPrefix(head, []byte(byteOrderMark)) {
		return len(byteOrderMark), nil, nil
	}
	for _, e := range wideEncodings {
		if bytes.HasPrefix(head, []byte(e.mark)) {
			return len(e.mark), &strictDecoder{Transformer: e.encoding.NewDecoder(), encoding: e.encoding, unitSize: len(e.mark)}, nil
		}
	}
	// No JSON or YAML has a NUL, but ASCII in a wide encoding does.
	if !allowsNUL && bytes.Contains(head[:min(len(head), maxMarkSize)], []byte{0}) {
		return 0, nil, fault.Damaged("line 1: the text starts with zero bytes; if it is UTF-16 or UTF-32 " +
			"with no byte-order mark, add one or convert the file to UTF-8")
	}
	return 0, nil, nil
}

// readText returns all of in as UTF-8, without a byte-order mark.
func readText(in *source.Source, allowsNUL bool) ([]byte, error) {
	text, err := in.All()
	if err != nil {
		return nil, err
	}
	markSize, decoder, err := readMark(text, allowsNUL)
	if err != nil {
		return nil, err
	}
	text = text[markSize:]
	if decoder == nil {
		return text, checkUTF8(text, 1)
	}
	if err := in.Scope().Reserve(int64(len(text))); err != nil {
		return nil, err
	}
	return io.ReadAll(transform.NewReader(bytes.NewReader(text), decoder))
}

// streamText is readText in bounded memory. The caller checks the UTF-8.
func streamText(in *source.Source) (*bufio.Reader, error) {
	const bufferSize = 64 << 10
	r := bufio.NewReaderSize(in.Reader(), bufferSize)
	head, err := r.Peek(maxMarkSize)
	if err != nil && !isEnd(err) {
		return nil, err
	}
	markSize, decoder, err := readMark(head, false)
	if err != nil {
		return nil, err
	}
	if _, err := r.Discard(markSize); err != nil || decoder == nil {
		return r, err
	}
	return bufio.NewReaderSize(transform.NewReader(r, decoder), bufferSize), nil
}

func isEnd(err error) bool { return err == io.EOF } //nolint:errorlint // a wrapped EOF is a failure

// checkUTF8 reports the first invalid byte of text, which starts on the given line.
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

// strictDecoder fails on broken input, for which x/text would write U+FFFD.
type strictDecoder struct {
	transform.Transformer
	encoding encoding.Encoding
	unitSize int
	lines    int // decoded so far
}

func (d *strictDecoder) Transform(dst, src []byte, atEOF bool) (nDst, nSrc int, err error) {
	// Told of the end, the decoder would replace an incomplete character too.
	nDst, nSrc, err = d.Transformer.Transform(dst, src, false)
	valid := d.validPrefix(src[:nSrc], dst[:nDst])
	broken := valid < nSrc
	if broken {
		nDst, nSrc, err = d.Transformer.Transform(dst, src[:valid], false)
	}
	d.lines += bytes.Count(dst[:nDst], []byte("\n"))
	switch {
	case broken:
		err = fault.Damaged("line %d: the bytes % x are not valid UTF-%d", d.lines+1, src[valid:][:d.unitSize], 8*d.unitSize)
	case atEOF && errors.Is(err, transform.ErrShortSrc):
		err = fault.Truncated("line %d: the text ends inside a UTF-%d character", d.lines+1, 8*d.unitSize)
	}
	return nDst, nSrc, err
}

// validPrefix returns how many bytes of src were decoded with no replacement.
// A U+FFFD that the file really holds encodes back to the same bytes.
func (d *strictDecoder) validPrefix(src, decoded []byte) int {
	if !bytes.Contains(decoded, []byte("\ufffd")) {
		return len(src)
	}
	encoded, _ := d.encoding.NewEncoder().Bytes(decoded) // these encodings have every character
	n := 0
	for n < min(len(src), len(encoded)) && src[n] == encoded[n] {
		n++
	}
	return n - n%d.unitSize
}
