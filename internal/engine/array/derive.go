package array

import (
	"cmp"
	"slices"
	"sync"

	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/saturate"
	"github.com/tensorio/tensorio/internal/engine/kernel"
	"github.com/tensorio/tensorio/internal/engine/mem"
	"github.com/tensorio/tensorio/internal/engine/storage"
)

// filler computes elements of a derived array into dst, starting at index from.
// It is called concurrently.
type filler func(dst []byte, from int64) error

// opener opens an input of a derived array. The input stays open until the read ends.
type opener func(*Array, dtype.Order) *source

// derived is the backing that computes a row-major array from other arrays.
type derived struct {
	size   int // the bytes of the unit that a filler counts in; one element by default
	inputs []*Array
	// start prepares one read. It opens its inputs through the pass.
	start func(*Pass) (filler, error)
	// blockBytes is the size of a block if the array decodes the blocks in inputs[0], and otherwise 0.
	blockBytes int64
	// gathers is set if the array selects elements of inputs[0], and so may not read them all.
	gathers bool
	// smallTiles asks for tiles that fit the processor's cache.
	smallTiles bool
	tile       int64 // see storage.Traits

	traits storage.Traits
}

// derive returns the array that d computes. The caller has checked the shape.
func derive(t dtype.Type, order dtype.Order, shape []int, d *derived) *Array {
	a := rowMajor(t, order, shape)
	sc, err := scopeOf(d.inputs)
	if err != nil {
		a.err = err
		return a
	}
	d.size = cmp.Or(d.size, t.Size())
	d.traits = traitsOf(d.inputs)
	d.traits.Unit, d.traits.Tile = int64(d.size), d.tile
	if !d.smallTiles {
		d.traits.Access = storage.Bulk
	}
	if len(d.inputs) == 0 {
		d.traits.Stored = a.Size() // the size is not from a file, so the limit on expansion does not apply
	}
	a.store = storage.New(d, a.Size(), sc)
	return a
}

// traitsOf returns the traits of an array that is made from the inputs.
func traitsOf(inputs []*Array) storage.Traits {
	all := storage.Traits{Access: storage.Scattered}
	for _, input := range inputs {
		t := input.store.Traits()
		all.Stored = saturate.Add(all.Stored, t.Stored)
		all.Remote = all.Remote || t.Remote
		all.Narrowest = narrower(all.Narrowest, input.store)
		if t.Access != storage.Scattered {
			all.Access = storage.Bulk
		}
	}
	return all
}

func (d *derived) Traits() storage.Traits {
	if d.blockBytes > 0 {
		return traitsOf(d.inputs) // not cached, since a load moves the blocks into memory
	}
	return d.traits
}

// Extent locates the blocks of a block dtype. For any other derived array it is unknown.
func (d *derived) Extent(from, to int64) storage.Extent {
	if d.blockBytes == 0 {
		return storage.Extent{}
	}
	blocks, size := d.inputs[0], int64(d.size)
	return blocks.store.Extent(blocks.offset+from/size*d.blockBytes, blocks.offset+ceilDiv(to, size)*d.blockBytes)
}

func (d *derived) Open(r storage.Request) (storage.Pass, error) {
	pass := &derivedPass{size: int64(d.size)}
	how := someAnyOrder
	if r.Whole && !d.gathers {
		how = allAnyOrder
	}
	p := &Pass{request: r}
	p.open = func(a *Array, order dtype.Order) *source {
		in := openFor(p.request, a, order, how)
		pass.inputs = append(pass.inputs, in)
		return in
	}
	var err error
	pass.fill, err = d.start(p)
	pass.release, p.open = p.OnRelease, nil
	if err != nil {
		pass.Release()
		return nil, err
	}
	return pass, nil
}

type derivedPass struct {
	size    int64
	fill    filler
	inputs  []*source
	release func() // may be nil
}

func (d *derivedPass) Fill(b []byte, offset int64) error { return fillBytes(b, offset, d.size, d.fill) }

// spares holds the buffers that a filler needs for one call.
var spares = sync.Pool{New: func() any { return new(buffer) }}

// fillBytes reads b from any byte offset, although fill makes only whole units of the given size.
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
	// A record's field, or a slice of blocks, can start and end inside a unit.
	room := spares.Get().(*buffer)
	defer spares.Put(room)
	whole := room.take(int(ceilDiv(head+int64(len(b)), size) * size))
	err := fill(whole, offset/size)
	copy(b, whole[head:])
	return err
}

func (d *derivedPass) Release() {
	for _, in := range d.inputs {
		in.close()
	}
	if d.release != nil {
		d.release()
	}
}

func (d *derivedPass) Finish() error {
	for _, in := range d.inputs {
		if err := in.done(); err != nil {
			return err
		}
	}
	return nil
}

// Complex combines real and imaginary parts into an array of the complex type t.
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
	start := func(p *Pass) (filler, error) {
		re, im := p.open(parts[0], dtype.Native), p.open(parts[1], dtype.Native)
		return func(dst []byte, from int64) error {
			count := len(dst) / 2 / size
			into := func(dst []byte) func([]byte) error {
				return func(part []byte) error {
					kernel.Copy(dst, part, []kernel.Axis{{Len: count, Dst: 2 * size, Src: size}}, size)
					return nil
				}
			}
			return cmp.Or(re.with(from, int64(count), into(dst)), im.with(from, int64(count), into(dst[size:])))
		}, nil
	}
	return derive(t, dtype.Native, re.shape, &derived{inputs: parts, start: start}), nil
}

// Unpack splits each byte of packed into values of the given bit width, low
// bits first. The result has the given shape, and one value in each byte.
func Unpack(packed *Array, bits int, t dtype.Type, shape []int) (*Array, error) {
	count, err := Count(t, shape)
	if err != nil {
		return nil, err
	}
	each := int64(8 / bits)
	sign := byte(0) // the sign bit, for sign extension
	if t.Kind() == dtype.Signed {
		sign = 1 << (bits - 1)
	}
	if ceilDiv(count, each) > packed.count {
		return nil, fault.Damaged("a storage of %d bytes cannot hold %d values of %d bits", packed.count, count, bits)
	}
	start := func(p *Pass) (filler, error) {
		in := p.open(packed, dtype.Native)
		return func(dst []byte, from int64) error {
			head := from % each
			return in.with(from/each, ceilDiv(head+int64(len(dst)), each), func(bytes []byte) error {
				for i := range dst {
					at := head + int64(i)
					dst[i] = bytes[at/each] >> (at % each * int64(bits)) & (1<<bits - 1)
					dst[i] = (dst[i] ^ sign) - sign
				}
				return nil
			})
		}, nil
	}
	return derive(t, dtype.Native, shape, &derived{inputs: []*Array{packed}, start: start}), nil
}

// WrapRows is Wrap for native elements that lie in rows of one length, as those
// of a [][]float32 do. The rows must fill the shape.
func WrapRows(rows [][]byte, t dtype.Type, shape []int) (*Array, error) {
	switch {
	case len(rows) == 0 || len(rows[0]) == 0:
		return Wrap(nil, t, dtype.Native, shape)
	case len(rows) == 1:
		return Wrap(rows[0], t, dtype.Native, shape)
	}
	each := int64(len(rows[0]))
	fill := func(dst []byte, from int64) error {
		for len(dst) > 0 {
			n := copy(dst, rows[from/each][from%each:])
			dst = dst[n:]
			from += int64(n)
		}
		return nil
	}
	start := func(*Pass) (filler, error) { return fill, nil }
	return derive(t, dtype.Native, shape, &derived{size: 1, start: start}), nil
}

// Elements returns a's elements in new memory, converted to t. t must be T's dtype.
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
