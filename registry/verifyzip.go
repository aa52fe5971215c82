package registry

import (
	"cmp"
	"io"
	"sync"

	"github.com/tensorio/tensorio/internal/core/saturate"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/file/source"
	"github.com/tensorio/tensorio/internal/file/zipfile"
)

// zips collects the archives that Verify's opens meet. Reading
// tensors checks only the members that one tensor covers whole.
type zips struct {
	mu      sync.Mutex
	pending []namedZip
}

type namedZip struct {
	name  string
	bytes *io.SectionReader
}

func (z *zips) add(name string, bytes *io.SectionReader) {
	z.mu.Lock()
	defer z.mu.Unlock()
	z.pending = append(z.pending, namedZip{name, bytes})
}

// take returns the archives that were added since it was last called.
func (z *zips) take() (added []namedZip) {
	z.mu.Lock()
	defer z.mu.Unlock()
	added, z.pending = z.pending, nil
	return added
}

// check reads the members that have a checksum, and counts them.
func (z namedZip) check(sc *scope.Scope, p *progress) (checked int64, err error) {
	own := sc.Detached()
	own.SetContext(sc.Context)
	_, err = source.Load(source.ReaderAt(z.bytes, z.bytes.Size()), own, func(in *source.Source) (any, error) {
		members, err := zipfile.Checksummed(in)
		total := int64(0)
		for _, member := range members {
			total = saturate.Add(total, member.Size())
		}
		if err := cmp.Or(err, sc.Limits.CheckExpansion(total, z.bytes.Size())); err != nil {
			return nil, err
		}
		p.expect(total)
		for _, member := range members {
			r, err := member.NewReader()
			if err != nil {
				return nil, err
			}
			_, err = io.Copy(p, r)
			r.Close()
			if err != nil {
				return nil, err
			}
			checked++
		}
		return nil, nil
	})
	return checked, err
}

// Write counts b as done.
func (p *progress) Write(b []byte) (int, error) {
	p.advance(int64(len(b)))
	p.update(0, 0)
	return len(b), nil
}
