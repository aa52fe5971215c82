package hdf5file

import (
	"bytes"
	"slices"

	"github.com/tensorio/tensorio/tensor"
)

// The ways in which a string of fixed length is padded.
const (
	nullPadded  = 1
	spacePadded = 2
)

// tidy makes stored elements what a tensor's bytes are: little-endian, and with strings padded by zeros.
func (t *Datatype) tidy(elements []byte) {
	if !t.untidy && !t.bigEndian {
		return
	}
	t = t.element()
	size := int(t.size)
	if t.bigEndian && t.class != fixedPointClass && t.class != bitFieldClass && t.class != floatingPointClass {
		size /= 2 // the parts of a complex number
	}
	for b := range slices.Chunk(elements, size) {
		switch {
		case t.bigEndian:
			slices.Reverse(b)
		case t.class == compoundClass:
			for _, m := range t.members {
				m.typ.tidy(b[m.offset:][:m.typ.size])
			}
		case t.flags&0x0f == spacePadded:
			clear(b[len(bytes.TrimRight(b, " ")):])
		default:
			clear(b[len(untilNUL(b)):])
		}
	}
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
