package npyfile

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"

	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/core/lazy"
	"golang.org/x/text/encoding/charmap"
)

const (
	alignment = 64
	// growthDigits is the room that NumPy leaves for the first dimension to grow in.
	growthDigits = 21
)

// FormatHeader returns all that np.save writes before the elements of a
// row-major, little-endian array. An empty type means Python objects.
func FormatHeader(t dtype.Type, shape []int) ([]byte, error) {
	described, err := formatType(t)
	if err != nil {
		return nil, err
	}
	text := fmt.Appendf(nil, "{'descr': %s, 'fortran_order': False, 'shape': %s, }", described, formatShape(shape))
	if len(shape) > 0 {
		text = append(text, strings.Repeat(" ", growthDigits-len(strconv.Itoa(shape[0])))...)
	}
	version := byte(3)
	prefix := longPrefix
	if latin1, err := charmap.ISO8859_1.NewEncoder().Bytes(text); err == nil {
		text = latin1
		version = 2
		if paddedLength(shortPrefix, text) <= math.MaxUint16 {
			version = 1
			prefix = shortPrefix
		}
	}
	length := paddedLength(prefix, text)
	b := append(append(make([]byte, 0, prefix+length), Magic...), version, 0)
	b = append(binary.LittleEndian.AppendUint32(b, uint32(length))[:prefix], text...)
	return append(append(b, strings.Repeat(" ", length-len(text)-1)...), '\n'), nil
}

// paddedLength returns the aligned length of text, with at least one space and a newline.
func paddedLength(prefix int, text []byte) int {
	return len(text) + 1 + alignment - (prefix+len(text)+1)%alignment
}

// While rows are appended, the last space of the header's padding is a tab, which
// readers skip too. It tells the rows of an interrupted append from other data.
const markFromEnd = len("\t\n")

// Appending reports whether the header has the mark of an append that has not finished.
func (h *Header) Appending() bool { return strings.HasSuffix(h.text, "\t\n") }

// SetAppending sets or clears that mark in h's file, for which Patch must have found room.
func (h *Header) SetAppending(file io.WriterAt, appending bool) error {
	mark := byte(' ')
	if appending {
		mark = '\t'
	}
	_, err := file.WriteAt([]byte{mark}, h.Start-int64(markFromEnd))
	return err
}

var firstDimension = lazy.Regexp(`^\s*\(\s*([0-9]+)[\sL,]`)

// Patch returns the bytes to write at offset in h's file so that it has the
// given number of rows. It reports false if the header has no room for that
// and for the mark of an append.
func (h *Header) Patch(rows int) (patch []byte, offset int64, ok bool) {
	match := firstDimension().FindStringSubmatchIndex(h.text[h.shapeAt:])
	if match == nil || !strings.HasSuffix(h.text, " \n") && !h.Appending() {
		return nil, 0, false
	}
	from, to := h.shapeAt+match[2], h.shapeAt+match[3]
	old := h.text[from : len(h.text)-markFromEnd]
	patch = append(strconv.AppendInt(nil, int64(rows), 10), strings.TrimRight(old[to-from:], " ")...)
	if len(patch) > len(old) {
		return nil, 0, false
	}
	patch = append(patch, bytes.Repeat([]byte(" "), len(old)-len(patch))...)
	for len(patch) > 0 && patch[len(patch)-1] == old[len(patch)-1] {
		patch = patch[:len(patch)-1]
	}
	for len(patch) > 0 && patch[0] == h.text[from] {
		patch = patch[1:]
		from++
	}
	return patch, h.Start - int64(len(h.text)-from), true
}
