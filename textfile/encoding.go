package textfile

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"slices"
	"unicode/utf16"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/file/source"
	"github.com/tensorio/tensorio/internal/python/pyrepr"
)

const (
	byteOrderMark = "\ufeff"
	headSize      = 4 // bytes that show the encoding
)

// asUTF8 returns a reader of the text in r, which starts with head. It drops a byte-order
// mark, and converts UTF-16. Other bytes pass unchanged, so the caller checks the UTF-8.
func asUTF8(r io.Reader, head []byte, allowsNUL bool) (io.Reader, error) {
	head = head[:min(len(head), headSize)]
	mark := bytes.TrimPrefix(head, []byte{0, 0}) // big-endian UTF-32 has zeros before it
	wide := bytes.HasPrefix(mark, []byte{0xff, 0xfe}) || bytes.HasPrefix(mark, []byte{0xfe, 0xff})
	switch {
	case wide && bytes.Contains(head, []byte{0, 0}):
		return nil, fault.Unsupported("the text is UTF-32, which is not read; convert the file to UTF-8")
	case !wide && !allowsNUL && slices.Contains(head, 0):
		return nil, fault.Damaged("line 1: the text starts with zero bytes; if it is UTF-32, or UTF-16 " +
			"with no byte-order mark, convert the file to UTF-8")
	}
	decoder := unicode.BOMOverride(transform.Nop)
	if wide {
		decoder = &noReplacement{Transformer: decoder, at: 2}
	}
	return transform.NewReader(r, decoder), nil
}

// readText returns all of in as UTF-8.
func readText(in *source.Source, allowsNUL bool) ([]byte, error) {
	stored, err := in.All()
	if err != nil {
		return nil, err
	}
	r, err := asUTF8(bytes.NewReader(stored), stored, allowsNUL)
	if err != nil {
		return nil, err
	}
	if len(stored) == 0 || stored[0] < utf8.RuneSelf { // there is no mark, so no copy is needed
		return stored, checkUTF8(stored, 1)
	}
	if err := in.Scope().Reserve(int64(len(stored))); err != nil {
		return nil, err
	}
	text, err := io.ReadAll(r)
	if err != nil {
		return nil, fmt.Errorf("line %d: %w", 1+bytes.Count(text, []byte("\n")), err)
	}
	return text, checkUTF8(text, 1)
}

// streamText is readText in bounded memory. The caller checks the UTF-8.
func streamText(in *source.Source) (*bufio.Reader, error) {
	const bufferSize = 64 << 10
	stored := bufio.NewReaderSize(in.Reader(), bufferSize)
	head, err := stored.Peek(headSize)
	if err != nil && !isEnd(err) {
		return nil, err
	}
	r, err := asUTF8(stored, head, false)
	return bufio.NewReaderSize(r, bufferSize), err
}

// noReplacement makes broken UTF-16 an error. By itself, x/text would write U+FFFD for it.
type noReplacement struct {
	transform.Transformer
	at int // the offset in the next src of the first character
}

func (t *noReplacement) Transform(dst, src []byte, atEOF bool) (nDst, nSrc int, err error) {
	nDst, nSrc, err = t.Transformer.Transform(dst, src, atEOF)
	for i, r := range string(dst[:nDst]) {
		switch unit := string(src[min(t.at, nSrc):min(t.at+2, nSrc)]); {
		case r != utf8.RuneError, unit == "\xfd\xff", unit == "\xff\xfd": // the file really has this character
			t.at += 2 * utf16.RuneLen(r)
		case atEOF && len(src)-t.at < 4:
			return i, nSrc, fault.Truncated("the text ends inside a UTF-16 character")
		default:
			return i, nSrc, fault.Damaged("the bytes % x are not valid UTF-16", unit)
		}
	}
	t.at = max(t.at-nSrc, 0)
	return nDst, nSrc, err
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
