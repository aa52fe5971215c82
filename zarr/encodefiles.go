package zarr

import (
	"bytes"
	"context"
	"encoding/binary"
	"hash/crc32"
	"sync"

	"github.com/klauspost/compress/zstd"
	"github.com/tensorio/tensorio/codec"
)

// fileWriter compresses chunks and writes files side by side, in a fixed number of buffers. wait must end it.
type fileWriter struct {
	dst     *codec.Sink
	zstd    *zstd.Encoder // nil without Compress
	free    chan *chunk
	open    chan struct{} // bounds the files, which mostly wait for their sync
	running sync.WaitGroup

	failed context.Context // its cause is the first error of a file
	fail   context.CancelCauseFunc
}

// chunk is the buffers of one chunk on its way to a file.
type chunk struct {
	plain, packed []byte
	stored        chan []byte // gives one of those, once it is ready
}

func newFileWriter(dst *codec.Sink, chunkBytes int64, compress bool) (w *fileWriter, err error) {
	const openFiles, encoderSize, allBuffers = 16, 4 << 20, 512 << 20
	workers := int64(dst.Options().Workers)
	buffers := max(1, min(workers+2, min(allBuffers, dst.Limits().Memory/4)/(2*chunkBytes+encoderSize)))
	w = &fileWriter{dst: dst, free: make(chan *chunk, buffers), open: make(chan struct{}, openFiles)}
	w.failed, w.fail = context.WithCancelCause(context.Background())
	for range buffers {
		w.free <- &chunk{stored: make(chan []byte, 1)}
	}
	if compress {
		w.zstd, err = zstd.NewWriter(nil, zstd.WithEncoderConcurrency(int(min(workers, buffers))), zstd.WithWindowSize(1<<20))
	}
	return w, err
}

// take waits for an empty chunk, and gives it room for size bytes.
func (w *fileWriter) take(size int64) (*chunk, error) {
	c := <-w.free
	if more := size - int64(cap(c.plain)); more > 0 {
		if err := w.dst.Budget().Reserve(2 * more); err != nil {
			return nil, err
		}
		c.plain = make([]byte, 0, size)
	}
	c.plain = c.plain[:0]
	return c, context.Cause(w.failed)
}

func (w *fileWriter) encode(c *chunk) {
	if w.zstd == nil {
		c.stored <- c.plain
		return
	}
	w.running.Go(func() {
		c.packed = w.zstd.EncodeAll(c.plain, c.packed[:0])
		c.stored <- c.packed
	})
}

// start has write fill a file in the background, and then calls end.
func (w *fileWriter) start(name string, write func(*codec.Sink) error, end func()) {
	w.open <- struct{}{}
	w.running.Go(func() {
		if err := w.dst.Sibling(name, write); err != nil {
			w.fail(err)
		}
		end()
		<-w.open
	})
}

func (w *fileWriter) writeDocument(name string, text []byte) error {
	w.start(name, func(file *codec.Sink) error {
		_, err := file.Write(text)
		return err
	}, func() {})
	return context.Cause(w.failed)
}

// create starts a file of the chunks that are sent until the channel is closed. With room for several, it is a shard.
func (w *fileWriter) create(name string, room int64) chan<- *chunk {
	chunks := make(chan *chunk, cap(w.free))
	write := func(file *codec.Sink) error {
		var index []byte
		for c := range chunks {
			index = binary.LittleEndian.AppendUint64(index, uint64(file.Offset()))
			n, err := file.Write(<-c.stored)
			if w.free <- c; err != nil {
				return err
			}
			index = binary.LittleEndian.AppendUint64(index, uint64(n))
		}
		if room == 1 {
			return nil
		}
		index = append(index, bytes.Repeat([]byte{0xff}, int(room)*entrySize-len(index))...) // those past the array's edge are absent
		_, err := file.Write(binary.LittleEndian.AppendUint32(index, crc32.Checksum(index, crc32.MakeTable(crc32.Castagnoli))))
		return err
	}
	w.start(name, write, func() {
		for c := range chunks { // left after an error
			<-c.stored
			w.free <- c
		}
	})
	return chunks
}

// wait returns the first error of any file.
func (w *fileWriter) wait() error {
	w.running.Wait()
	defer w.fail(nil)
	return context.Cause(w.failed)
}
