package hdf5write

import (
	"slices"

	"github.com/tensorio/tensorio/internal/compress/deflate"
)

// compressor cuts the tensors that are written to it into chunks. It compresses
// several at once, also of different tensors, and writes them in order.
type compressor struct {
	w       *writer
	workers chan struct{} // has an item for each that is busy

	dataset *chunked
	left    int64 // of the dataset's current run
	filling *job
	pending []*job // oldest first
	spare   []*job
}

// job is one chunk on its way to the file.
type job struct {
	dataset      *chunked
	data, planes []byte
	done         chan struct{}
}

// chunkedTensors writes the elements of all tensors.
func (w *writer) chunkedTensors() {
	z := &compressor{w: w, workers: make(chan struct{}, w.save.Options().Workers)}
	defer z.drain(0)
	largest := chunkBytes
	w.each(func(o *placed) {
		if o.Data == nil || o.Data.Tensor == nil || o.Data.Tensor.Len() == 0 {
			return
		}
		if len(o.Data.Shape) == 0 { // a scalar cannot be chunked
			z.drain(0) // or its place would depend on the number of workers
			w.contiguous(o)
			return
		}
		o.chunks = newChunked(o.Data.Tensor)
		if o.chunks.size > largest {
			largest = o.chunks.size
			w.fail(w.save.Budget().Reserve(3 * int64(largest)))
		}
		z.dataset, z.left = o.chunks, o.chunks.run
		w.stream(z, o.Data.Tensor)
	})
}

func (z *compressor) Write(b []byte) (int, error) {
	size := z.dataset.size
	for rest := b; len(rest) > 0 && z.w.err == nil; {
		if z.filling == nil {
			z.filling = z.newJob()
		}
		j := z.filling
		n := int(min(int64(len(rest)), int64(size-len(j.data)), z.left))
		j.data = append(j.data, rest[:n]...)
		rest = rest[n:]
		z.left -= int64(n)
		if z.left == 0 {
			j.data = padded(j.data, size)
			z.left = z.dataset.run
		}
		if len(j.data) == size {
			z.dispatch()
		}
	}
	return len(b), z.w.err
}

func (z *compressor) newJob() *job {
	j := &job{done: make(chan struct{}, 1)}
	if last := len(z.spare) - 1; last >= 0 {
		j, z.spare = z.spare[last], z.spare[:last]
	}
	j.dataset = z.dataset
	j.data = slices.Grow(j.data[:0], z.dataset.size)
	return j
}

func (z *compressor) dispatch() {
	j := z.filling
	z.filling = nil
	z.pending = append(z.pending, j)
	go func() {
		z.workers <- struct{}{}
		j.compress()
		<-z.workers
		j.done <- struct{}{}
	}()
	if j.dataset.size > chunkBytes { // vast elements go one at a time, which bounds the memory
		z.drain(0)
	}
	z.drain(2*cap(z.workers) - 1)
}

// drain writes the oldest chunks until at most keep are pending.
func (z *compressor) drain(keep int) {
	for ; len(z.pending) > keep; z.pending = z.pending[1:] {
		j := z.pending[0]
		<-j.done
		j.dataset.chunks = append(j.dataset.chunks, chunk{z.w.write(j.data), int64(len(j.data))})
		z.spare = append(z.spare, j)
	}
}

// compress replaces the data with what is stored.
func (j *job) compress() {
	j.planes = slices.Grow(j.planes[:0], len(j.data))[:len(j.data)]
	size := j.dataset.elementSize
	count := len(j.data) / size
	for k := range size {
		plane := j.planes[k*count:][:count]
		for i := range plane {
			plane[i] = j.data[i*size+k]
		}
	}
	j.data = deflate.AppendZlib(j.data[:0], j.planes)
}
