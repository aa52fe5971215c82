package storage

import (
	"errors"
	"io"

	"github.com/tensorio/tensorio/internal/core/fault"
)

// Method is how a member's bytes are stored.
type Method uint8

// The methods.
const (
	Raw Method = iota
	Deflate
	Zlib // carries its own checksum
)

// MaxInflation is the most that deflate can shrink data by.
const MaxInflation = 1032

// Member describes a stretch of a file.
type Member struct {
	Name   string // for errors; may be empty
	Offset int64  // where it starts
	Stored int64  // its bytes in the file
	Size   int64  // its bytes once inflated
	Method Method
	CRC    uint32 // CRC-32 of the inflated bytes
	HasCRC bool

	// DataOffset, if set, says that a header lies at Offset. It is called at each
	// read, not before, and returns where the bytes start. They must end by End.
	DataOffset func(r io.ReaderAt, m *Member) (int64, error)
	End        int64
}

// Stretch returns n plain bytes of f, without reading them.
func (f *File) Stretch(offset, n int64) (*Storage, error) {
	return f.Member(Member{Offset: offset, Stored: n, Size: n})
}

// Member returns the bytes of m, without reading them.
func (f *File) Member(m Member) (*Storage, error) {
	s := &stretch{file: f, member: m, size: m.Size}
	if err := f.Check(m.Offset, m.Stored); err != nil {
		return nil, s.WrapErr(err)
	}
	if m.Size < 0 || m.Method == Raw && m.Size != m.Stored {
		return nil, s.WrapErr(fault.Damaged("%d bytes are declared, but %d are stored", m.Size, m.Stored))
	}
	if m.Size/MaxInflation > m.Stored {
		return nil, s.WrapErr(fault.Truncated("%d compressed bytes cannot hold the %d declared", m.Stored, m.Size))
	}
	if m.DataOffset == nil {
		s.member.End = m.Offset + m.Stored
	}
	return New(s, m.Size, f.scope), nil
}

// stretch is the backing that is a member of a file, or a section of one.
type stretch struct {
	file   *File
	member Member
	base   int64 // where the section starts in the member
	size   int64
}

func (s *stretch) Traits() Traits {
	t := Traits{Stored: s.size, Checksummed: s.member.HasCRC || s.member.Method == Zlib}
	switch {
	case s.member.Method != Raw:
		t.Access = Sequential
		t.Stored = s.member.Stored
	case s.file.local && !s.file.bypass:
		t.Access = Scattered
	}
	return t
}

func (s *stretch) Open(r Request) (Pass, error) {
	p := &rawPass{stretch: s, input: input{file: s.file, scope: r.Scope, window: r.Window, fetcher: r.Fetcher}, verifies: r.Whole && s.member.HasCRC}
	var err error
	p.start, err = s.dataOffset(&p.input)
	if err != nil {
		return nil, err
	}
	if s.member.Method == Raw {
		return p, nil
	}
	if !s.file.local {
		p.input.aheadUpTo = p.start + s.member.Stored
	}
	z, err := newInflater(io.NewSectionReader(&p.input, p.start, s.member.Stored), &s.member, r.Scope)
	if err != nil {
		return nil, err
	}
	return &inflatePass{inflater: z, base: s.base, whole: r.Whole}, nil
}

// dataOffset returns where the member's stored bytes start.
func (s *stretch) dataOffset(r io.ReaderAt) (int64, error) {
	if s.member.DataOffset == nil {
		return s.member.Offset, nil
	}
	start, err := s.member.DataOffset(r, &s.member)
	if err == nil && start > s.member.End-s.member.Stored {
		err = fault.Damaged("the member's data overlaps what follows it")
	}
	return start, err
}

func (s *stretch) mapped() ([]byte, error) {
	if s.member.Method != Raw {
		return nil, fault.Unsupported("it is compressed in the file")
	}
	start, err := s.dataOffset(s.file)
	if err != nil {
		return nil, err
	}
	mapped, err := s.file.mapped(start+s.base, s.size)
	if mapped == nil && err == nil && s.size > 0 {
		return nil, fault.Unsupported("it is in a file that is not mapped (codec.Mmap maps only a file on disk, and nothing inside a compressed one)")
	}
	return mapped, err
}

// WrapErr adds the file and the member to err.
func (s *stretch) WrapErr(err error) error {
	return fault.InFile(fault.AtKey(err, s.member.Name), s.file.name)
}

// rawPass reads a member that is not compressed.
type rawPass struct {
	stretch  *stretch
	input    input
	start    int64 // of the member in the file
	verifies bool
	sum      piecewiseCRC
}

func (p *rawPass) Fill(b []byte, offset int64) error {
	offset += p.stretch.base
	if err := p.input.Fill(b, p.start+offset); err != nil {
		return err
	}
	if p.verifies {
		p.sum.add(b, offset, p.stretch.member.Size)
	}
	return nil
}

func (p *rawPass) Finish() error {
	if !p.verifies {
		return nil
	}
	if p.sum.bytes == p.stretch.size {
		if err := p.verify(p.stretch.size); !errors.Is(err, fault.ErrDamaged) {
			return err
		}
	}
	// The pieces may not have tiled the section, since a read can repeat some and skip others.
	p.sum = piecewiseCRC{}
	return p.verify(0)
}

// verify compares the checksum, given that so many bytes of the section are summed.
func (p *rawPass) verify(summed int64) error {
	s := p.stretch
	if err := p.skim(-s.base, 0); err != nil {
		return err
	}
	if err := p.skim(summed, s.member.Size-s.base); err != nil {
		return err
	}
	return compareChecksum("CRC-32", p.sum.total(s.member.Size), s.member.CRC)
}

// skim reads from offset to end only for the checksum.
func (p *rawPass) skim(offset, end int64) error {
	if !p.stretch.file.local {
		p.input.aheadUpTo = p.start + p.stretch.base + end
	}
	buffer := make([]byte, min(end-offset, MaxWindow))
	for ; offset < end; offset += MaxWindow {
		if err := p.Fill(buffer[:min(end-offset, MaxWindow)], offset); err != nil {
			return err
		}
	}
	return nil
}

func (p *rawPass) Release() {}

// inflatePass reads a compressed member.
type inflatePass struct {
	inflater *inflater
	base     int64
	whole    bool
}

func (p *inflatePass) Fill(b []byte, offset int64) error { return p.inflater.fill(b, p.base+offset) }

func (p *inflatePass) Finish() error {
	if !p.whole {
		return nil
	}
	return p.inflater.finish()
}

func (p *inflatePass) Release() {
	if p.inflater != nil {
		p.inflater.release()
		p.inflater = nil
	}
}
