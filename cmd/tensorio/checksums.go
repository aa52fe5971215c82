package main

import (
	"archive/zip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"slices"
	"sync"

	"github.com/tensorio/tensorio/codec"
)

// zips collects the zip archives that an input consists of.
type zips struct {
	mu  sync.Mutex
	all []namedZip
}

type namedZip struct {
	name  string
	bytes *io.SectionReader
}

func (z *zips) add(name string, bytes *io.SectionReader) {
	z.mu.Lock()
	defer z.mu.Unlock()
	z.all = append(z.all, namedZip{name, bytes})
}

// take returns the archives that were added since it was last called.
func (z *zips) take() (added []namedZip) {
	z.mu.Lock()
	defer z.mu.Unlock()
	added, z.all = z.all, nil
	return added
}

// checkArchives checks the members of archives, and counts them. Reading
// tensors checks only the members that one tensor covers whole.
func (a *app) checkArchives(archives []namedZip, limits codec.Limits) (checked int64, err error) {
	for _, archive := range archives {
		n, err := a.checkArchive(archive.bytes, limits)
		checked += n
		if err != nil && !errors.Is(err, fs.ErrClosed) { // a folder's file that was opened, and then not checked
			return checked, &codec.Error{File: archive.name, Offset: -1, Err: err}
		}
	}
	return checked, nil
}

func (a *app) checkArchive(r *io.SectionReader, limits codec.Limits) (checked int64, err error) {
	const signature = "PK\x03\x04"
	head := make([]byte, len(signature))
	if n, _ := r.ReadAt(head, 0); string(head[:n]) != signature {
		return 0, nil
	}
	archive, err := zip.NewReader(r, r.Size())
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) {
		return 0, err
	}
	// A checksum of zero means that the writer made none.
	members := slices.DeleteFunc(archive.File, func(m *zip.File) bool { return m.CRC32 == 0 })
	total := int64(0)
	for _, member := range members {
		total = saturatingAdd(total, int64(min(member.UncompressedSize64, math.MaxInt64)))
	}
	if total > limits.ExpandedBytes && total/limits.ExpansionRatio > r.Size() {
		return 0, fmt.Errorf("its members expand to %d bytes; to allow it, raise codec.Limits.ExpandedBytes", total)
	}
	a.bar.Begin("checking", total)
	for _, member := range members {
		if err := a.checkMember(member); err != nil {
			return checked, &codec.Error{Key: member.Name, Offset: -1, Err: err}
		}
		checked++
	}
	return checked, nil
}

func (a *app) checkMember(member *zip.File) error {
	r, err := member.Open()
	if err != nil {
		return err
	}
	defer r.Close()
	_, err = io.Copy(a.bar, r)
	return err
}
