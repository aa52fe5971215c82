package array

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/engine/kernel"
	"github.com/tensorio/tensorio/internal/engine/storage"
)

// view returns another view of a's storage. The caller has checked its bounds.
func (a *Array) view(shape []int, strides []int64, offset int64) *Array {
	v := a.clone()
	v.shape, v.strides, v.offset = shape, strides, offset
	v.whole = false
	v.sparse = nil
	v.origin = nil
	v.count = 1
	for i, dim := range shape {
		v.count *= int64(dim)
		if dim == 1 {
			strides[i] = 0
		}
	}
	if v.count == 0 {
		v.offset = 0
	}
	return v
}

// Slice returns the indexes from, from+step, ... below to, along an axis.
func (a *Array) Slice(axis, from, to, step int) (*Array, error) {
	if err := a.Broken(); err != nil {
		return nil, err
	}
	switch {
	case axis < 0 || axis >= len(a.shape):
		return nil, fault.Shape("the shape %v has no axis %d", a.shape, axis)
	case from < 0 || from > to || to > a.shape[axis]:
		return nil, fault.Shape("the range [%d:%d] is outside axis %d of the shape %v", from, to, axis, a.shape)
	case step < 1:
		return nil, fault.Shape("a step of %d is not positive", step)
	}
	shape, strides := slices.Clone(a.shape), slices.Clone(a.strides)
	shape[axis] = 0
	if from < to {
		shape[axis] = (to-from-1)/step + 1
	}
	strides[axis] *= int64(min(step, a.shape[axis]))
	v := a.view(shape, strides, a.offset+int64(from)*a.strides[axis])
	if a.quant.perChannel() && a.quant.Axis == axis {
		return v, v.sliceChannels(from, to, step)
	}
	return v, nil
}

// Permute returns a view whose axis i is a's axis axes[i].
func (a *Array) Permute(axes []int) (*Array, error) {
	if err := a.Broken(); err != nil {
		return nil, err
	}
	valid := len(axes) == len(a.shape)
	for i, axis := range slices.Sorted(slices.Values(axes)) {
		valid = valid && axis == i
	}
	if !valid {
		return nil, fault.Shape("%v is not a permutation of the %d axes of the shape %v", axes, len(a.shape), a.shape)
	}
	shape, strides := make([]int, len(axes)), make([]int64, len(axes))
	for i, axis := range axes {
		shape[i], strides[i] = a.shape[axis], a.strides[axis]
	}
	v := a.view(shape, strides, a.offset)
	if q := a.quant; q.perChannel() {
		v.quant = &Quantization{q.Scales, q.ZeroPoints, slices.Index(axes, q.Axis)}
	}
	return v, nil
}

// Reshape returns the same elements, in row-major order, under another shape.
// One dimension may be -1, for whatever is left.
func (a *Array) Reshape(shape []int) (*Array, error) {
	if err := a.Broken(); err != nil {
		return nil, err
	}
	full := slices.Clone(shape)
	if open := slices.Index(full, -1); open >= 0 {
		full[open] = 1
		if rest, err := Count(a.dtype, full); err == nil && rest > 0 {
			full[open] = int(a.count / rest)
		}
	}
	if count, err := Count(a.dtype, full); err != nil || count != a.count {
		return nil, fault.Shape("cannot reshape the %d elements of the shape %v to the shape %v", a.count, a.shape, shape)
	}
	if a.quant.perChannel() && !slices.Equal(full, a.shape) {
		return nil, fault.Shape("a tensor quantized per channel cannot be reshaped; call Dequantize first")
	}
	strides, ok := a.restride(full)
	if !ok {
		a = a.repacked()
		strides, _ = a.restride(full)
	}
	return a.view(full, strides, a.offset), nil
}

// restride returns strides that give a the new shape without a copy. It fails unless
// the shape only splits axes that are contiguous in a.
func (a *Array) restride(shape []int) ([]int64, bool) {
	strides := make([]int64, len(shape))
	if a.count == 0 {
		return strides, true
	}
	axes := a.box(nil, nil).axes
	for i, dim := range slices.Backward(shape) {
		if dim == 1 {
			continue
		}
		last := &axes[len(axes)-1]
		if last.len%int64(dim) != 0 {
			return nil, false
		}
		strides[i] = last.src
		last.src *= int64(dim)
		last.len /= int64(dim)
		if last.len == 1 {
			axes = axes[:len(axes)-1]
		}
	}
	return strides, true
}

// step is one elementwise operation. Only a conversion has different types from and to.
type step struct {
	op       operation
	from, to dtype.Type
	packing  *kernel.Packing // for unpack
}

type operation uint8

const (
	convert operation = iota
	negate
	conjugate
	unpack
)

func (a *Array) then(op operation, to dtype.Type) *Array {
	v := a.clone()
	v.dtype = to
	v.steps = append(slices.Clip(a.steps), step{op: op, from: a.dtype, to: to})
	v.sparse = nil
	return v
}

// Negate returns -a.
func (a *Array) Negate() *Array { return a.then(negate, a.dtype) }

// Conjugate returns a's complex conjugate.
func (a *Array) Conjugate() *Array { return a.then(conjugate, a.dtype) }

// Unpacked returns the values that a's codes stand for. a must be of float32 or float64.
func (a *Array) Unpacked(p *kernel.Packing) *Array {
	v := a.then(unpack, a.dtype)
	v.steps[len(v.steps)-1].packing = p
	return v
}

// Convert returns a view whose reads convert the elements.
func (a *Array) Convert(to dtype.Type) (*Array, error) {
	if err := a.Broken(); err != nil || to == a.dtype {
		return a, err
	}
	if err := a.UnknownType(); err != nil {
		return nil, err
	}
	if to.IsBlock() {
		return a.quantizeBlocks(to)
	}
	if a.dtype.IsBlock() && to.IsNumber() {
		return a.decoded().Convert(to)
	}
	if !a.dtype.IsNumber() || !to.IsNumber() || to == dtype.FloatX87 || to == dtype.Binary128 {
		return nil, cmp.Or(a.err, a.wrapErr(fault.Type("cannot convert %s to %s%s", a.dtype, to, wayOut(a.dtype))))
	}
	v := a.then(convert, to)
	if a.sparse != nil {
		sparse := *a.sparse
		sparse.Values = sparse.Values.then(convert, to)
		v.sparse = &sparse
	}
	return v, nil
}

// ForGo is Convert for a read into Go's own types, whose bools must be 0 or 1.
func (a *Array) ForGo(to dtype.Type) (*Array, error) {
	a = a.untracked()
	if to == dtype.Bool && a.dtype == to {
		return a.then(convert, to), nil
	}
	return a.Convert(to)
}

// wayOut returns advice for an error about converting from a type that is not a number.
func wayOut(from dtype.Type) string {
	switch from.Kind() {
	case dtype.Quantized:
		return "; dequantize it with its Dequantize method, or get its integers from Quantized"
	case dtype.Text, dtype.Bytes:
		return "; use tensor.Strings"
	case dtype.DateTime:
		return "; use tensor.Times"
	case dtype.TimeDelta:
		return "; use tensor.Durations"
	case dtype.Record:
		return "; pick a field with its Field method"
	case dtype.Opaque:
		if from == dtype.Float4E2M1FNx2 {
			return "; split its pairs with its Unpack method"
		}
		return "; the file does not say what the bits mean, so state it with the Reinterpret method"
	}
	return ""
}

// Reinterpret returns a's bits as elements of another type of the same size.
func (a *Array) Reinterpret(to dtype.Type) (*Array, error) {
	if err := a.Broken(); err != nil {
		return nil, err
	}
	if _, err := dtype.Parse(string(to)); err != nil {
		return nil, err
	}
	if err := a.UnknownType(); err != nil {
		return nil, err
	}
	if a.dtype.IsBlock() || to.IsBlock() {
		return nil, fault.Type("cannot reinterpret %s as %s; use the Blocks method, or tensor.FromBytes", a.dtype, to)
	}
	if to.Size() != a.dtype.Size() || to.Kind() == dtype.Quantized {
		return nil, fault.Type("cannot reinterpret %s as %s: the new dtype must have %d bytes and not be quantized", a.dtype, to, a.dtype.Size())
	}
	order := a.order
	if !a.AsStored() || !sameSwaps(a.dtype, to, order) {
		a, order = a.repacked(), dtype.LittleEndian
	}
	v := a.view(a.shape, slices.Clone(a.strides), a.offset)
	v.dtype, v.stored = to, to
	v.fields = newFieldIndex(to)
	v.order = order
	v.quant = nil
	return v, nil
}

// sameSwaps reports whether stored bytes give the same little-endian bits as either type.
func sameSwaps(a, b dtype.Type, order dtype.Order) bool {
	return order.Fields == nil &&
		fmt.Sprint(a.Swaps(order, dtype.LittleEndian)) == fmt.Sprint(b.Swaps(order, dtype.LittleEndian))
}

// Over returns a with its bytes taken from s, which must be a copy of its storage.
func (a *Array) Over(s *storage.Storage) *Array {
	v := a.clone()
	v.store = s
	return v
}

// Flat returns the bytes [from, to) of a's storage as a vector of a's type. a must be AsStored.
func (a *Array) Flat(from, to int64) (*Array, error) {
	n, err := Dim((to - from) / int64(max(a.stored.Size(), 1)))
	if err != nil {
		return nil, err
	}
	return New(a.store, Layout{DType: a.stored, Order: a.order, Shape: []int{n}, Offset: from})
}

// Identity is equal for arrays that are the same view of the same storage.
type Identity struct {
	store *storage.Storage
	quant *Quantization
	view  string
	empty *Array // set if it has no data
}

// Identity returns a key for recognizing tied weights. An array with no data equals only itself.
func (a *Array) Identity() Identity {
	if a.store == nil {
		return Identity{empty: a}
	}
	view := binary.AppendVarint(nil, int64(len(a.shape)))
	for _, length := range a.shape { // much faster than fmt
		view = binary.AppendVarint(view, int64(length))
	}
	for _, stride := range a.strides {
		view = binary.AppendVarint(view, stride)
	}
	view = fmt.Append(view, a.dtype, a.stored, a.offset, a.order, a.sparse != nil)
	for _, s := range a.steps {
		view = fmt.Append(view, s.op, s.from, s.to, s.packing) // which prints as its value, and not its address
	}
	return Identity{store: a.store, quant: a.quant, view: string(view)}
}

func (a *Array) wrapErr(err error) error {
	if a.store == nil {
		return err
	}
	return a.store.WrapErr(err)
}
