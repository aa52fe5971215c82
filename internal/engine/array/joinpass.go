package array

import (
	"sync"

	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/engine/storage"
)

// joinedPass reads a joined array as bytes, for the reads that are no
// selection: a stream, or a reshaped view. It keeps each piece open until all
// of it has been read, so that a compressed one is inflated only once.
type joinedPass struct {
	joined *joined
	mode   readMode
	access access // to each piece
	mu     sync.Mutex
	open   map[int64]*openPiece
}

type openPiece struct {
	reader reader
	begin  func() error
	left   int64 // elements that have not been read
	users  int
}

func (j *joined) Open(r storage.Request) (storage.Pass, error) {
	p := &joinedPass{joined: j, access: wholeConcurrent, open: map[int64]*openPiece{}}
	p.mode = readMode{scope: r.Scope, order: dtype.Native, fetcher: r.Fetcher}
	if r.InOrder {
		p.access = wholeInOrder
	}
	return p, nil
}

func (p *joinedPass) Fill(b []byte, offset int64) error {
	return fillBytes(b, offset, int64(p.joined.dtype.Size()), p.fill)
}

// fill reads the elements from number from on, in the largest boxes that they make up.
func (p *joinedPass) fill(dst []byte, from int64) error {
	size := int64(p.joined.dtype.Size())
	for len(dst) > 0 {
		s, count := p.joined.boxAt(from, int64(len(dst))/size)
		err := s.each(p.joined, p.mode.scope, func(part part) error { return p.read(part, dst[part.first*size:]) })
		if err != nil {
			return err
		}
		dst = dst[count*size:]
		from += count
	}
	return nil
}

// boxAt returns the largest box that starts at element number first, is
// contiguous, and has no more than most elements. It also returns their number.
func (j *joined) boxAt(first, most int64) (selection, int64) {
	s := make(selection, len(j.shape))
	count := int64(1)
	whole := false // an outer axis has been cut, so this one is taken whole
	for k, stride := range j.strides {
		s[k] = run{step: 1, count: 1, dst: stride}
		if stride == 0 {
			continue
		}
		s[k].start = int(first / stride % int64(j.shape[k]))
		switch {
		case whole:
			s[k].count = j.shape[k]
		case first%stride == 0 && stride <= most:
			s[k].count = int(min(int64(j.shape[k]-s[k].start), most/stride))
			count = int64(s[k].count) * stride
			whole = true
		}
	}
	return s, count
}

func (p *joinedPass) read(part part, dst []byte) error {
	piece := p.acquire(part.piece)
	err := piece.begin()
	if err == nil {
		err = piece.reader.fillBox(part.view.box(nil, part.dst), dst, 1)
	}
	if p.done(piece, part) {
		if err == nil {
			err = piece.reader.pass.Finish()
		}
		piece.reader.release()
	}
	return part.view.wrapErr(err)
}

func (p *joinedPass) acquire(piece Piece) *openPiece {
	p.mu.Lock()
	defer p.mu.Unlock()
	open := p.open[piece.ID]
	if open == nil {
		open = &openPiece{left: 1}
		for k, n := range piece.Array.shape {
			open.left *= int64(min(n, p.joined.shape[k]-piece.Start[k]))
		}
		open.reader.init(piece.Array, target{}, p.mode, p.access)
		open.reader.isPiece = true
		if piece.Array.heldOutOfOrder() < minStreamed {
			open.reader.access = wholeConcurrent
		}
		open.begin = sync.OnceValue(func() error { return open.reader.begin(nil) })
		p.open[piece.ID] = open
	}
	open.users++
	return open
}

// done notes that part has been read, and reports whether its piece can be closed.
func (p *joinedPass) done(piece *openPiece, part part) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	piece.left -= part.view.count
	piece.users--
	if piece.left > 0 || piece.users > 0 {
		return false
	}
	delete(p.open, part.piece.ID)
	return true
}

// Finish verifies the compressed pieces that were read in part. Any other
// piece is verified when its last element is read.
func (p *joinedPass) Finish() error {
	for _, piece := range p.open {
		if r := &piece.reader; r.pass != nil && r.inOrder() {
			if err := r.pass.Finish(); err != nil {
				return r.array.wrapErr(err)
			}
		}
	}
	return nil
}

func (p *joinedPass) Release() {
	for _, piece := range p.open {
		piece.reader.release()
	}
	clear(p.open)
}
