// Package npyfile is NumPy's format for one array, which packages npy and npz share.
package npyfile

import (
	"cmp"
	"encoding/binary"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/limit"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/internal/file/source"
)

// Magic starts every file. The version's two bytes and the header's length follow.
const Magic = "\x93NUMPY"

const (
	lengthAt    = len(Magic) + 2
	shortPrefix = lengthAt + 2 // version 1
	longPrefix  = lengthAt + 4
)

// Header describes the data that follows it.
type Header struct {
	array.Layout       // with no DType if the data is a pickle
	Version      int   // 1, 2 or 3
	Start        int64 // of the data
	Size         int64 // of the data, unless it is a pickle

	text    string
	shapeAt int // in text
}

// Pickled reports whether the elements are, or hold, Python objects.
func (h *Header) Pickled() bool { return h.DType == "" }

// HasMagic reports whether head is the start of a file.
func HasMagic(head []byte) bool { return len(head) >= len(Magic) && string(head[:len(Magic)]) == Magic }

// ReadHeader takes the header from r, and not a byte more.
func ReadHeader(r io.Reader, sc *scope.Scope) (*Header, error) {
	var prefix [longPrefix]byte
	n, err := io.ReadFull(r, prefix[:shortPrefix])
	if start := string(prefix[:n]); !strings.HasPrefix(Magic, start[:min(n, len(Magic))]) {
		return nil, notAnArray(start)
	}
	if err != nil {
		return nil, fault.EOF(err, "the header")
	}
	major, minor := prefix[lengthAt-2], prefix[lengthAt-1]
	if major < 1 || major > 3 || minor != 0 {
		return nil, fault.Unsupported("version %d.%d of the .npy format is not known", major, minor)
	}
	h := &Header{Version: int(major), Start: int64(shortPrefix)}
	if major > 1 {
		if _, err := io.ReadFull(r, prefix[shortPrefix:]); err != nil {
			return nil, fault.EOF(err, "the header")
		}
		h.Start = int64(longPrefix)
	}
	length := int64(binary.LittleEndian.Uint32(prefix[lengthAt:]))
	if err := sc.Limits.CheckHeader(length); err != nil {
		return nil, err
	}
	text, err := source.ReadClaimed(r, length, sc)
	if isTruncated(err) {
		return nil, fault.Truncated("the data ends in a header of %d bytes", length)
	} else if err != nil {
		return nil, err
	}
	h.text, h.Start = string(text), h.Start+length
	return h, h.parse(sc)
}

func notAnArray(start string) error {
	if strings.HasPrefix(start, "PK") {
		return fault.Damaged("this is a zip archive, not an .npy file; load it with package npz or registry")
	}
	return fault.Damaged("this is not an .npy file: it starts with %s, not NumPy's magic string", fault.Quote(start))
}

func (h *Header) parse(sc *scope.Scope) error {
	if h.Version == 3 && !utf8.ValidString(h.text) {
		return fault.Damaged("the header is not UTF-8")
	}
	p := parser{text: h.text, latin1: h.Version < 3, scope: sc}
	if !p.accept('{') {
		p.expected("a dict")
	}
	var descr, fortran, shape any
	p.each('}', func() {
		key := p.string()
		if !p.accept(':') {
			p.expected("a colon")
		}
		switch key {
		case "descr":
			descr = p.value()
		case "fortran_order":
			fortran = p.value()
		case "shape":
			h.shapeAt = p.at
			shape = p.value()
		default:
			p.check(fault.Damaged("the header has the unknown key %s", fault.Quote(key)))
		}
	})
	if p.peek(); p.at < len(p.text) {
		p.expected("its end")
	}
	if p.err != nil {
		return p.err
	}
	var ok bool
	if h.Fortran, ok = fortran.(bool); !ok || descr == nil || shape == nil {
		return fault.Damaged("the header needs a descr, a shape, and a fortran_order that is True or False")
	}
	if err := cmp.Or(h.setType(descr), h.setShape(shape, &sc.Limits)); err != nil {
		return err
	}
	count, err := array.Count(h.DType, h.Shape)
	if err != nil {
		return fault.AsDamaged(err)
	}
	h.Size = count * int64(h.DType.Size())
	return nil
}

func (h *Header) setShape(shape any, limits *limit.Limits) error {
	dims, ok := shape.(tuple)
	if !ok {
		return fault.Damaged("the header's shape is not a tuple")
	}
	err := limits.CheckRank(len(dims))
	if err == nil {
		h.Shape, err = dimensions(dims)
	}
	return err
}

func dimensions(dims tuple) (shape []int, err error) {
	shape = make([]int, len(dims))
	for i, dim := range dims {
		n, ok := dim.(int64)
		if !ok {
			return nil, fault.Damaged("a shape in the header has a dimension that is no integer")
		}
		if shape[i], err = array.Dim(n); err != nil {
			return nil, err
		}
	}
	return shape, nil
}
