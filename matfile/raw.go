package matfile

import (
	"encoding/binary"
	"slices"
)

// raw is a data element as it is stored, with its tag and padding.
// Editing in this form keeps every byte that we do not understand.
type raw struct {
	order binary.ByteOrder
	bytes []byte
}

// cutRaw returns the first element of b and what follows it. It reports false if b is too short for it.
func cutRaw(order binary.ByteOrder, b []byte) (first raw, rest []byte, ok bool) {
	if len(b) < tagSize {
		return raw{}, nil, false
	}
	size := int64(0)
	if e := (raw{order, b}); !e.isSmall() {
		size = int64(order.Uint32(b[4:]))
	}
	end := tagSize + size + padding(size)
	if end > int64(len(b)) {
		return raw{}, nil, false
	}
	return raw{order, b[:end]}, b[end:], true
}

// isSmall reports whether the element's data is in its tag.
func (e raw) isSmall() bool { return e.order.Uint32(e.bytes)>>16 != 0 }

func (e raw) is(typ elementType) bool { return elementType(e.order.Uint32(e.bytes)) == typ }

// data returns nil for a small element.
func (e raw) data() []byte {
	if e.isSmall() {
		return nil
	}
	return e.bytes[tagSize:][:e.order.Uint32(e.bytes[4:])]
}

func (e raw) words() []uint32 { return unitsOf(e.data(), 4, e.order.Uint32) }

func (e raw) word(i int) uint32 { return e.order.Uint32(e.data()[4*i:]) }

func (e raw) setWord(i int, word uint32) { e.order.PutUint32(e.data()[4*i:], word) }

// parts returns the elements in a matrix, and none for another element. It reports false if their sizes do not add up.
func (e raw) parts() (parts []raw, ok bool) {
	for rest := e.data(); e.is(miMatrix) && len(rest) > 0; {
		var part raw
		if part, rest, ok = cutRaw(e.order, rest); !ok {
			return nil, false
		}
		parts = append(parts, part)
	}
	return parts, true
}

// withData returns an element of e's type. e must not be small.
func (e raw) withData(data []byte) raw {
	b := slices.Concat(e.bytes[:tagSize], data, make([]byte, padding(int64(len(data)))))
	e.order.PutUint32(b[4:], uint32(len(data)))
	return raw{e.order, b}
}

func (e raw) withWords(words []uint32) raw {
	e = e.withData(make([]byte, 4*len(words)))
	for i, word := range words {
		e.setWord(i, word)
	}
	return e
}

func (e raw) withParts(parts []raw) raw {
	var data []byte
	for _, part := range parts {
		data = append(data, part.bytes...)
	}
	return e.withData(data)
}
