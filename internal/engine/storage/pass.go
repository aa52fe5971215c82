package storage

import (
	"hash/crc32"
	"io"
	"sync"

	"github.com/tensorio/tensorio/internal/compress/checksum"
	"github.com/tensorio/tensorio/internal/core/fault"
)

// input is a File or a Window on one.
type input interface {
	io.ReaderAt
	Fill(b []byte, offset int64) error
}

// Pass is one read of a storage, in any number of pieces. The pieces may come
// in any order and from many goroutines, unless the storage is Sequential.
type Pass struct {
	storage  *Storage
	whole    bool
	input    input
	start    int64 // of the member in the file
	inflater *inflater
	computed ComputedReader

	mu     sync.Mutex
	crc    uint32 // the pieces' shares of the member's CRC
	summed int64
}

// Begin starts a pass, which Release must end. If whole is set, the pass will
// read every byte, and Finish verifies the checksum. The window may be nil.
func (p *Pass) Begin(s *Storage, whole bool, window *Window) error {
	p.storage, p.whole = s, whole
	var err error
	switch {
	case s.computed != nil:
		p.computed, err = s.computed.Open(whole)
	case s.file != nil:
		if p.input = s.file; window != nil && window.file == s.file {
			p.input = window
		}
		if p.start, err = s.start(p.input); err == nil && s.Sequential() {
			p.inflater, err = newInflater(io.NewSectionReader(p.input, p.start, s.member.Stored), &s.member, s.scope)
		}
	}
	return err
}

// Cursor reads pieces of a pass for one goroutine. It must be flushed.
type Cursor struct {
	pass     *Pass
	crc      uint32
	from, to int64 // what crc covers, in the member
}

// Cursor returns a new cursor.
func (p *Pass) Cursor() Cursor { return Cursor{pass: p} }

// Fill reads all of b from offset in the storage.
func (c *Cursor) Fill(b []byte, offset int64) error {
	p, s := c.pass, c.pass.storage
	switch {
	case s.IsMemory():
		copy(b, s.memory[offset:])
		return nil
	case p.computed != nil:
		return p.computed.Fill(b, offset)
	}
	offset += s.base
	if p.inflater != nil {
		return p.inflater.fill(b, offset)
	}
	if err := p.input.Fill(b, p.start+offset); err != nil {
		return err
	}
	if p.whole && s.member.HasCRC {
		if offset != c.to {
			c.Flush()
			c.from = offset
		}
		c.crc, c.to = crc32.Update(c.crc, crc32.IEEETable, b), offset+int64(len(b))
	}
	return nil
}

// Flush adds what the cursor has read to the pass's checksum.
func (c *Cursor) Flush() {
	if c.from == c.to {
		return
	}
	p := c.pass
	share := checksum.Shift(c.crc, p.storage.member.Size-c.to)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.crc ^= share
	p.summed += c.to - c.from
	c.crc, c.from = 0, c.to
}

// skim reads from offset to end in the storage for the checksum's sake.
func (c *Cursor) skim(offset, end int64) error {
	buffer := make([]byte, min(end-offset, MaxWindow))
	for ; offset < end; offset += MaxWindow {
		if err := c.Fill(buffer[:min(end-offset, MaxWindow)], offset); err != nil {
			return err
		}
	}
	return nil
}

// Finish verifies a whole pass, once every cursor is flushed.
func (p *Pass) Finish() error {
	s := p.storage
	switch {
	case p.computed != nil:
		return p.computed.Finish()
	case !p.whole:
		return nil
	case p.inflater != nil:
		return p.inflater.finish()
	case !s.member.HasCRC:
		return nil
	}
	// If the pieces did not tile the storage, their checksums are of no use.
	from := s.size
	if p.summed != s.size {
		p.crc, from = 0, 0
	}
	rest := p.Cursor()
	if err := rest.skim(-s.base, 0); err != nil {
		return err
	}
	if err := rest.skim(from, s.member.Size-s.base); err != nil {
		return err
	}
	rest.Flush()
	return compareChecksum("CRC-32", p.crc, s.member.CRC)
}

// Release gives back the pass's buffers.
func (p *Pass) Release() {
	if p.inflater != nil {
		p.inflater.release()
		p.inflater = nil
	}
}

func compareChecksum(name string, got, want uint32) error {
	if got != want {
		return fault.Damaged("checksum mismatch: the %s is %08x, but %08x was recorded", name, got, want)
	}
	return nil
}

// ReadWhole is a pass that reads all of s into dst in one piece. The window may be nil.
func (p *Pass) ReadWhole(s *Storage, dst []byte, window *Window) error {
	defer p.Release()
	if err := p.Begin(s, true, window); err != nil {
		return err
	}
	cursor := p.Cursor()
	if err := cursor.Fill(dst, 0); err != nil {
		return err
	}
	cursor.Flush()
	return p.Finish()
}

// Verify reads a storage in a file only to check its checksum.
func (s *Storage) Verify() error {
	var p Pass
	defer p.Release()
	if err := p.Begin(s, true, nil); err != nil {
		return s.Locate(err)
	}
	return s.Locate(p.Finish())
}

// Reader reads a storage from front to back, as a header's parser does. It
// verifies the checksum on reaching the end.
type Reader struct {
	pass   Pass
	cursor Cursor
	offset int64
	err    error // sticks, since an inflater cannot try again
}

// NewReader returns a reader of s, which must be closed.
func (s *Storage) NewReader() (*Reader, error) {
	r := new(Reader)
	if err := r.pass.Begin(s, true, nil); err != nil {
		return nil, s.Locate(err)
	}
	r.cursor = r.pass.Cursor()
	return r, nil
}

func (r *Reader) Read(b []byte) (int, error) {
	s := r.pass.storage
	if r.err != nil {
		return 0, r.err
	} else if r.offset == s.size {
		return 0, io.EOF
	}
	b = b[:min(int64(len(b)), s.size-r.offset)]
	err := r.cursor.Fill(b, r.offset)
	if err == nil && r.offset+int64(len(b)) == s.size {
		r.cursor.Flush()
		err = r.pass.Finish()
	}
	if r.err = s.Locate(err); err != nil {
		return 0, r.err
	}
	r.offset += int64(len(b))
	return len(b), nil
}

// Close releases the reader's buffers.
func (r *Reader) Close() { r.pass.Release() }
