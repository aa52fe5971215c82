package distcp

import (
	"io"

	"github.com/tensorio/tensorio/internal/compress"
	"github.com/tensorio/tensorio/internal/compress/outer"
	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/options"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/internal/engine/storage"
	"github.com/tensorio/tensorio/internal/file/source"
	"github.com/tensorio/tensorio/internal/file/zipfile"
)

// maxSmallChunk is the size below which a decompressed chunk would stay in
// memory until Close. A larger one goes to a temporary file.
const maxSmallChunk = 8 << 20

// smallChunk is the backing of a small zstd chunk. Each read decompresses it
// again, since a checkpoint may have more of them than fit in memory.
type smallChunk struct {
	chunk
	file   *storage.File
	name   string // of the file
	layout array.Layout
	size   int64
}

func openSmallChunk(in *source.Source, ch chunk, layout array.Layout, size int64) (*array.Array, error) {
	file, err := in.File()
	if err != nil {
		return nil, err
	}
	c := &smallChunk{chunk: ch, file: file, name: in.Name(), layout: layout, size: size}
	if err := file.Check(c.offset(), c.length()); err != nil {
		return nil, c.WrapErr(err)
	}
	if sc := in.Scope(); sc.OnGlobal != nil { // it must hear of every pickle before Open returns
		if _, err := c.load(storage.Request{Scope: sc}, sc.Used(), sc.OnGlobal); err != nil {
			return nil, c.WrapErr(err)
		}
	}
	return array.New(storage.New(c, size, in.Scope()), layout)
}

func (c *smallChunk) Traits() storage.Traits {
	return storage.Traits{Access: storage.Scattered, Stored: c.length(), Held: c.size}
}

// Extent is all of the chunk, whichever of its bytes are wanted.
func (c *smallChunk) Extent(_, _ int64) storage.Extent { return c.file.Extent(c.offset(), c.length()) }

func (c *smallChunk) WrapErr(err error) error { return fault.InFile(err, c.name) }

func (c *smallChunk) Open(r storage.Request) (storage.Pass, error) {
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

// load reads the chunk in a load of its own, which frees all but the tensor. Its budget starts at used.
func (c *smallChunk) load(r storage.Request, used int64, onGlobal func(module, name string, understood bool) error) (*array.Array, error) {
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
	stored := io.NewSectionReader(requestReader{c.file, r}, c.offset(), c.length())
	v, err := source.Load(source.ReaderAt(stored, c.length()), sc, func(in *source.Source) (any, error) {
		return in.Decompress(compress.Zstd, outer.NewReader, decodeAndVerify)
	})
	if err != nil {
		return nil, err
	}
	return chunkArray(v, c.layout, c.start)
}

// decodeAndVerify also checks the members that hold no value, since codec.OnZip cannot be given an archive that is not kept.
func decodeAndVerify(in *source.Source) (any, error) {
	v, err := decodePth(in)
	if err != nil {
		return nil, err
	}
	if head, _ := in.Head(); !zipfile.HasSignature(head) {
		return v, nil
	}
	archive, err := zipfile.Read(in)
	if err != nil {
		return nil, err
	}
	for i := range archive.Entries {
		member, err := archive.Storage(&archive.Entries[i])
		if err != nil {
			return nil, err
		}
		member.NoteRead(in.Scope())
	}
	return v, nil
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
