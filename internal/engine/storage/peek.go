package storage

import "io"

// peekAhead is the extra bytes that Peek reads, for the member's header (without its name) and a Huffman table.
const peekAhead = 512

// Peek returns the first bytes of a member of a file, in b, from one small read.
// Nothing is verified, and a compressed member may give fewer bytes than it has.
func (s *Storage) Peek(b []byte) ([]byte, error) {
	peeked := s.backing.(*stretch)
	m := &peeked.member
	size := min(m.End-m.Offset, int64(len(m.Name)+peekAhead+len(b)))
	in := &input{file: peeked.file, scope: s.scope, ahead: &window{file: peeked.file, from: m.Offset, bytes: make([]byte, size)}}
	if err := peeked.file.fill(s.scope.Context, in.ahead.bytes, m.Offset); err != nil {
		return nil, s.WrapErr(err)
	}
	start, err := peeked.dataOffset(in)
	if err != nil {
		return nil, s.WrapErr(err)
	}
	b = b[:min(int64(len(b)), m.Size)]
	if m.Method == Raw {
		return b, s.WrapErr(in.Fill(b, start))
	}
	z, err := newInflater(io.NewSectionReader(in, start, max(0, min(m.Stored, m.Offset+size-start))), m, s.scope)
	if err != nil {
		return nil, s.WrapErr(err)
	}
	defer z.release()
	n, _ := io.ReadFull(z.flate, b) // the input is cut short on purpose; a full read finds real damage
	return b[:n], nil
}
