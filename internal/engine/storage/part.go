package storage

import (
	"context"
	"io"
	"sync"

	"github.com/tensorio/tensorio/internal/core/scope"
)

// AsFile returns a member of a file, which must not be compressed, as a file of
// its own. The new file shares the outer file's mapping, and is closed with it.
// [VerifyRead] verifies the member's checksum.
func (s *Storage) AsFile(name string) (*File, error) {
	member := s.backing.(*stretch)
	outer := member.file
	start, err := member.dataOffset(&input{file: outer, scope: s.scope})
	if err != nil {
		return nil, s.WrapErr(err)
	}
	start += member.base
	// The scope is the default, since each read of the inner file brings its own context.
	var r io.ReaderAt = io.NewSectionReader(&input{file: outer, scope: scope.Default}, start, s.size)
	if member.member.HasCRC {
		member.asFile = &summingReader{r: WithContext(r), of: member}
		r = member.asFile
	}
	inner := &File{name: name, size: s.size, scope: s.scope, local: outer.local, number: files.Add(1), r: r, within: member.checksummed()}
	if outer.local { // a remote file has no mapping, and asking would cost a request
		inner.mapping, err = outer.mapped(start, s.size)
	}
	return inner, err
}

// summingReader adds each read of a member to its CRC, so that verifying needs to read only the rest.
type summingReader struct {
	r  ContextReaderAt
	of *stretch

	mu  sync.RWMutex // held for reading during an add
	sum piecewiseCRC
}

func (r *summingReader) ReadAt(b []byte, offset int64) (int, error) {
	return r.ReadAtContext(context.Background(), b, offset)
}

func (r *summingReader) ReadAtContext(ctx context.Context, b []byte, offset int64) (int, error) {
	n, err := r.r.ReadAtContext(ctx, b, offset)
	if !r.of.verified.Load() {
		r.mu.RLock()
		defer r.mu.RUnlock()
		r.sum.add(b[:n], r.of.base+offset, r.of.member.Size)
	}
	return n, err
}

func (r *summingReader) moveSumTo(dst *piecewiseCRC) {
	r.mu.Lock()
	defer r.mu.Unlock()
	dst.edges, dst.atZero, dst.placed = r.sum.edges, r.sum.atZero, r.sum.placed
	r.sum = piecewiseCRC{}
}

// AsInflatedFile is AsFile for a small compressed member, which reads take from the cache of chunks.
func (s *Storage) AsInflatedFile(name string) *File {
	return &File{name: name, size: s.size, scope: s.scope, local: !s.Traits().Remote, number: files.Add(1), r: inflatedReader{s.Inflated(0, s.size)}}
}

type inflatedReader struct{ *Storage }

func (r inflatedReader) ReadAt(b []byte, offset int64) (int, error) {
	if err := r.read(b, offset, Request{Scope: r.scope, Cache: true}); err != nil {
		return 0, err
	}
	return len(b), nil
}
