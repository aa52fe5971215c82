package zarr_test

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
	"testing/fstest"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/registry"
	"github.com/tensorio/tensorio/tensor"
	"github.com/tensorio/tensorio/zarr"
)

func fixture(name string) string { return "../testdata/zarr/" + name + ".zarr.zip" }

// unpacked returns the files of a fixture.
func unpacked(name string) fstest.MapFS {
	archive := check.Must(zip.OpenReader(fixture(name)))
	defer archive.Close()
	files := fstest.MapFS{}
	for _, member := range archive.File {
		files[member.Name] = &fstest.MapFile{Data: check.Must(io.ReadAll(check.Must(member.Open())))}
	}
	return files
}

func onDisk(t *testing.T, name string, files fs.FS) string {
	path := filepath.Join(t.TempDir(), name)
	check.OK(t, os.CopyFS(path, files))
	return path
}

// leaves spells each leaf of a tree.
func leaves(tree any, err error) map[string]string {
	found := map[string]string{}
	check.Must(0, nested.Walk(check.Must(tree, err), func(path string, leaf any) error {
		found[path] = nested.Repr(leaf)
		if t, ok := leaf.(*tensor.Tensor); ok {
			found[path] = fmt.Sprintf("%s %x", t, check.Must(tensor.Bytes(t)))
		}
		return nil
	}))
	return found
}

func counting(n int) []int16 {
	values := make([]int16, n)
	for i := range values {
		values[i] = int16(i)
	}
	return values
}

func expected(version string) map[string]string {
	grid := leaves(tensor.New(counting(35), 5, 7))[""]
	want := map[string]string{
		"layer.w": grid, "scalar": "float64[] 000000000000f83f", "dates": "datetime64[D][1] 294d000000000000",
		"sparse":    "float32[6] 0000c07f0000c07f0000803f000000400000c07f0000c07f",
		"words.0.0": "'a'", "words.0.1": "''", "words.0.2": "'日本'", "words.1.0": "'?'", "words.1.1": "'?'", "words.1.2": "'?'",
	}
	pair := check.Must(tensor.RecordOf(8, []tensor.Field{{Name: "id", DType: tensor.Int32}, {Name: "at", DType: tensor.Float32, Offset: 4}}))
	want["records"] = leaves(tensor.FromBytes(pair, bytes.Repeat([]byte{7, 0, 0, 0, 0, 0, 0, 0x3f}, 2), 2))[""]
	if version == "v2" {
		want["fortran"], want["big_fill"] = grid, "complex64[1] 0000803f00000040"
	} else {
		want["sharded"], want["nested"], want["checked"] = grid, grid, grid
	}
	return want
}

// streams has files that can only be read from the front, and cannot list them.
type streams struct{ files fstest.MapFS }

func (s streams) Open(name string) (fs.File, error) {
	if s.files[name] == nil {
		return nil, fs.ErrNotExist
	}
	return struct{ fs.File }{check.Must(s.files.Open(name))}, nil
}

func TestEveryWayToAStore(t *testing.T) {
	for _, version := range []string{"v2", "v3"} {
		files, want := unpacked(version), expected(version)
		zipped := check.Must(os.ReadFile(fixture(version)))
		var stored bytes.Buffer
		w := zip.NewWriter(&stored)
		for name, file := range files {
			check.Must(check.Must(w.CreateHeader(&zip.FileHeader{Name: "top/" + name})).Write(file.Data))
		}
		check.OK(t, w.Close())
		check.Equal(t, leaves(registry.LoadBytes(stored.Bytes())), want)
		check.Equal(t, leaves(registry.LoadBytes(zipped)), want)
		check.Equal(t, leaves(registry.Read(bytes.NewReader(zipped))), want)
		check.Equal(t, leaves(registry.LoadBytes(zipped, codec.Format("zarr"))), want)
		check.Equal(t, leaves(registry.Load(fixture(version), codec.Member("layer"))), map[string]string{"w": want["layer.w"]})
		for _, load := range []func(string, ...codec.Option) (any, error){zarr.Load, registry.Load} {
			check.Equal(t, leaves(load(fixture(version))), want)
			check.Equal(t, leaves(load(onDisk(t, "x.zarr", files))), want)
			check.Equal(t, leaves(load(onDisk(t, "plain", files))), want)
			check.Equal(t, leaves(load(".", codec.FS(files))), want)
			check.Equal(t, leaves(load(".", codec.FS(streams{files}))), want)
			check.Equal(t, leaves(load("x.zarr", codec.FS(fstest.MapFS{"x.zarr": {Data: zipped}}))), want)
		}
	}
	check.Equal(t, leaves(zarr.Load(fixture("int4"))), map[string]string{"": "int8[2] fe07"})
}

func TestAttributesSurviveASave(t *testing.T) {
	want := map[string]string{
		"title": "'grüße'", "layer": "7", "layer.depth": "1", "layer.w.unit": "'m'", // layer is both an attribute and a group
		"sharded._ARRAY_DIMENSIONS.0": "'y'", "sharded._ARRAY_DIMENSIONS.1": "'x'",
	}
	tree := check.Must(zarr.Load(fixture("v3")))
	check.Equal(t, leaves(codec.Metadata(tree), nil), want)
	path := filepath.Join(t.TempDir(), "x.zarr")
	check.OK(t, registry.Save(path, tree, codec.NoSync()))
	check.Equal(t, leaves(zarr.Load(path)), expected("v3"))
	check.Equal(t, leaves(codec.Metadata(check.Must(zarr.Load(path))), nil), want)
	check.Contains(t, check.Must(os.ReadFile(path+"/layer/w/zarr.json")), `"unit": "m"`)
	check.Contains(t, check.Must(os.ReadFile(path+"/sharded/zarr.json")), `"dimension_names": ["y", "x"]`)
}

// edited returns the fixture v3 with one change in a file, and no consolidated metadata.
func edited(t *testing.T, name, old, replacement string) codec.Option {
	files := unpacked("v3")
	files["zarr.json"].Data = []byte(`{"zarr_format": 3, "node_type": "group"}`)
	check.Contains(t, files[name].Data, old)
	files[name].Data = bytes.Replace(files[name].Data, []byte(old), []byte(replacement), 1)
	return codec.FS(files)
}

func TestBadStores(t *testing.T) {
	const w = "layer/w/zarr.json"
	for _, c := range []struct {
		file, old, replacement string
		kind                   error
		text                   string
	}{
		{w, `"zstd"`, `"wavelet"`, errors.ErrUnsupported, "wavelet"},
		{w, `"int16"`, `"int3"`, errors.ErrUnsupported, "int3"},
		{w, `"regular"`, `"rectilinear"`, errors.ErrUnsupported, "rectilinear"},
		{w, `"shape"`, `"extra": 1, "shape"`, errors.ErrUnsupported, "extra"},
		{w, `"int16"`, `"int32"`, codec.ErrDamaged, "bytes"},
		{w, `"fill_value": 0`, `"fill_value": 1e9`, codec.ErrDamaged, "fill value"},
		{w, `"separator": "/"`, `"separator": "/../"`, codec.ErrDamaged, "separator"},
		{w, `{`, `[`, codec.ErrDamaged, "zarr.json"},
		{w, "5,", "2000000000,", codec.ErrLimit, ""},
		{"words/zarr.json", "2,", "50000000,", codec.ErrLimit, "words"},
		{"sharded/c/1/1", "\xff\xff", "\xff\xfe", codec.ErrDamaged, "sharded"},
		{"checked/c/0/0", "\x05\x00", "\x06\x00", codec.ErrDamaged, "checked/c/0/0"},
	} {
		_, err := zarr.Load(".", edited(t, c.file, c.old, c.replacement))
		check.Fails(t, err, c.kind, c.text)
	}
	_, err := zarr.Load(t.TempDir())
	check.Fails(t, err, fs.ErrNotExist, "no Zarr store")
}

func TestAnUnreadArrayDoesNotBlockTheRest(t *testing.T) {
	f := check.Must(zarr.Open(".", edited(t, "layer/w/zarr.json", `"zstd"`, `"wavelet"`)))
	defer f.Close()
	check.Equal(t, check.Must(f.Tensor("layer.w")).String(), "int16[5 7]")
	check.Equal(t, check.Must(tensor.Values[int16](check.Must(f.Tensor("sharded")))), counting(35))
}

func TestLostFilesAreNotFillValues(t *testing.T) {
	path := onDisk(t, "x.zarr", unpacked("v3"))
	chunk := filepath.Join(path, "layer/w/c/0/0")
	check.OK(t, os.WriteFile(chunk, nil, 0o600))
	_, err := zarr.Load(path)
	check.Fails(t, err, nil, chunk)
	check.OK(t, os.Remove(chunk))
	if os.Symlink("not fetched", chunk) == nil {
		_, err = zarr.Load(path)
		check.Fails(t, err, codec.ErrDamaged, "link")
	}
	check.OK(t, os.Remove(filepath.Join(path, "layer/w/zarr.json")))
	_, err = zarr.Load(path)
	check.Fails(t, err, codec.ErrDamaged, "layer/w/zarr.json")
}

func TestAReplacedOrClosedStore(t *testing.T) {
	path := onDisk(t, "x.zarr", unpacked("v3"))
	f := check.Must(zarr.Open(path))
	check.OK(t, zarr.Save(path, map[string]int{"other": 1}, codec.NoSync()))
	for _, key := range []string{"layer.w", "sharded"} {
		_, err := tensor.Bytes(check.Must(f.Tensor(key)))
		check.Fails(t, err, codec.ErrChanged)
	}
	w := check.Must(f.Tensor("layer.w"))
	check.OK(t, f.Close())
	_, err := tensor.Bytes(w)
	check.Fails(t, err, fs.ErrClosed)
}

func TestStaleConsolidatedMetadataOnADisk(t *testing.T) {
	path := onDisk(t, "x.zarr", unpacked("v3"))
	check.OK(t, os.Rename(filepath.Join(path, "scalar"), filepath.Join(path, "renamed")))
	want := expected("v3")
	want["renamed"] = want["scalar"]
	delete(want, "scalar")
	check.Equal(t, leaves(zarr.Load(path)), want)
}

func TestVerifyTakesNoChunkForAnotherFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "x.zarr")
	check.OK(t, zarr.Save(path, map[string]any{"a": check.Must(tensor.New([]uint8("PK\x03\x04 is no zip")))}))
	check.OK(t, os.WriteFile(filepath.Join(path, "notes.txt"), []byte("mine"), 0o600))
	found := check.Must(registry.Verify(path))
	check.Equal(t, found.Unchecked, []string{filepath.Join(path, "notes.txt")})
	check.Equal(t, len(found.OtherFiles), 0)
}
