package array

import (
	"cmp"
	"slices"
	"sync"

	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/saturate"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/engine/kernel"
	"github.com/tensorio/tensorio/internal/engine/mem"
	"github.com/tensorio/tensorio/internal/engine/storage"
)

// filler makes the elements of a derived array from number from on. It is
// called concurrently.
type filler func(dst []byte, from int64) error

// opener starts a read of an input of a derived array.
type opener func(*Array, dtype.Order) (filler, error)

// derived is the backing that computes a row-major array from other arrays.
type derived struct {
	size   int // of an element, or of the run of them that is made at once
	stored int64
	inputs []*Array
	// start prepares one read. It gets its inputs through open.
	start func(sc *scope.Scope, open opener) (filler, error)
	// repacks is set if the elements are those of inputs[0].
	repacks bool
	// blockBytes is set, to the size of one, if the elements are those of the blocks in inputs[0].
	blockBytes int64
	// gathers is set if the elements are some of those of inputs[0].
	gathers bool
	// smallTiles is set if the elements are best computed while the inputs are in the cache.
	smallTiles bool
}

// derive returns the array that d computes. The caller has checked the shape.
func derive(t dtype.Type, order dtype.Order, shape []int, d *derived) *Array {
	a := &Array{dtype: t, stored: t, order: order, shape: shape, count: 1, strides: packedStrides(shape, t.Size(), false)}
	a.fields = newFieldIndex(t)
	for _, dim := range shape {
		a.count *= int64(dim)
	}
	sc := scope.Default // that of the first input that has a file
	for _, input := range d.inputs {
		a.err = input.Err()
		if a.err != nil {
			return a
		}
		d.stored = saturate.Add(d.stored, input.store.Stored())
		if sc == scope.Default {
			sc = input.store.Scope()
		}
	}
	d.size = cmp.Or(d.size, t.Size())
	if len(d.inputs) == 0 {
		d.stored = a.Size() // no file has made this claim
	}
	a.store = storage.New(d, a.Size(), sc)
	return a
}

func (d *derived) Traits() storage.Traits {
	t := storage.Traits{Stored: d.stored}
	costly := func(a *Array) bool { return a.store.Access() != storage.Scattered }
	if (d.smallTiles || d.blockBytes > 0) && !slices.ContainsFunc(d.inputs, costly) {
		t.Access = storage.Scattered
	}
	return t
}

// Extent knows only where blocks are.
func (d *derived) Extent(from, to int64) storage.Extent {
	if d.blockBytes == 0 {
		return storage.Extent{}
	}
	blocks, size := d.inputs[0], int64(d.size)
	return blocks.store.Extent(blocks.offset+from/size*d.blockBytes, blocks.offset+ceilDiv(to, size)*d.blockBytes)
}

func (d *derived) Open(request storage.Request) (storage.Pass, error) {
	read := &derivedPass{size: int64(d.size)}
	how := partsConcurrent
	if request.Whole && !d.gathers {
		how = wholeConcurrent
	}
	var err error
	read.fill, err = d.start(request.Scope, func(a *Array, order dtype.Order) (filler, error) {
		r := new(reader)
		r.init(a.unpacked().rejoined(), target{}, readMode{scope: request.Scope, order: order, fetcher: request.Fetcher}, how)
		read.inputs = append(read.inputs, r)
		fill := func(dst []byte, from int64) error { return r.array.wrapErr(r.fill(dst, from, 1)) }
		return fill, r.array.wrapErr(r.begin(nil))
	})
	if err != nil {
		read.Release()
		return nil, err
	}
	return read, nil
}

type derivedPass struct {
	size   int64
	fill   filler
	inputs []*reader
}

func (d *derivedPass) Fill(b []byte, offset int64) error { return fillBytes(b, offset, d.size, d.fill) }

// spares holds the buffers that a filler needs for one call.
var spares = sync.Pool{New: func() any { return new(buffer) }}

// fillBytes reads b from a byte offset in the elements, of the given size, that fill makes.
func fillBytes(b []byte, offset, size int64, fill filler) error {
	if len(b) == 0 {
		return nil
	}
	head := offset % size
	if head == 0 && int64(len(b))%size == 0 {
		return fill(b, offset/size)
	}
	// Most of a long run goes straight into b, and only its ends are copied.
	const minDirect = 32 << 10
	skip := (size - head) % size
	if middle := (int64(len(b)) - skip) / size * size; middle >= minDirect {
		if err := fillBytes(b[:skip], offset, size, fill); err != nil {
			return err
		}
		if err := fill(b[skip:skip+middle], (offset+skip)/size); err != nil {
			return err
		}
		return fillBytes(b[skip+middle:], offset+skip+middle, size, fill)
	}
	// A field of a record starts and ends inside elements, and a slice inside blocks.
	room := spares.Get().(*buffer)
	defer spares.Put(room)
	whole := room.take(int(ceilDiv(head+int64(len(b)), size) * size))
	err := fill(whole, offset/size)
	copy(b, whole[head:])
	return err
}

func (d *derivedPass) Release() {
	for _, r := range d.inputs {
		r.release()
	}
}

func (d *derivedPass) Finish() error {
	for _, r := range d.inputs {
		if err := r.pass.Finish(); err != nil {
			return r.array.wrapErr(err)
		}
	}
	return nil
}

// repacked returns a's elements as a row-major, little-endian array with no steps.
func (a *Array) repacked() *Array {
	if a.dtype.IsBlock() {
		return a.repackedBlocks()
	}
	v := derive(a.dtype, dtype.LittleEndian, a.shape, &derived{
		inputs: []*Array{a}, repacks: true,
		start: func(_ *scope.Scope, open opener) (filler, error) {
			return open(a, dtype.LittleEndian)
		},
	})
	v.quant = a.quant
	return v
}

// unpacked returns the input of a repacked array, if a is all of its elements in
// their order. Reading that gives the same bytes with one copy fewer.
func (a *Array) unpacked() *Array {
	d, ok := a.store.Backing().(*derived)
	if !ok || !d.repacks || d.inputs[0].dtype != a.stored || !a.Contiguous() || !a.Covers() {
		return a
	}
	input := *d.inputs[0]
	input.tracker = nil
	input.dtype = a.dtype
	input.steps = slices.Concat(input.steps, a.steps)
	return input.unpacked()
}

// Complex joins two arrays of one shape into one of type t, converting them to its parts.
func Complex(t dtype.Type, re, im *Array) (*Array, error) {
	if !slices.Equal(re.shape, im.shape) {
		return nil, fault.Shape("the real part has the shape %v, and the imaginary part %v", re.shape, im.shape)
	}
	parts := []*Array{re, im}
	for i, part := range parts {
		var err error
		if parts[i], err = part.Convert(t.Part()); err != nil {
			return nil, err
		}
	}
	size := t.Part().Size()
	start := func(_ *scope.Scope, open opener) (filler, error) {
		var fills [2]filler
		for i, part := range parts {
			var err error
			if fills[i], err = open(part, dtype.Native); err != nil {
				return nil, err
			}
		}
		return func(dst []byte, from int64) error {
			half := mem.Alloc(len(dst) / 2)
			for i, fill := range fills {
				if err := fill(half, from); err != nil {
					return err
				}
				kernel.Copy(dst[i*size:], half, []kernel.Axis{{Len: len(half) / size, Dst: 2 * size, Src: size}}, size)
			}
			return nil
		}, nil
	}
	return derive(t, dtype.Native, re.shape, &derived{inputs: parts, start: start}), nil
}

// Unpack splits an array of single bytes into values of the given bits, low
// bits first, and returns as many of them as shape holds, one to a byte.
func Unpack(packed *Array, bits int, t dtype.Type, shape []int) (*Array, error) {
	count, err := Count(t, shape)
	if err != nil {
		return nil, err
	}
	each := int64(8 / bits)
	sign := byte(0) // the bit to extend
	if t.Kind() == dtype.Signed {
		sign = 1 << (bits - 1)
	}
	if ceilDiv(count, each) > packed.count {
		return nil, fault.Damaged("a storage of %d bytes cannot hold %d values of %d bits", packed.count, count, bits)
	}
	start := func(_ *scope.Scope, open opener) (filler, error) {
		fill, err := open(packed, dtype.Native)
		return func(dst []byte, from int64) error {
			head := from % each
			bytes := make([]byte, ceilDiv(head+int64(len(dst)), each))
			if err := fill(bytes, from/each); err != nil {
				return err
			}
			for i := range dst {
				at := head + int64(i)
				dst[i] = bytes[at/each] >> (at % each * int64(bits)) & (1<<bits - 1)
				dst[i] = (dst[i] ^ sign) - sign
			}
			return nil
		}, err
	}
	return derive(t, dtype.Native, shape, &derived{inputs: []*Array{packed}, start: start}), nil
}

// Elements returns a's elements in new memory, converted to t, which is T's dtype.
func Elements[T any](a *Array, t dtype.Type) ([]T, error) {
	a, err := a.ForGo(t)
	if err != nil {
		return nil, err
	}
	data, err := a.Bytes(dtype.Native)
	if err != nil {
		return nil, err
	}
	return mem.As[T](data), nil
}
