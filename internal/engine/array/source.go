package array

import (
	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/engine/storage"
)

// source is an array that is open for many reads of row-major ranges. Streams and computed arrays read through it.
type source struct {
	reader
	scheduler *scheduler
	pipe      pipeline
	box       box
	shape     []int // for errors
}

// span is a range of elements to read into dst, starting at index from.
type span struct {
	dst  []byte
	from int64
}

// open returns a source for a, without any I/O. The caller must call its done or close.
func (s *scheduler) open(a *Array, how access) *source {
	src := &source{scheduler: s, pipe: a.pipeline(s.order), box: a.box(nil, nil), shape: a.shape}
	src.init(s.Request, a.untracked(), nil, how, how != someAnyOrder && a.Covers())
	if j := a.joined(); src.splits && a.Contiguous() && a.Covers() {
		src.box = j.box() // use the join's own shape, so that cuts fall on the pieces' rows
	} else if src.splits {
		src.box = rowMajorBox(a.shape, a.strides, a.offset)
	}
	return src
}

// openFor opens an input for a pass of a computed storage. Its reads use the calling goroutine's core.
func openFor(r storage.Request, a *Array, order dtype.Order, how access) *source {
	s := &scheduler{Request: r, order: order, cores: 1}
	if r.Whole && how != someAnyOrder {
		s.stored = a.storedSize()
	}
	return s.open(a, how)
}

// bufferSize returns how many bytes are best read at a time.
func (s *source) bufferSize() int {
	if s.traits.Remote {
		return remoteTile
	}
	return cacheTile
}

func (s *source) fill(dst []byte, from int64) error { return s.read(span{dst, from}) }

// read fills the spans. It may be called concurrently.
func (s *source) read(spans ...span) error {
	if !s.splits && (len(spans) == 1 || !s.traits.Remote) { // there is nothing to merge or to overlap
		for _, sp := range spans {
			if err := s.readTiles(sp); err != nil {
				return s.array.wrapErr(err)
			}
		}
		return nil
	}
	b := batch{scheduler: s.scheduler}
	for _, sp := range spans {
		if err := s.addTo(&b, sp); err != nil {
			return s.array.wrapErr(err)
		}
	}
	return s.array.wrapErr(b.flush())
}

// readRuns fills dst with the runs. It may be called concurrently.
func (s *source) readRuns(dst []byte, r Runs) error {
	size := r.Length * s.pipe.out
	if r.Pitch == size && r.Stride == int64(r.Length) {
		size *= r.Count
		r.Count = 1
	}
	b := batch{scheduler: s.scheduler}
	read := func(sp span) error { return s.addTo(&b, sp) }
	switch a := s.array; {
	case s.splits || s.traits.Remote:
	case a.storedAs(s.scheduler.order) && s.traits.Access == storage.Scattered && s.begin() == nil:
		return s.copyRuns(dst, r, size)
	default:
		read = s.readTiles
	}
	for i := range r.Count {
		if err := read(span{dst[i*r.Pitch:][:size], r.First + int64(i)*r.Stride}); err != nil {
			return err
		}
	}
	return b.flush()
}

// copyRuns reads runs of size bytes that need no conversion. There may be thousands
// of short ones, so they skip the tiling, and close ones are read with their gaps.
func (s *source) copyRuns(dst []byte, r Runs, size int) error {
	const maxGap = 8 << 10 // copying this much costs about as much as a system call
	first := s.array.offset - s.base + r.First*int64(s.pipe.out)
	stride := r.Stride * int64(s.pipe.out)
	together := 1
	if r.Count > 1 && stride-int64(size) <= maxGap {
		together = int(max(1, cacheTile/stride))
	}
	room := spares.Get().(*buffer)
	defer spares.Put(room)
	for i := 0; i < r.Count; i += together {
		n := min(together, r.Count-i)
		into := dst[i*r.Pitch:][:size]
		if n > 1 {
			into = room.take((n-1)*int(stride) + size)
		}
		if err := s.pass.Fill(into, first+int64(i)*stride); err != nil {
			return err
		}
		for j := 0; n > 1 && j < n; j++ {
			copy(dst[(i+j)*r.Pitch:][:size], into[j*int(stride):])
		}
	}
	return nil
}

// with reads count elements, starting at index from, and passes them to use.
// use may change them, unless they are single bytes: those may be the array's own memory.
func (s *source) with(from, count int64, use func(elements []byte) error) error {
	if a := s.array; s.pipe.out == 1 && a.inMemoryAs(s.scheduler.order) {
		return use(a.store.Memory()[a.offset+from:][:count])
	}
	room := spares.Get().(*buffer)
	defer spares.Put(room)
	elements := room.take(int(count) * s.pipe.out)
	if err := s.fill(elements, from); err != nil {
		return err
	}
	return use(elements)
}

func (s *source) addTo(b *batch, sp span) error {
	r := Read{Array: s.array, Dst: sp.dst, target: target{shape: s.shape, first: sp.from}, reader: &s.reader, complete: s.complete}
	return b.addRun(r, s.box, sp.from, int64(len(sp.dst)/s.pipe.out))
}

func (s *source) readTiles(sp span) error {
	if len(sp.dst) == 0 {
		return nil
	}
	if err := s.begin(); err != nil {
		return err
	}
	w := workers.Get().(*worker)
	defer workers.Put(w)
	size := int64(s.pipe.out)
	for _, b := range s.box.cut(nil, sp.from, sp.from+int64(len(sp.dst))/size) {
		t := &w.task.tiling
		*t = tiling{reader: &s.reader, pipe: s.pipe, target: target{shape: s.shape, first: b.first}}
		t.init(b, sp.dst[(b.first-sp.from)*size:])
		err := t.readTiles(w, 0, t.tiles)
		*t = tiling{}
		if err != nil {
			return err
		}
	}
	return nil
}
