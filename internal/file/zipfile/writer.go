package zipfile

import (
	"fmt"
	"hash/crc32"
	"io"
	"math"

	"github.com/tensorio/tensorio/internal/compress/deflate"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/file/sink"
)

// Style is a way to lay out an archive.
type Style uint8

// The styles. Members that are not deflated start at a multiple of Alignment.
const (
	Stored Style = iota
	Deflated
	Torch // stored, with every byte where torch.save would put it
)

// Alignment is enough for any element, and for the widest vector loads.
const Alignment = 64

// UnknownSize is the size to give for a member that has to be written to be measured.
const UnknownSize = -1

// Writer writes an archive from front to back. The same members give the same bytes.
type Writer struct {
	out     *sink.Sink
	style   Style
	entries []Entry
	names   map[string]struct{}
	record  []byte
	member  memberWriter
}

// NewWriter starts an archive on out, to which nothing has been written.
func NewWriter(out *sink.Sink, style Style) *Writer {
	return &Writer{out: out, style: style, names: map[string]struct{}{}}
}

// Entries returns the members so far, with their sizes and CRCs.
func (w *Writer) Entries() []Entry { return w.entries }

// CheckName returns why Add would refuse the name before writing anything, or nil.
func (w *Writer) CheckName(name string) error {
	if _, taken := w.names[slashed(name)]; taken {
		return fault.New(fault.ErrAmbiguous, "the archive already has a member named %s", fault.Quote(name))
	}
	if len(name) > math.MaxUint16 {
		return fault.Type("a name of %d bytes is too long for a zip archive", len(name))
	}
	return nil
}

// AddBytes adds a member that holds data.
func (w *Writer) AddBytes(name string, data []byte) error {
	return w.Add(name, int64(len(data)), func(member io.Writer) error {
		_, err := member.Write(data)
		return err
	})
}

// Add adds a member that holds the size bytes that write gives it. The Torch
// style needs the size. After an error in writing, the archive is of no use.
func (w *Writer) Add(name string, size int64, write func(member io.Writer) error) error {
	if err := w.CheckName(name); err != nil {
		return err
	}
	e := Entry{Name: name, Size: size, stored: size, offset: w.out.Offset(), flags: flagUTF8 | flagDescriptor}
	if w.style == Deflated {
		e.method = methodDeflate
	} else {
		w.out.Preallocate(size)
	}
	if size == 0 && e.method == methodStore {
		e.flags &^= flagDescriptor
	}
	var zip64 bool
	w.record, zip64 = w.appendLocal(w.record[:0], &e)
	if _, err := w.out.Write(w.record); err != nil {
		return err
	}
	start := w.out.Offset()
	if err := w.writeData(write); err != nil {
		return err
	}
	if size != UnknownSize && w.member.size != size {
		return fmt.Errorf("the member %s was to have %d bytes, but has %d", fault.Quote(name), size, w.member.size)
	}
	e.Size, e.CRC, e.stored = w.member.size, w.member.crc, w.out.Offset()-start
	w.entries, w.names[slashed(name)] = append(w.entries, e), struct{}{}
	_, err := w.out.Write(appendDescriptor(w.record[:0], &e, zip64))
	return err
}

func (w *Writer) writeData(write func(io.Writer) error) error {
	sc := w.out.Scope()
	if w.style != Deflated {
		w.member = memberWriter{w: w.out, overlap: sc.Parallelism() > 1}
		return write(&w.member)
	}
	z := deflate.NewWriter(w.out, deflate.Raw, sc)
	defer z.Abort()
	w.member = memberWriter{w: z}
	if err := write(&w.member); err != nil {
		return err
	}
	return z.Close()
}

// Close writes the directory. Committing the sink is left to the caller.
func (w *Writer) Close() error {
	start := w.out.Offset()
	for i := range w.entries {
		w.record = w.appendCentral(w.record[:0], &w.entries[i])
		if _, err := w.out.Write(w.record); err != nil {
			return err
		}
	}
	_, err := w.out.Write(w.appendEnd(w.record[:0], start, w.out.Offset()-start))
	return err
}

// memberWriter sums a member's bytes on their way to w.
type memberWriter struct {
	w       io.Writer
	overlap bool // large writes are summed on another goroutine meanwhile
	size    int64
	crc     uint32
}

// cacheSized is how much is summed and written at a time, so that it is fetched only once.
const cacheSized = 512 << 10

func (m *memberWriter) Write(b []byte) (written int, err error) {
	if m.overlap && len(b) > cacheSized {
		summed := make(chan uint32, 1)
		go func(crc uint32) { summed <- crc32.Update(crc, crc32.IEEETable, b) }(m.crc)
		written, err = m.w.Write(b)
		m.crc, m.size = <-summed, m.size+int64(written)
		return written, err
	}
	for written < len(b) && err == nil {
		piece := b[written:][:min(len(b)-written, cacheSized)]
		m.crc = crc32.Update(m.crc, crc32.IEEETable, piece)
		var n int
		n, err = m.w.Write(piece)
		written += n
	}
	m.size += int64(written)
	return written, err
}
