package array

import (
	"math/bits"
	"slices"
	"sync"

	"github.com/tensorio/tensorio/internal/core/saturate"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/engine/kernel"
	"github.com/tensorio/tensorio/internal/engine/mem"
	"github.com/tensorio/tensorio/internal/engine/storage"
)

// Sizes of the tiles in which a box is read, in bytes.
const (
	cacheTile   = 256 << 10 // read, summed and converted while in the L2 cache
	stridedTile = 512 << 10 // larger, to leave long runs along two axes
	inflateTile = 1 << 20   // for a decompressor
	remoteTile  = 4 << 20   // for a backing whose reads may be round trips
	largestTile = 32 << 20  // for a backing that asks for large ones, if they need a buffer
	minResult   = 256       // the shortest run worth writing to the result
)

// tiling cuts a box into tiles of one shape. A tile is read from the storage
// in as few runs as the gaps allow, passed through the pipeline, and copied to
// its place in the result.
type tiling struct {
	reader    *reader
	pipe      pipeline
	target    target
	meter     *scope.Meter
	request   int64 // see medium.tile
	readsGaps bool  // ignores MaxGap, since other reads of the batch want the bytes in the gaps

	box      box     // its axes are sorted by bySource
	tile     []int64 // a tile's length along each axis
	tiles    int64
	bytes    int64 // the bytes of result in a full tile
	dst      []byte
	direct   bool // tiles are contiguous in both the storage and the result
	room     [1]int64
	axisRoom [2]axis
}

// init cuts b into tiles. The fields before box must be set.
func (t *tiling) init(b box, dst []byte) {
	t.box, t.dst, t.direct = b, dst, b.contiguous(t.pipe.in)
	t.tiles, t.bytes = 1, int64(t.pipe.out)
	t.box.axes = bySource(b.axes)
	if len(dst) == 0 {
		t.box.axes = nil // zero-size elements need no tiles, however many there are
	}
	t.tile = t.room[:0]
	for _, x := range t.box.axes {
		t.tile = append(t.tile, x.len)
	}
	t.shrink()
	if unit := t.reader.traits.Unit / int64(max(t.pipe.in, 1)); t.direct && len(t.tile) == 1 && unit > 1 && unit < t.tile[0] && t.tile[0] < t.box.axes[0].len {
		t.tile[0] -= t.tile[0] % unit // or the unit between two tiles would be computed twice
	}
	for k, x := range t.box.axes {
		t.tiles *= ceilDiv(x.len, t.tile[k])
		t.bytes *= t.tile[k]
	}
}

func ceilDiv(a, b int64) int64 { return (a + b - 1) / b }

func (t *tiling) tileSize() int64 {
	switch access := t.reader.traits.Access; {
	case access == storage.Sequential:
		return inflateTile
	case t.reader.traits.Tile > remoteTile && t.inPlace():
		return t.reader.traits.Tile
	case t.reader.traits.Tile > remoteTile:
		return max(remoteTile, min(t.reader.traits.Tile, largestTile, t.reader.request.Room()/16))
	case t.request > 0 && access == storage.Bulk && t.inPlace() && t.reader.array.storedBlocks() == nil:
		return t.request
	case t.request > 0 && t.direct && t.reader.traits.Remote && t.reader.array.extent().Size() > 0:
		return cacheTile // it comes from a fetched window
	case access == storage.Bulk:
		return remoteTile
	case t.direct:
		return cacheTile
	}
	return stridedTile
}

// shrink cuts the axes with the widest strides first, so that reads stay long.
// Where scattered reads are cheap, it keeps the result's last axes long enough
// for writes to fill whole cache lines.
func (t *tiling) shrink() {
	spare := t.reader.traits.Access == storage.Scattered
	for tileSize := t.tileSize(); t.footprint() > tileSize; {
		k := t.widestAbove(spare)
		if k < 0 {
			k = t.widestAbove(false)
		}
		if k < 0 {
			return
		}
		t.tile[k] = 1 << (bits.Len64(uint64(t.tile[k]-1)) - 1)
	}
}

func (t *tiling) widestAbove(spare bool) int {
	for k, x := range t.box.axes {
		if t.tile[k] > 1 && (!spare || t.tile[k]*x.dst*int64(t.pipe.out) > minResult) {
			return k
		}
	}
	return -1
}

// footprint returns the size of the largest buffer that a tile needs.
func (t *tiling) footprint() int64 {
	volume := int64(t.pipe.widest)
	for _, n := range t.tile {
		volume *= n
	}
	if t.reader.array.store.IsMemory() {
		return volume
	}
	outer, loaded := t.runs(t.tile)
	for _, n := range t.tile[:outer] {
		loaded = saturate.Mul(loaded, n)
	}
	return max(volume, loaded)
}

// runs says how a tile is loaded. Each index of its first outer axes needs a
// separate read, of run bytes. That read covers the other axes, including their gaps.
func (t *tiling) runs(extents []int64) (outer int, run int64) {
	run = int64(t.pipe.in)
	for k, x := range slices.Backward(t.box.axes) {
		if extents[k] > 1 && !t.readsGaps && x.src-run > max(t.reader.array.store.Scope().MaxGap, t.reader.traits.Unit-1) {
			return k + 1, run
		}
		run += (extents[k] - 1) * x.src
	}
	return 0, run
}

// inPlace reports whether a tile is read straight into the result.
func (t *tiling) inPlace() bool { return t.direct && t.pipe.lastConvert < 0 }

// scratch returns about how much memory a worker needs.
func (t *tiling) scratch() int64 {
	if t.inPlace() {
		return 0
	}
	return t.footprint() * int64(min(1+len(t.pipe.stages), 4))
}

// worker holds the buffers of one goroutine.
type worker struct {
	task                     task
	loaded, packed, finished buffer
	stages                   [2]buffer
	extents, strides         []int64
	axes                     []kernel.Axis
}

var workers = sync.Pool{New: func() any { return new(worker) }}

type buffer []byte

func (b *buffer) take(n int) []byte {
	if n > cap(*b) {
		*b = mem.Alloc(n)
	}
	return (*b)[:n]
}

// locate returns where tile number index starts in the storage and in the
// result, and its number of elements. It leaves its length on each axis in extents.
func (t *tiling) locate(index int64, extents []int64) (offset, first int64, count int) {
	offset = t.box.offset
	count = 1
	for k, x := range slices.Backward(t.box.axes) {
		across := ceilDiv(x.len, t.tile[k])
		at := index % across * t.tile[k]
		index /= across
		extents[k] = min(t.tile[k], x.len-at)
		offset += at * x.src
		first += at * x.dst
		count *= int(extents[k])
	}
	return offset, first, count
}

// extent returns the bytes of the file that a tile needs. It is empty if they take several reads.
func (t *tiling) extent(index int64) storage.Extent {
	extents := make([]int64, len(t.tile))
	offset, _, _ := t.locate(index, extents)
	outer, run := t.runs(extents)
	e := t.reader.store.Extent(offset, offset+run)
	if outer > 0 || len(t.dst) == 0 {
		return e.Start()
	}
	return e
}

// readTiles reads up to n tiles, starting at first.
func (t *tiling) readTiles(w *worker, first, n int64) error {
	for i := first; i < min(first+n, t.tiles) && len(t.dst) > 0; i++ {
		if err := t.read(w, i); err != nil {
			return err
		}
	}
	return nil
}

// read reads tile number index.
func (t *tiling) read(w *worker, index int64) error {
	w.extents = slices.Grow(w.extents[:0], len(t.tile))[:len(t.tile)]
	offset, first, count := t.locate(index, w.extents)
	pipe := &t.pipe
	dst := t.dst[first*int64(pipe.out):]
	var into []byte
	if t.inPlace() {
		into = dst
	}
	src, err := t.load(w, offset, into)
	if err != nil {
		return err
	}
	var bad *misfit
	if t.direct {
		bad = pipe.run(dst[:count*pipe.out], src[:count*pipe.in], w)
	} else {
		bad = t.scatter(w, dst, src, count)
	}
	if bad != nil {
		for k, x := range slices.Backward(t.box.axes) {
			first += int64(bad.index) % w.extents[k] * x.dst
			bad.index /= int(w.extents[k])
		}
		return misfitAt(t.target.shape, t.target.first+first, bad)
	}
	t.meter.Add(count * pipe.out)
	return nil
}

// load returns the tile's stored bytes, and leaves their strides in w.strides.
// Bytes that are not in memory are read into the given buffer, or into w's if that is nil.
func (t *tiling) load(w *worker, offset int64, into []byte) ([]byte, error) {
	w.strides = w.strides[:0]
	for _, x := range t.box.axes {
		w.strides = append(w.strides, x.src)
	}
	if r := t.reader; r.memory != nil {
		return r.memory[offset-r.base:], r.request.Scope.Canceled()
	}
	outer, run := t.runs(w.extents)
	size := run
	for k := outer - 1; k >= 0; k-- {
		w.strides[k] = size
		size *= w.extents[k]
	}
	if into == nil {
		into = w.loaded.take(int(size))
	}
	for at := int64(0); at < size; at += run {
		from := offset
		for k := range outer {
			from += at / w.strides[k] % w.extents[k] * t.box.axes[k].src
		}
		if err := t.reader.pass.Fill(into[at:at+run], from); err != nil {
			return nil, err
		}
	}
	return into, nil
}

// scatter converts a loaded tile, and copies it to its strided place in dst.
func (t *tiling) scatter(w *worker, dst, src []byte, count int) *misfit {
	pipe := &t.pipe
	if len(pipe.stages) > 0 {
		src = w.pack(src, count, pipe.in)
		finished := w.finished.take(count * pipe.out)
		if bad := pipe.run(finished, src, w); bad != nil {
			return bad
		}
		src = finished
		stride := int64(pipe.out)
		for k, n := range slices.Backward(w.extents) {
			w.strides[k] = stride
			stride *= n
		}
	}
	w.axes = w.axes[:0]
	for k, x := range t.box.axes {
		w.axes = append(w.axes, kernel.Axis{Len: int(w.extents[k]), Dst: int(x.dst) * pipe.out, Src: int(w.strides[k])})
	}
	kernel.Copy(dst, src, w.axes, pipe.out)
	return nil
}

// pack removes the gaps from a loaded tile, since converting their bytes could fail.
func (w *worker) pack(src []byte, count, size int) []byte {
	w.axes = w.axes[:0]
	stride, packed := size, true
	for k, n := range slices.Backward(w.extents) {
		w.axes = append(w.axes, kernel.Axis{Len: int(n), Dst: stride, Src: int(w.strides[k])})
		packed = packed && (n == 1 || w.strides[k] == int64(stride))
		stride *= int(n)
	}
	if packed {
		return src[:count*size]
	}
	dst := w.packed.take(count * size)
	kernel.Copy(dst, src, w.axes, size)
	return dst
}
