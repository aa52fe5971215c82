package storage

import (
	"io"
	"sync/atomic"

	"github.com/tensorio/tensorio/internal/core/budget"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/scope"
)

// Method is how a member's bytes are stored.
type Method uint8

// The methods.
const (
	Raw Method = iota
	Deflate
	Zlib // carries its own checksum
)

// MaxWindow is the largest read of a local file that stays in the processor's cache.
const MaxWindow = 256 << 10

// maxInflation is the most that deflate can shrink data by.
const maxInflation = 1032

// Member describes a range of a file, which may be compressed or have a checksum.
type Member struct {
	Name   string // for errors; may be empty
	Offset int64  // where it starts
	Stored int64  // its bytes in the file
	Size   int64  // its bytes once inflated
	Method Method
	CRC    uint32 // CRC-32 of the inflated bytes
	HasCRC bool

	// DataOffset is set if a header lies at Offset. Each read calls it to find
	// where the data starts. The data must not reach past End.
	DataOffset func(r io.ReaderAt, m *Member) (int64, error)
	End        int64
}

func (m *Member) hasChecksum() bool { return m.HasCRC || m.Method == Zlib }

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
	if m.Size/maxInflation > m.Stored {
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

	verified atomic.Bool    // the member's checksum has been compared, and is right
	asFile   *summingReader // set by AsFile
}

func (s *stretch) Traits() Traits {
	t := Traits{Stored: s.size, Checksummed: s.member.hasChecksum(), Remote: s.file.remote()}
	switch {
	case s.member.Method != Raw:
		t.Access = Sequential
		t.Stored = s.member.Stored
		t.Held = budget.Inflater
		if !s.file.local {
			t.Held += min(s.member.Stored, maxRead) // the read-ahead buffer
		}
	case !t.Remote:
		t.Access = Scattered
	}
	return t
}

func (s *stretch) Open(r Request) (Pass, error) {
	p := &rawPass{stretch: s, input: s.file.input(r), verifies: r.Whole && s.member.HasCRC}
	if !r.header {
		p.noteIn = r.Scope
	}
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
	return &inflatePass{inflater: z, stored: p, whole: r.Whole}, nil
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
	noteIn   *scope.Scope // where to note the member if the pass leaves it unverified; may be nil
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

func (p *rawPass) WithMapping(use func([]byte)) error {
	return p.stretch.file.withMapping(p.start+p.stretch.base, p.stretch.size, use)
}

func (p *rawPass) Finish() error {
	if !p.verifies {
		return nil
	}
	m := &p.stretch.member
	crc, err := p.sum.total(m.Size, p.skim)
	if err != nil {
		return err
	}
	return p.stretch.conclude(compareChecksum("CRC-32", crc, m.CRC))
}

// conclude marks the member as verified if err, the result of checking its checksum, is nil. It returns err.
func (s *stretch) conclude(err error) error {
	s.verified.Store(err == nil)
	return err
}

// skim reads some bytes of the member only for the checksum.
func (p *rawPass) skim(from, to int64) error {
	if !p.stretch.file.local {
		p.input.aheadUpTo = p.start + to
	}
	buffer := make([]byte, min(to-from, MaxWindow))
	for ; from < to; from += MaxWindow {
		if err := p.Fill(buffer[:min(to-from, MaxWindow)], from-p.stretch.base); err != nil {
			return err
		}
	}
	return nil
}

func (p *rawPass) Release() {
	if p.noteIn != nil {
		p.stretch.noteRead(p.noteIn)
	}
}

// inflatePass reads a compressed member.
type inflatePass struct {
	inflater *inflater
	stored   *rawPass // provides the compressed input; its Fill is not used
	whole    bool
}

func (p *inflatePass) Fill(b []byte, offset int64) error {
	return p.report(p.inflater.fill(b, p.stored.stretch.base+offset))
}

// report returns err. After a failure the member is not noted for verifying: the pass gave
// no values, and a decoder may recover, as it does from the wrong sizes that Octave writes.
func (p *inflatePass) report(err error) error {
	if err != nil {
		p.stored.noteIn = nil
	}
	return err
}

func (p *inflatePass) Finish() error {
	if !p.whole {
		return nil
	}
	return p.report(p.stored.stretch.conclude(p.inflater.finish()))
}

func (p *inflatePass) Release() {
	if p.inflater != nil {
		p.inflater.release()
		p.inflater = nil
		p.stored.Release()
	}
}
