package main

import (
	"archive/zip"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/registry"
)

// checkArchives checks the zip members of a file or of its shards, and counts
// them. Reading tensors checks only the members that one tensor covers whole.
func (a *app) checkArchives(in *input) (checked int64, err error) {
	if in.piped != nil {
		return a.checkArchive(in.piped, in.Limits())
	}
	for _, path := range append(shardsOf(in), in.name) {
		n, err := a.checkArchiveAt(path, in.Limits())
		checked += n
		if err != nil {
			return checked, (&input{name: path}).wrapErr("", err)
		}
	}
	return checked, nil
}

// shardsOf returns the files that an index names, all of which have been opened as its shards.
func shardsOf(in *input) (paths []string) {
	if !strings.HasSuffix(strings.ToLower(in.name), indexSuffix) {
		return nil
	}
	index, _ := registry.Load(in.name, codec.Format("json"), codec.WithLimits(in.Limits())) // if it fails, it is not an index
	found, _ := nested.Lookup(index, "weight_map")
	shards, _ := found.(*nested.Dict)
	for _, shard := range shards.All() {
		if name, ok := shard.(string); ok && filepath.IsLocal(name) {
			paths = append(paths, filepath.Join(filepath.Dir(in.name), name))
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

func (a *app) checkArchiveAt(path string, limits codec.Limits) (int64, error) {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() { // a pipe cannot be read again
		return 0, err
	}
	f, err := os.Open(path)
	if err != nil {
		return 0, err
	}
	defer f.Close()
	return a.checkArchive(io.NewSectionReader(f, 0, info.Size()), limits)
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
