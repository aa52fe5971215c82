package safety_test

import (
	"archive/tar"
	"bytes"
	"compress/zlib"
	"errors"
	"hash/adler32"
	"io"
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/registry"
)

func oldJoblibFolder() fstest.MapFS {
	folder := fstest.MapFS{}
	for _, f := range fixturesIn("joblib/old") {
		folder[f.name] = &fstest.MapFile{Data: f.data}
	}
	return folder
}

// listOldJoblib loads the pickle that the named file is or belongs to, with data in place of that file.
func listOldJoblib(folder fstest.MapFS, name string, data []byte) ([]string, error) {
	folder = maps.Clone(folder)
	folder[name] = &fstest.MapFile{Data: data}
	pickle, _, _ := strings.Cut(name, "_")
	tree, err := registry.Load(pickle, codec.FS(folder), codec.Format("pickle"), tight)
	if err != nil {
		return nil, err
	}
	return listing(walkerOf(tree), false)
}

// oneSideFile returns an archive whose pickle names a large side file n times.
func oneSideFile(n int) string {
	const wrapper = "cjoblib.numpy_pickle\nNDArrayWrapper\n\x94}Vfilename\nVx.pkl_01.npy\ns\x94"
	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	check.Must(0, errors.Join(w.AddFS(fstest.MapFS{
		"x.pkl":        {Data: []byte("\x80\x04" + wrapper + "00](" + strings.Repeat("h\x00)\x81h\x01b", n) + "e.")},
		"x.pkl_01.npy": {Data: []byte(saved(make([]float32, 1<<12), "npy"))},
	}), w.Close()))
	return archive.String()
}

// FuzzOldJoblib changes one file of a dump: the pickle, or a side file.
func FuzzOldJoblib(f *testing.F) {
	folder := oldJoblibFolder()
	names := slices.Sorted(maps.Keys(folder))
	for i, name := range names {
		data := folder[name].Data
		f.Add(uint8(i), data)
		if name == "compressed.pkl" { // its checksum would stop every change
			stream := data[bytes.LastIndexByte(data[:22], ' ')+1:]
			f.Add(uint8(i), check.Must(io.ReadAll(check.Must(zlib.NewReader(bytes.NewReader(stream))))))
		}
	}
	f.Fuzz(func(t *testing.T, file uint8, data []byte) {
		_, err := listOldJoblib(folder, names[int(file)%len(names)], data)
		if err != nil && !strings.Contains(err.Error(), "this is a folder") { // which is an error of no kind
			checkKind(t, err)
		}
	})
}

func TestDamagedOldJoblib(t *testing.T) {
	folder := oldJoblibFolder()
	for name, file := range folder {
		want := check.Must(listOldJoblib(folder, name, file.Data))
		data := bytes.Clone(file.Data)
		for i := 0; i < len(data); i += stride() {
			got, err := listOldJoblib(folder, name, data[:i])
			if checkKind(t, err); err == nil { // a zlib stream may lack its checksum
				check.AtLeast(t, i, len(data)-adler32.Size)
				check.Equal(t, got, want)
			}

			data[i] ^= 1 << (i % 8)
			got, err = listOldJoblib(folder, name, data)
			if checkKind(t, err); err == nil && bytes.HasPrefix(file.Data, []byte("ZF")) {
				check.Equal(t, got, want)
			}
			data[i] = file.Data[i]
		}
	}
}
