// Package deflate compresses a stream on several cores, in bounded memory.
// The output depends on the bytes alone, not on the number of cores or on how
// the bytes are split into writes.
package deflate

import (
	"encoding/binary"
	"hash"
	"hash/adler32"
	"hash/crc32"
	"io"
	"io/fs"
	"sync"

	"github.com/tensorio/tensorio/internal/core/scope"
)

// Framing is what surrounds the compressed data.
type Framing uint8

// The framings.
const (
	Raw Framing = iota
	Zlib
	Gzip
)

// maxWorkers keeps the compressors and their pieces under 16 MiB.
const maxWorkers = 6

// Writer compresses what is written to it. The caller must call Close or Abort.
type Writer struct {
	w       io.Writer
	scope   *scope.Scope
	framing Framing
	header  string      // not yet written
	sum     hash.Hash32 // nil for Raw
	size    uint32      // modulo 2^32, as gzip has it
	err     error

	filling *piece
	pending []*piece // with the workers, oldest first
	jobs    chan *piece
	workers int // the maximum
	started int
	running sync.WaitGroup
}

// NewWriter returns a writer to w, which only the caller's goroutine writes to.
func NewWriter(w io.Writer, framing Framing, sc *scope.Scope) *Writer {
	z := &Writer{w: w, scope: sc, framing: framing, filling: newPiece(nil), workers: min(sc.Parallelism(), maxWorkers)}
	switch framing {
	case Zlib:
		z.header = "\x78\x9c"
		z.sum = adler32.New()
	case Gzip:
		z.header = "\x1f\x8b\x08\x00\x00\x00\x00\x00\x00\xff" // no name, time or system
		z.sum = crc32.NewIEEE()
	}
	return z
}

func (z *Writer) Write(b []byte) (written int, err error) {
	for written < len(b) && z.err == nil {
		if z.filling.full() {
			z.dispatch()
		}
		taken := z.filling.take(b[written:])
		if z.sum != nil {
			z.sum.Write(taken)
		}
		written += len(taken)
	}
	z.size += uint32(written)
	return written, z.err
}

// dispatch compresses the full piece or queues it for a worker, and starts the next.
func (z *Writer) dispatch() {
	p := z.filling
	z.filling = newPiece(p)
	if z.workers == 1 {
		p.compress(false)
		z.emit(p)
		return
	}
	backlog := 2 * z.workers
	if z.jobs == nil {
		z.jobs = make(chan *piece, backlog)
	}
	if z.started < z.workers {
		z.started++
		z.running.Go(z.work)
	}
	z.drain(backlog - 1)
	z.pending = append(z.pending, p)
	z.jobs <- p
}

func (z *Writer) work() {
	for p := range z.jobs {
		p.compress(false)
		p.done <- struct{}{}
	}
}

// drain writes the oldest pieces until at most keep are pending.
func (z *Writer) drain(keep int) {
	for ; len(z.pending) > keep; z.pending = z.pending[1:] {
		<-z.pending[0].done
		z.emit(z.pending[0])
	}
}

func (z *Writer) emit(p *piece) {
	z.put([]byte(z.header))
	z.header = ""
	z.put(p.output.Bytes())
	pieces.Put(p)
}

func (z *Writer) put(b []byte) {
	if z.err == nil {
		z.err = z.scope.Canceled()
	}
	if z.err != nil || len(b) == 0 {
		return
	}
	var n int
	n, z.err = z.w.Write(b)
	if n < len(b) && z.err == nil {
		z.err = io.ErrShortWrite
	}
}

// Close ends the stream. It does not close the underlying writer.
func (z *Writer) Close() error {
	defer z.Abort()
	if z.err != nil {
		return z.err
	}
	z.filling.compress(true)
	z.drain(0)
	z.emit(z.filling)
	z.filling = nil
	switch z.framing {
	case Zlib:
		z.put(z.sum.Sum(nil))
	case Gzip:
		z.put(binary.LittleEndian.AppendUint64(nil, uint64(z.size)<<32|uint64(z.sum.Sum32())))
	}
	return z.err
}

// Abort stops the workers and writes no more. After Close it does nothing.
func (z *Writer) Abort() {
	if z.err == nil {
		z.err = fs.ErrClosed
	}
	if z.jobs != nil {
		close(z.jobs)
		z.running.Wait()
		z.jobs, z.pending = nil, nil
	}
}
