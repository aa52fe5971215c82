package zarr

import (
	"encoding/binary"
	"math"
	"path"
	"slices"
)

// An array of more than maxFiles chunks is sharded, with up to shardChunks in each file.
const maxFiles, shardChunks = 256, 256

var writtenKeys = keyEncoding{prefix: "c", separator: "/"}

// layout cuts an array into chunks, and groups those into files. Each chunk and each file is
// a run of the array in row-major order, so one pass over the elements writes them all.
type layout struct {
	shape, chunk []int // in elements
	grid, file   []int // in chunks
}

func newLayout(shape []int, chunkElements int64) layout {
	l := layout{shape: shape, chunk: runShape(shape, chunkElements)}
	l.grid = chunkCounts(shape, l.chunk)
	l.file = runShape(l.grid, 1)
	if product(l.grid) > maxFiles {
		l.file = runShape(l.grid, shardChunks)
	}
	return l
}

func (l layout) isSharded() bool { return product(l.file) > 1 }

// fileShape returns the shape of a file, in elements.
func (l layout) fileShape() []int {
	shape := make([]int, len(l.shape))
	for k := range shape {
		shape[k] = l.chunk[k] * l.file[k]
	}
	return shape
}

// runShape returns a box of up to most items that has whole last axes, part of one more,
// and one index of the rest. The parts are about equal, so that the last needs little padding.
func runShape(shape []int, most int64) []int {
	box := make([]int, len(shape))
	for k, n := range slices.Backward(shape) {
		last := int64(max(n, 1) - 1)
		parts := last/most + 1
		box[k] = int(last/parts + 1)
		if most /= int64(box[k]); parts > 1 {
			most = 1
		}
	}
	return box
}

// itemsIn returns how many items of shape the box with the given index has.
func itemsIn(shape, box, index []int) int64 {
	count := int64(1)
	for k, i := range index {
		count *= int64(min(box[k], shape[k]-i*box[k]))
	}
	return count
}

// chunkWriter cuts the elements of one array into its files. close must end it.
type chunkWriter struct {
	layout
	files       *fileWriter
	at          string
	elementSize int64

	chunks, opened int64  // how many chunks and files have been started
	current        *chunk // nil between chunks
	elements       int64  // those of the current chunk that are in the array
	out            chan<- *chunk
	left           int64 // the chunks that out still takes
}

func (w *chunkWriter) startChunk() (err error) {
	if w.left == 0 {
		index := indexOf(w.opened, chunkCounts(w.grid, w.file))
		w.out = w.files.create(path.Join(w.at, writtenKeys.key(index)), product(w.file))
		w.left = itemsIn(w.grid, w.file, index)
		w.opened++
	}
	w.elements = itemsIn(w.shape, w.chunk, indexOf(w.chunks, w.grid))
	w.chunks++
	w.current, err = w.files.take(w.elementSize * product(w.chunk))
	return err
}

// endChunk adds so many zeros for each element that is past the array's edge, and sends the chunk.
func (w *chunkWriter) endChunk(padding int64) {
	w.current.plain = append(w.current.plain, make([]byte, padding*(product(w.chunk)-w.elements))...)
	w.files.encode(w.current)
	w.out <- w.current
	w.current = nil
	if w.left--; w.left == 0 {
		w.close()
	}
}

func (w *chunkWriter) close() {
	if w.out != nil {
		close(w.out)
		w.out = nil
	}
}

// Write takes the next elements of a tensor.
func (w *chunkWriter) Write(b []byte) (written int, err error) {
	for written < len(b) {
		if w.current == nil {
			if err := w.startChunk(); err != nil {
				return written, err
			}
		}
		room := int(w.elements*w.elementSize) - len(w.current.plain)
		n := min(room, len(b)-written)
		w.current.plain = append(w.current.plain, b[written:][:n]...)
		if written += n; n == room {
			w.endChunk(w.elementSize)
		}
	}
	return written, nil
}

func (w *chunkWriter) writeStrings(all []string) error {
	const lengthSize = 4
	for len(all) > 0 {
		if err := w.startChunk(); err != nil {
			return err
		}
		b := binary.LittleEndian.AppendUint32(w.current.plain, uint32(product(w.chunk)))
		for _, text := range all[:w.elements] {
			if int64(len(text)) > math.MaxUint32 {
				return cannotSave("a string of %d bytes is too long for Zarr", len(text))
			}
			b = append(binary.LittleEndian.AppendUint32(b, uint32(len(text))), text...)
		}
		w.current.plain, all = b, all[w.elements:]
		w.endChunk(lengthSize)
	}
	return nil
}
