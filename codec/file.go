package codec

import (
	"cmp"
	"io/fs"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/file/source"
	"github.com/tensorio/tensorio/internal/tree/walk"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
)

// File is an open file whose tensors are read when they are asked for, under
// the options that it was opened with. It is safe for concurrent use.
type File opaqueFile

type opaqueFile = source.File

var errNoFile = fault.New(fs.ErrInvalid, "the codec.File is nil, or was not made by an Open")

// inner returns an empty file for a nil or zero one.
func (f *File) inner() *source.File {
	if f.check() != nil {
		return source.Empty()
	}
	return (*source.File)(f)
}

func (f *File) check() error {
	if f == nil || (*source.File)(f).Source() == nil {
		return errNoFile
	}
	return nil
}

// Root returns the file's tree; see package nested.
func (f *File) Root() any { return f.inner().Root() }

// Name returns the file's path, or "" for an input that has none.
func (f *File) Name() string { return f.inner().Source().Name() }

// Limits returns the limits that the file was opened with.
func (f *File) Limits() Limits { return Limits(f.inner().Source().Scope().Limits) }

// Tensor returns the tensor at path, unread. The path of a file's only tensor,
// as in an .npy, is empty.
func (f *File) Tensor(path string) (*tensor.Tensor, error) {
	if err := f.check(); err != nil {
		return nil, err
	}
	v, err := nested.Find(f.Root(), path)
	t, ok := v.(*tensor.Tensor)
	if ok {
		err = t.Err()
	} else if err == nil {
		err = fault.Type("expected a tensor, found %s", nested.Describe(v))
	}
	if err != nil {
		return nil, fault.InFile(fault.AtKey(err, path), f.Name())
	}
	return t, nil
}

// Walk is nested.Walk of the root, under the file's limits and context.
func (f *File) Walk(visit func(path string, leaf any) error) error {
	return f.walk(false, func(path string, leaf any, _ bool) error { return visit(path, leaf) })
}

// WalkAll is nested.WalkAll of the root, under the file's limits.
func (f *File) WalkAll(visit func(path string, leaf any, extra bool) error) error {
	return f.walk(true, visit)
}

func (f *File) walk(all bool, visit func(path string, leaf any, extra bool) error) error {
	if err := f.check(); err != nil {
		return err
	}
	visited := false
	err := walk.Leaves(f.Root(), all, f.inner().Source().Scope(), func(path string, leaf any, extra bool) error {
		visited = true
		return visit(path, leaf, extra)
	})
	if visited {
		return err // the caller's own
	}
	return fault.InFile(err, f.Name())
}

// Close releases the file. Later reads of its lazy tensors are errors that
// match fs.ErrClosed, and slices that tensor.View gave for a mapped file must
// not be used again. A second Close does nothing.
func (f *File) Close() error { return cmp.Or(f.check(), f.inner().Close()) }

// VerifyChecksums verifies each member of an archive of which the open, or a read
// since, has taken only a part. It reads the rest of those members. A load does so by itself.
func (f *File) VerifyChecksums() error { return cmp.Or(f.check(), f.inner().VerifyRead()) }
