package codec

import (
	"io"

	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/options"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/internal/engine/storage"
	"github.com/tensorio/tensorio/internal/file/source"
	"github.com/tensorio/tensorio/internal/file/zipfile"
)

// smallBox is the backing of a compressed box that is too small to go to a temporary file. Each
// read decompresses it again, since a file may have more of them than fit in memory.
type smallBox struct {
	Embedded
	file   *storage.File
	name   string // of the file
	layout array.Layout
	size   int64
}

func openSmallBox(in *source.Source, e Embedded, layout array.Layout, size int64) (*array.Array, error) {
	file, err := in.File()
	if err != nil {
		return nil, err
	}
	c := &smallBox{Embedded: e, file: file, name: in.Name(), layout: layout, size: size}
	if err := file.Check(c.Offset, c.Size); err != nil {
		return nil, c.WrapErr(err)
	}
	if sc := in.Scope(); sc.OnGlobal != nil { // it must be called for every pickle before Open returns
		if _, err := c.load(storage.Request{Scope: sc}, sc.Used(), sc.OnGlobal); err != nil {
			return nil, c.WrapErr(err)
		}
	}
	return array.New(storage.New(c, size, in.Scope()), layout)
}

func (c *smallBox) Traits() storage.Traits {
	return storage.Traits{Access: storage.Scattered, Stored: c.Size, Remote: !c.file.Local(), Held: c.size}
}

// Extent is all of the compressed range, whichever of its bytes are wanted.
func (c *smallBox) Extent(_, _ int64) storage.Extent { return c.file.Extent(c.Offset, c.Size) }

func (c *smallBox) WrapErr(err error) error { return fault.InFile(err, c.name) }

func (c *smallBox) Open(r storage.Request) (storage.Pass, error) {
	a, err := c.load(r, max(0, r.Scope.Used()-c.size), nil) // the read has reserved the tensor's size
	if err != nil {
		return nil, err
	}
	elements, err := a.Direct()
	if err != nil {
		elements, err = a.Bytes(dtype.Native)
	}
	if err != nil {
		return nil, err
	}
	return storage.InMemory(elements, r.Scope).Backing().Open(r)
}

// load reads the box in a load of its own, which frees all but the tensor. Its budget starts at used.
func (c *smallBox) load(r storage.Request, used int64, onGlobal func(module, name string, understood bool) error) (*array.Array, error) {
	sc := scope.New([]func(*options.Options){func(o *options.Options) {
		o.Context = r.Scope.Context
		o.Limits = r.Scope.Limits
		o.KnownGlobalsOnly = r.Scope.KnownGlobalsOnly
		o.OnGlobal = onGlobal
		o.Workers = 1
	}})
	if err := sc.Reserve(used); err != nil {
		return nil, err
	}
	stored := io.NewSectionReader(requestReader{c.file, r}, c.Offset, c.Size)
	e := c.Embedded
	e.Decoder = verifyingZip{e.Decoder}
	v, err := source.Load(source.ReaderAt(stored, c.Size), sc, e.decode)
	if err != nil {
		return nil, err
	}
	return c.box(v, c.layout.DType)
}

// verifyingZip has the load verify all members of a zip archive, since [OnZip] cannot be given one that is not kept.
type verifyingZip struct{ Decoder }

func (d verifyingZip) Decode(src *Source) (any, error) {
	in := src.inner()
	v, err := d.Decoder.Decode(src)
	if err != nil {
		return nil, err
	}
	if head, _ := in.Head(); !zipfile.HasSignature(head) {
		return v, nil
	}
	members, err := zipfile.Checksummed(in)
	for _, member := range members {
		member.NoteRead(in.Scope())
	}
	return v, err
}

// requestReader reads a file on behalf of a request.
type requestReader struct {
	file    *storage.File
	request storage.Request
}

func (r requestReader) ReadAt(b []byte, offset int64) (int, error) {
	if err := r.file.FillFor(r.request, b, offset); err != nil {
		return 0, err
	}
	return len(b), nil
}
