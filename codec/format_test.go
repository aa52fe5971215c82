package codec_test

import (
	"bytes"
	"compress/flate"
	"encoding/binary"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/registry"
	"github.com/tensorio/tensorio/tensor"
)

// bundle is a format written with the public API alone. Its file is a JSON
// index, and the float32 matrices are in a sibling: column-major and
// big-endian, or deflated if the option deflating names them.
type bundle struct{}

type bundleIndex struct {
	Data     string
	Metadata map[string]string
	Tensors  []bundleEntry
}

type bundleEntry struct {
	Name             string
	Shape            []int
	Offset, Deflated int64
}

type deflated map[string]bool

func deflating(name string) codec.Option {
	return codec.NewOption(func(names *deflated) { *names = deflated{name: true} })
}

func (bundle) Name() string         { return "bundle" }
func (bundle) Extensions() []string { return []string{".bundle"} }

func (b bundle) Decode(src *codec.Source) (any, error) {
	var index bundleIndex
	if err := json.NewDecoder(src.Reader()).Decode(&index); err != nil {
		return nil, codec.Errorf(codec.ErrDamaged, "the index is not JSON: %w", err)
	}
	if err := src.Budget().CountValues(int64(len(index.Tensors))); err != nil {
		return nil, err
	}
	data, err := src.Sibling(index.Data)
	if err != nil {
		return nil, err
	}
	root, metadata := new(nested.Dict), new(nested.Dict)
	for _, e := range index.Tensors {
		l := codec.Layout{DType: tensor.Float32, Shape: e.Shape, Offset: e.Offset, Fortran: true, BigEndian: true}
		if e.Deflated > 0 {
			l = codec.Layout{DType: tensor.Float32, Shape: e.Shape, Offset: e.Offset, Compression: codec.Deflate, StoredBytes: e.Deflated}
		}
		t, err := data.TensorAt(l)
		if err != nil {
			return nil, codec.AtKey(err, e.Name)
		}
		root.Set(e.Name, t)
	}
	for key, value := range index.Metadata {
		metadata.Set(key, value)
	}
	codec.SetMetadata(root, b.Name(), metadata)
	return root, nil
}

func (b bundle) Encode(dst *codec.Sink, tree any) error {
	leaves, err := dst.Flatten(tree)
	if err != nil {
		return err
	}
	metadata, err := dst.Metadata(tree, b.Name())
	if err != nil {
		return err
	}
	index := bundleIndex{Data: filepath.Base(dst.Name()) + ".data", Metadata: map[string]string{}}
	for key, value := range metadata.All() {
		index.Metadata[key.(string)] = value.(string)
	}
	err = dst.Sibling(index.Data, func(data *codec.Sink) error {
		for _, leaf := range leaves {
			e, err := writeEntry(data, leaf)
			if err != nil {
				return codec.AtKey(err, leaf.Path)
			}
			index.Tensors = append(index.Tensors, e)
		}
		return nil
	})
	if err != nil {
		return err
	}
	return json.NewEncoder(dst).Encode(index)
}

func writeEntry(data *codec.Sink, leaf codec.Leaf) (bundleEntry, error) {
	t := leaf.Value.(*tensor.Tensor)
	e := bundleEntry{Name: leaf.Path, Shape: t.Shape(), Offset: data.Offset()}
	if !codec.OptionValue[deflated](data.Options())[leaf.Path] {
		transposed, err := t.Permute(1, 0)
		if err != nil {
			return e, err
		}
		return e, data.WriteTensor(data, transposed, binary.BigEndian)
	}
	z := check.Must(flate.NewWriter(data, flate.DefaultCompression))
	err := errors.Join(data.WriteTensor(z, t, binary.LittleEndian), z.Close())
	e.Deflated = data.Offset() - e.Offset
	return e, err
}

func floatsAt(tree any, path string) []float32 {
	return check.Must(tensor.Values[float32](check.Must(nested.Find(tree, path)).(*tensor.Tensor)))
}

func TestAFormatOfOnesOwn(t *testing.T) {
	formats := check.Must(registry.New(bundle{}))
	path := filepath.Join(t.TempDir(), "m.bundle")
	weights := map[string]any{"columns": [][]float32{{1, 2, 3}, {4, 5, 6}}, "packed": [][]float32{{7, 8}, {9, 10}}}
	var written int64
	check.OK(t, formats.Save(path, weights, deflating("packed"), codec.WithMetadata(map[string]string{"by": "go", "step": "1"}),
		codec.Progress(func(done, _ int64) { written = done })))
	check.Equal(t, written, 40)

	data := check.Must(os.ReadFile(path + ".data"))
	check.Equal(t, data[:8], []byte{0x3f, 0x80, 0, 0, 0x40, 0x80, 0, 0}) // 1 and 4
	check.Equal(t, len(check.Must(io.ReadAll(flate.NewReader(bytes.NewReader(data[24:]))))), 16)

	tree := check.Must(formats.Load(path))
	check.Equal(t, floatsAt(tree, "columns"), []float32{1, 2, 3, 4, 5, 6})
	check.Equal(t, floatsAt(tree, "packed"), []float32{7, 8, 9, 10})

	f := check.Must(formats.Open(path))
	defer f.Close()
	row := check.Must(check.Must(f.Tensor("columns")).Slice(0, 1, 2))
	check.Equal(t, check.Must(tensor.Values[float32](row)), []float32{4, 5, 6})

	again := filepath.Join(filepath.Dir(path), "again.bundle")
	check.OK(t, formats.Save(again, f.Root(), codec.WithMetadata(map[string]any{"step": nil})))
	check.Equal(t, codec.Metadata(check.Must(formats.Load(again))).String(), "{'by': 'go'}")
	check.Equal(t, codec.Metadata(f.Root()).Len(), 2)

	_, err := formats.Load(path, codec.WithLimits(codec.Limits{Values: 1}))
	check.Fails(t, err, codec.ErrLimit, "m.bundle", "Values")
}

func TestAFailedSaveLeavesNoSibling(t *testing.T) {
	folder := t.TempDir()
	err := codec.Save(bundle{}, filepath.Join(folder, "new", "m.bundle"), map[string]any{"vector": []float32{1}})
	check.Fails(t, err, codec.ErrShape, "vector")
	check.Equal(t, len(check.Must(os.ReadDir(folder))), 0)
	check.Fails(t, codec.Write(bundle{}, io.Discard, map[string]any{}), errors.ErrUnsupported, "beside a stream")
}

func TestASiblingStaysInItsFolder(t *testing.T) {
	path := filepath.Join(t.TempDir(), "m.bundle")
	check.OK(t, os.WriteFile(path, []byte(`{"Data": "../secret"}`), 0o600))
	_, err := codec.Load(bundle{}, path)
	check.Fails(t, err, codec.ErrDamaged, "m.bundle", "leads outside")
}
