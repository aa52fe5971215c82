package hdf5file

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/tensorio/tensorio/tensor"
)

// The ways in which a string of fixed length is padded.
const (
	nullPadded  = 1
	spacePadded = 2
)

func (t *Datatype) needsTidying() bool { return t.untidy || t.bigEndian }

// tidy makes stored elements what a tensor's bytes are: little-endian, with strings padded by zeros and integers at full width.
func (t *Datatype) tidy(elements []byte) {
	if !t.needsTidying() {
		return
	}
	t = t.element()
	size := int(t.size)
	if t.class == compoundClass && !t.bigEndian {
		t.tidyMembers(elements)
		return
	}
	if t.bigEndian && t.class != fixedPointClass && t.class != bitFieldClass && t.class != floatingPointClass {
		size /= 2 // the parts of a complex number
	}
	for b := range slices.Chunk(elements, size) {
		switch {
		case t.bigEndian:
			slices.Reverse(b)
		case t.usedBits.count > 0:
			t.widen(b)
		case t.flags&0x0f == spacePadded:
			clear(b[len(bytes.TrimRight(b, " ")):])
		default:
			clear(b[len(untilNUL(b)):])
		}
	}
}

// tidyMembers goes member by member, since most need nothing.
func (t *Datatype) tidyMembers(elements []byte) {
	for _, m := range t.members {
		if !m.typ.needsTidying() {
			continue
		}
		for b := range slices.Chunk(elements, int(t.size)) {
			m.typ.tidy(b[m.offset:][:m.typ.size])
		}
	}
}

// bitRange is the bits of an element that hold its value.
type bitRange struct{ offset, count int64 }

// widen makes an integer with unused bits, such as one of R's logicals, fill its bytes.
func (t *Datatype) widen(b []byte) {
	if t.flags&bigEndianFlag != 0 {
		slices.Reverse(b)
	}
	var word [8]byte
	copy(word[:], b)
	unused := 64 - t.usedBits.count
	n := binary.LittleEndian.Uint64(word[:]) << (unused - t.usedBits.offset)
	if t.DType.Kind() == tensor.KindInt {
		n = uint64(int64(n) >> unused)
	} else {
		n >>= unused
	}
	binary.LittleEndian.PutUint64(word[:], n)
	copy(b, word[:])
}

// tidied returns stored with its elements tidied as they are read.
func (t *Datatype) tidied(stored *tensor.Tensor, err error) (*tensor.Tensor, error) {
	if err != nil || !t.untidy || t.indirect { // indirect items are parsed from their stored bytes
		return stored, err
	}
	return tensor.ComputeBytes(t.DType, stored.Shape(), 1, func(p *tensor.Pass) (tensor.Fill[byte], error) {
		read, err := tensor.BytesReader(p, stored)
		return func(dst []byte, first int64) error {
			err := read(dst, first)
			t.tidy(dst)
			return err
		}, err
	}, stored)
}
