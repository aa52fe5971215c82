package storage

import "io"

// peekAhead is room for a member's own header, less its name, and for a table of Huffman codes.
const peekAhead = 512

// Peek returns the first bytes of a member, in b, from one small read of the
// file. Nothing is verified, and a compressed member may give fewer than it has.
func (s *Storage) Peek(b []byte) ([]byte, error) {
	m := &s.member
	w := Window{file: s.file, from: m.Offset, to: min(m.End, m.Offset+int64(len(m.Name)+peekAhead+len(b)))}
	if err := w.Load(make([]byte, w.Size())); err != nil {
		return nil, err
	}
	start, err := s.start(&w)
	if err != nil {
		return nil, s.Locate(err)
	}
	if b = b[:min(int64(len(b)), m.Size)]; m.Method == Raw {
		return b, s.Locate(w.Fill(b, start))
	}
	z, err := newInflater(io.NewSectionReader(&w, start, max(0, min(m.Stored, w.to-start))), m, s.scope)
	if err != nil {
		return nil, s.Locate(err)
	}
	defer z.release()
	n, _ := io.ReadFull(z.flate, b) // the input is cut short on purpose; a full read finds real damage
	return b[:n], nil
}
