package codec

import (
	"cmp"
	"errors"
	"slices"

	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/internal/engine/storage"
	"github.com/tensorio/tensorio/tensor"
)

// Layout says where a tensor lies in a file, and how. With only the first three
// fields it is row-major, little-endian and not compressed. A block dtype is
// always row-major and little-endian, and its rows are whole blocks.
type Layout struct {
	DType  tensor.DType
	Shape  []int // empty for a scalar
	Offset int64 // of the first element or, if they are compressed, of the compressed bytes

	Strides   []int64 // in bytes, one for each axis; none may be negative
	Fortran   bool    // with no Strides, the elements are column-major
	BigEndian bool
	// Bits is 1, 2 or 4 if elements of a one-byte dtype are packed that tightly,
	// in row-major order and low bits first. They are read one to a byte, with
	// the sign extended for int8.
	Bits int

	Compression Compression
	StoredBytes int64 // the size of the compressed bytes

	Name string // for errors in reading it; may be empty
}

// Compression is a way in which a tensor's bytes are compressed.
type Compression uint8

// The compressions.
const (
	Uncompressed Compression = iota
	Deflate                  // a bare stream, as compress/flate writes
	Zlib                     // as compress/zlib writes; a whole read verifies its checksum
)

var methods = map[Compression]storage.Method{Uncompressed: storage.Raw, Deflate: storage.Deflate, Zlib: storage.Zlib}

// Piece is a box of a tensor that is stored in several.
type Piece struct {
	Start  []int   // the index of its first element in the tensor
	Layout Layout  // its own shape, and where it lies
	Source *Source // the sibling that holds it, or nil
}

// Tensor is [Source.TensorAt] for row-major, little-endian elements that start
// at offset. No shape means a scalar.
func (s *Source) Tensor(offset int64, d tensor.DType, shape ...int) (*tensor.Tensor, error) {
	return s.TensorAt(Layout{DType: d, Shape: shape, Offset: offset})
}

// TensorAt returns, unread, the tensor that l describes. It checks that its
// bytes lie inside the file. Load reads it, and any view that Decode makes of it.
func (s *Source) TensorAt(l Layout) (*tensor.Tensor, error) {
	a, err := s.arrayAt(l)
	if err != nil {
		return nil, fault.AtOffset(err, l.Offset)
	}
	return s.inner().TrackTensor(a), nil
}

// TensorOfPieces returns, unread, the tensor that the pieces fill with no gap
// and no overlap. A read of a slice reads only the pieces that it touches.
func (s *Source) TensorOfPieces(d tensor.DType, shape []int, pieces []Piece) (*tensor.Tensor, error) {
	t, err := plainDType(d)
	if err != nil {
		return nil, err
	}
	parts := make([]array.Piece, len(pieces))
	for i, p := range pieces {
		holder := s
		if p.Source != nil {
			holder = p.Source
		}
		a, err := holder.arrayAt(p.Layout)
		if err != nil {
			return nil, fault.InFile(fault.AtOffset(err, p.Layout.Offset), holder.Name())
		}
		parts[i] = array.Piece{Start: slices.Clone(p.Start), Array: a}
	}
	a, err := array.Join(t, slices.Clone(shape), parts, s.inner().Scope())
	if err != nil {
		return nil, fault.AsDamaged(err)
	}
	return s.inner().TrackTensor(a), nil
}

// Unreadable returns a tensor that can be listed, and whose reads fail with
// why. It keeps what the decoder cannot read from blocking the rest of a file.
// With the dtype "" not even the shape is known, and the tensor's Err is why.
func (s *Source) Unreadable(d tensor.DType, shape []int, why error) (*tensor.Tensor, error) {
	why = fault.InFile(cmp.Or(why, errors.ErrUnsupported), s.Name())
	if d == "" {
		return s.inner().TrackTensor(array.Deferred(func(*scope.Scope) (*array.Array, error) { return nil, why }).Resolve()), nil
	}
	t, err := plainDType(d)
	if err != nil {
		return nil, err
	}
	a, err := array.Unreadable(t, slices.Clone(shape), why)
	if err != nil {
		return nil, err
	}
	return s.inner().TrackTensor(a), nil
}

// plainDType refuses a quantized dtype, which needs scales too.
func plainDType(d tensor.DType) (dtype.Type, error) {
	t, err := dtype.Parse(string(d))
	if err != nil {
		return "", err
	}
	return t, array.CheckUnquantized(t)
}

func (s *Source) arrayAt(l Layout) (*array.Array, error) {
	t, err := plainDType(l.DType)
	if err != nil {
		return nil, err
	}
	layout := array.Layout{
		DType: t, Order: dtype.Order{Big: l.BigEndian},
		Shape: slices.Clone(l.Shape), Strides: slices.Clone(l.Strides), Fortran: l.Fortran,
	}
	if t.IsBlock() && l.BigEndian {
		return nil, fault.Type("blocks of %s are little-endian", t)
	}
	if l.Bits != 0 {
		return s.packedArrayAt(l, layout)
	}
	size, err := layout.Bytes()
	if err != nil {
		return nil, err
	}
	stored, err := s.storageAt(l, size)
	if err != nil {
		return nil, err
	}
	return array.New(stored, layout)
}

func (s *Source) packedArrayAt(l Layout, layout array.Layout) (*array.Array, error) {
	if l.Bits != 1 && l.Bits != 2 && l.Bits != 4 || layout.DType.Size() != 1 || l.Strides != nil || l.Fortran {
		return nil, fault.Type("packed elements have 1, 2 or 4 bits, a dtype of one byte, and row-major order")
	}
	if err := s.Budget().CheckRank(len(l.Shape)); err != nil {
		return nil, err
	}
	count, err := layout.Bytes()
	if err != nil {
		return nil, err
	}
	stored, err := s.storageAt(l, (count*int64(l.Bits)+7)/8)
	if err != nil {
		return nil, err
	}
	packed, err := array.BytesOf(stored)
	if err != nil {
		return nil, err
	}
	return array.Unpack(packed, l.Bits, layout.DType, layout.Shape)
}

// storageAt returns the bytes of l, which are size once inflated.
func (s *Source) storageAt(l Layout, size int64) (*storage.Storage, error) {
	method, known := methods[l.Compression]
	if !known {
		return nil, fault.Unsupported("there is no codec.Compression %d", l.Compression)
	}
	f, err := s.inner().File()
	if err != nil {
		return nil, err
	}
	m := storage.Member{Name: l.Name, Offset: l.Offset, Stored: size, Size: size, Method: method}
	if method != storage.Raw {
		m.Stored = l.StoredBytes
	}
	return f.Member(m)
}
