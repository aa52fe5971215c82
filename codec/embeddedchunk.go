package codec

import (
	"cmp"

	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/internal/engine/storage"
	"github.com/tensorio/tensorio/internal/file/source"
	"github.com/tensorio/tensorio/internal/file/zipfile"
)

// asChunk returns e's box as a chunk that each read decodes. With no call, it also decodes it once, for OnGlobal.
func (e *Embedded) asChunk(open source.Lazy[*source.Source], call *scope.Scope, layout array.Layout, size int64) (*array.Array, error) {
	in, err := open(call)
	if err != nil {
		return nil, err
	}
	file, err := in.File()
	if err != nil {
		return nil, err
	}
	filter := embeddedFilter{Embedded: *e, dtype: layout.DType, scope: cmp.Or(call, in.Scope()), reportGlobals: call == nil}
	chunk, err := file.Chunk(storage.Chunk{Offset: e.Offset, Stored: e.Size, Size: size, Filters: []Filter{filter}, Key: e, Tight: true})
	if err != nil {
		return nil, err
	}
	a, err := array.New(chunk, layout)
	if err == nil && call == nil {
		_, err = a.Bytes(dtype.Native)
	}
	return a, err
}

// embeddedFilter turns the bytes of an embedded file into the elements of its tensor.
type embeddedFilter struct {
	Embedded
	dtype         dtype.Type
	scope         *scope.Scope // of the read
	reportGlobals bool
}

// Decode uses a load of its own, which frees all that it has allocated.
func (f embeddedFilter) Decode(dst, src []byte) ([]byte, error) {
	sc := f.scope.Detached()
	sc.Context = f.scope.Context
	sc.Workers = 1
	if f.reportGlobals {
		sc.OnGlobal = f.scope.OnGlobal
	}
	if err := sc.Reserve(f.scope.Used()); err != nil {
		return nil, err
	}
	f.Decoder = verifyingZip{f.Decoder}
	file, err := source.Open(source.Bytes(src), sc, f.decode)
	if err != nil {
		return nil, err
	}
	defer file.Close() // it is only read
	a, err := f.box(file.Root(), f.dtype)
	if err != nil {
		return nil, err
	}
	dst = dst[:a.Size()]
	return dst, cmp.Or(array.ReadAll([]array.Read{{Array: a, Dst: dst}}, dtype.Native), file.VerifyRead())
}

// verifyingZip has all members of a zip archive verified, since [OnZip] cannot be given one that is not kept.
type verifyingZip struct{ Decoder }

func (d verifyingZip) Decode(src *Source) (any, error) {
	tree, err := d.Decoder.Decode(src)
	if head, _ := src.Head(); err != nil || !zipfile.HasSignature(head) {
		return tree, err
	}
	members, err := zipfile.Checksummed(src.inner())
	for _, member := range members {
		member.NoteRead(src.inner().Scope())
	}
	return tree, err
}
