package npz

import (
	"cmp"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/internal/file/source"
	"github.com/tensorio/tensorio/internal/file/zipfile"
	"github.com/tensorio/tensorio/internal/npyfile"
	"github.com/tensorio/tensorio/tensor"
)

// LoadInto is npy.LoadInto for one array of the archive at path. It reads no other member.
func LoadInto[T tensor.Element](path, key string, dst []T, shape []int, opts ...codec.Option) error {
	_, err := source.Load(source.Path(path), scope.New(opts), func(in *source.Source) (any, error) {
		in.Scope().UseFormat("npz", "npy")
		archive, err := zipfile.Read(in)
		if err != nil {
			return nil, err
		}
		a, err := find(archive, key)
		if err == nil {
			err = npyfile.Into(dst, shape, a, in.Scope())
		}
		return nil, fault.AtKey(err, key)
	})
	return err
}

var errNoKey = fault.New(fault.ErrNotFound, "the archive has no such array")

func find(archive *zipfile.Archive, key string) (*array.Array, error) {
	e := cmp.Or(archive.Find(key+suffix), archive.Find(key))
	if e == nil {
		return nil, errNoKey
	}
	var m member
	if err := m.open(archive, e); err != nil {
		return nil, err
	}
	if m.header == nil {
		return nil, fault.Type("the member is not an array")
	}
	return m.header.Array(m.storage)
}
