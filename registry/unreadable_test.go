package registry_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"testing"
	"testing/fstest"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/record"
	"github.com/tensorio/tensorio/registry"
	"github.com/tensorio/tensorio/tensor"
)

func TestLoadFailsOnATensorThatOpenOnlyLists(t *testing.T) {
	unknownType := files{"x.gguf": 1}.fs()["x.gguf"].Data
	const entry = "w\x01\x00\x00\x00\x01\x00\x00\x00\x00\x00\x00\x00" // the name, the rank and the one length; the type follows
	binary.LittleEndian.PutUint32(unknownType[bytes.Index(unknownType, []byte(entry))+len(entry):], 200)
	fsys := codec.FS(fstest.MapFS{"x.gguf": {Data: unknownType}, "x.gguf.index.json": {Data: []byte(indexOf("x.gguf"))}})
	for path, option := range map[string]codec.Option{
		"x.gguf":                              fsys,
		"x.gguf.index.json":                   fsys,
		".":                                   fsys,
		"../testdata/hdf5/bad_unsupported.h5": nil,
	} {
		t.Run(path, func(t *testing.T) {
			_, err := registry.Load(path, option)
			check.Fails(t, err, errors.ErrUnsupported)
			var all any
			check.Fails(t, record.Load(path, &all, record.With(option)), errors.ErrUnsupported)

			f := check.Must(registry.Open(path, option))
			defer f.Close()
			var unreadable error
			check.OK(t, f.Walk(func(_ string, leaf any) error {
				if listed, ok := leaf.(*tensor.Tensor); ok {
					_, err := listed.WriteTo(io.Discard)
					unreadable = errors.Join(unreadable, err)
				}
				return nil
			}))
			check.Fails(t, unreadable, errors.ErrUnsupported)
		})
	}
	var field struct{ W *tensor.Tensor }
	check.Fails(t, record.Load("x.gguf", &field, record.With(fsys)), errors.ErrUnsupported, "x.gguf", `"w"`)
	check.OK(t, record.Load("x.gguf", new(struct{}), record.With(fsys), record.AllowUnused()))
	check.Must(registry.Load("../testdata/pth/meta.pt")) // a meta tensor has no data to lose
}
