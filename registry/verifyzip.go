package registry

import (
	"archive/zip"
	"errors"
	"io"
	"math"
	"slices"
	"sync"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/saturate"
	"github.com/tensorio/tensorio/internal/core/scope"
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
	archive, err := zip.NewReader(z.bytes, z.bytes.Size())
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) {
		return 0, asDamaged(err)
	}
	// A checksum of zero means that the writer made none.
	members := slices.DeleteFunc(archive.File, func(m *zip.File) bool { return m.CRC32 == 0 })
	total := int64(0)
	for _, member := range members {
		total = saturate.Add(total, int64(min(member.UncompressedSize64, math.MaxInt64)))
	}
	if err := sc.Limits.CheckExpansion(total, z.bytes.Size()); err != nil {
		return 0, err
	}
	p.expect(total)
	for _, member := range members {
		r, err := member.Open()
		if err == nil {
			_, err = io.Copy(discard{sc, p}, r)
			err = errors.Join(err, r.Close())
		}
		if err != nil {
			return checked, fault.AtKey(asDamaged(err), member.Name)
		}
		checked++
	}
	return checked, nil
}

// asDamaged gives the errors of package zip their kind.
func asDamaged(err error) error {
	if errors.Is(err, zip.ErrChecksum) || errors.Is(err, zip.ErrFormat) {
		return fault.Damaged("%w", err)
	}
	return fault.EOF(err, "a member")
}

// discard is a writer that reports progress, and fails once the context is done.
type discard struct {
	scope    *scope.Scope
	progress *progress
}

func (d discard) Write(b []byte) (int, error) {
	d.progress.advance(int64(len(b)))
	d.progress.update(0, 0)
	return len(b), d.scope.Canceled()
}
