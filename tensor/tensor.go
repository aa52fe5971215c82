// Package tensor holds n-dimensional arrays as files store them, and gives
// their elements to Go code.
//
// A [Tensor] is a dtype, a shape and a storage: memory, a part of a file that
// has not been read yet, or a function (see [Compute]). Slice, Permute, Reshape
// and Convert return views and read nothing. [Values], [ReadInto], [Chunks] and
// [Bytes] read, and always give row-major order, whatever the file's strides and byte order.
// [View] shares memory instead.
//
// A conversion to a float rounds once, to nearest even, and fails if a finite
// value overflows. A conversion to an integer or a bool is exact or fails, and
// so is one from a complex number to a real. The error names the element.
//
// Tensors may be read from many goroutines at once.
package tensor

import (
	"fmt"
	"io"
	"slices"

	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/engine/array"
)

// Tensor is an n-dimensional array of elements of one [DType].
type Tensor opaque

type opaque = array.Array

func (t *Tensor) array() *array.Array { return (*array.Array)(t).Resolve() }

func wrap(a *array.Array, err error) (*Tensor, error) {
	if err != nil {
		return nil, err
	}
	return (*Tensor)(a), nil
}

// DType returns the type of the elements.
func (t *Tensor) DType() DType { return DType(t.array().DType()) }

// Shape returns a copy of the shape. A scalar's is empty.
func (t *Tensor) Shape() []int { return append([]int{}, t.array().Shape()...) }

// Len returns the number of elements.
func (t *Tensor) Len() int64 { return t.array().Count() }

// IsMeta reports whether t is one of PyTorch's meta tensors, which have no data.
func (t *Tensor) IsMeta() bool { return t.array().IsMeta() }

// Err returns why t has neither a dtype nor a shape, or nil. That happens to a
// tensor whose shard fails to open, and to an HDF5 link to another file. Every
// call on t that returns an error returns this one.
func (t *Tensor) Err() error { return t.array().Broken() }

// String returns the dtype and the shape, such as "float32[3 2]".
func (t *Tensor) String() string {
	if err := t.Err(); err != nil {
		return "tensor(" + err.Error() + ")"
	}
	return fmt.Sprintf("%s%v", t.DType(), t.Shape())
}

// Slice returns the indexes from from up to, but not including, to along an axis.
func (t *Tensor) Slice(axis, from, to int) (*Tensor, error) {
	return wrap(t.array().Slice(axis, from, to, 1))
}

// Step returns every nth index along an axis, starting with the first.
func (t *Tensor) Step(axis, n int) (*Tensor, error) {
	a, length := t.array(), 0
	if axis >= 0 && axis < len(a.Shape()) {
		length = a.Shape()[axis]
	}
	return wrap(a.Slice(axis, 0, length, n))
}

// Permute returns a view whose axis i is t's axis axes[i].
func (t *Tensor) Permute(axes ...int) (*Tensor, error) { return wrap(t.array().Permute(axes)) }

// Reshape returns the same elements, in row-major order, under another shape.
// One dimension may be -1, for whatever is left.
func (t *Tensor) Reshape(shape ...int) (*Tensor, error) { return wrap(t.array().Reshape(shape)) }

// Convert returns a view whose elements are converted as they are read. To a
// block dtype it quantizes as ggml does, and each row must be whole blocks.
func (t *Tensor) Convert(to DType) (*Tensor, error) { return wrap(t.array().Convert(dtype.Type(to))) }

// Reinterpret returns t's bits as elements of another dtype of the same size.
// It is for files that do not say what their bits mean: an .npy stores
// bfloat16 as "V2", and a [Float128] is a [FloatX87] or a [Binary128]
// depending on the machine that wrote it.
func (t *Tensor) Reinterpret(as DType) (*Tensor, error) {
	return wrap(t.array().Reinterpret(dtype.Type(as)))
}

// Field returns one field of a tensor of records. A field that is an array adds its axes to t's.
func (t *Tensor) Field(name string) (*Tensor, error) { return wrap(t.array().Field(name)) }

// Unpack splits the pairs of a [Float4E2M1FNx2] tensor, which doubles its last axis.
func (t *Tensor) Unpack() (*Tensor, error) {
	a := t.array()
	if err := a.Err(); err != nil {
		return nil, err
	}
	if a.DType() != dtype.Float4E2M1FNx2 {
		return nil, fault.Type("a tensor of %s has no pairs to unpack", a.DType())
	}
	shape := slices.Clone(a.Shape())
	if len(shape) == 0 {
		shape = []int{1}
	}
	shape[len(shape)-1] *= 2
	return wrap(array.Unpack(a, 4, dtype.Float4E2M1FN, shape))
}

// WriteTo writes what [Bytes] would return, in pieces of bounded size.
func (t *Tensor) WriteTo(w io.Writer) (n int64, err error) {
	err = t.array().Stream(dtype.LittleEndian, func(piece []byte) error {
		written, err := w.Write(piece)
		n += int64(written)
		return err
	})
	return n, err
}

// Identity is a comparable value that is equal for two tensors exactly when
// they are the same view of the same storage, as tied weights are.
type Identity struct{ view array.Identity }

// Identity returns t's identity.
func (t *Tensor) Identity() Identity { return Identity{t.array().Identity()} }
