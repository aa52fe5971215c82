package storage

import "io"

// ReadWhole reads all of s into dst in one piece, and verifies it. With no dst it only verifies.
func (s *Storage) ReadWhole(dst []byte, r Request) error {
	r.Whole = true
	return s.WrapErr(s.read(dst, 0, r))
}

// read opens a pass, fills dst from offset, and finishes the pass.
func (s *Storage) read(dst []byte, offset int64, r Request) error {
	pass, err := s.backing.Open(r)
	if err != nil {
		return err
	}
	defer pass.Release()
	if err := pass.Fill(dst, offset); err != nil {
		return err
	}
	return pass.Finish()
}

// Reader reads a storage from front to back, as a header's parser does. It
// verifies the checksum on reaching the end.
type Reader struct {
	storage *Storage
	pass    Pass
	offset  int64
	err     error // the first error, which is final because an inflater cannot retry
}

// NewReader returns a reader of s, which must be closed.
func (s *Storage) NewReader() (*Reader, error) {
	pass, err := s.backing.Open(Request{Scope: s.scope, Whole: true, header: true})
	if err != nil {
		return nil, s.WrapErr(err)
	}
	return &Reader{storage: s, pass: pass}, nil
}

func (r *Reader) Read(b []byte) (int, error) {
	if r.err != nil {
		return 0, r.err
	}
	left := r.storage.size - r.offset
	if left == 0 {
		return 0, io.EOF
	}
	b = b[:min(int64(len(b)), left)]
	err := r.pass.Fill(b, r.offset)
	if err == nil && int64(len(b)) == left {
		err = r.pass.Finish()
	}
	if err != nil {
		r.err = r.storage.WrapErr(err)
		return 0, r.err
	}
	r.offset += int64(len(b))
	return len(b), nil
}

// Close releases the reader's buffers.
func (r *Reader) Close() { r.pass.Release() }
