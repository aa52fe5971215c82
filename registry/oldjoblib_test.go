package registry_test

import (
	"archive/zip"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/registry"
)

const oldJoblib = joblibFixtures + "old/"

// oldDump returns a pickle and its side files.
func oldDump(name string) fstest.MapFS {
	fsys := fstest.MapFS{}
	for _, entry := range check.Must(os.ReadDir(oldJoblib)) {
		if strings.HasPrefix(entry.Name(), name) {
			fsys[entry.Name()] = &fstest.MapFile{Data: check.Must(os.ReadFile(oldJoblib + entry.Name()))}
		}
	}
	return fsys
}

// wrapperOf returns the instructions for the array in a side file.
func wrapperOf(name string) string {
	return "cjoblib.numpy_pickle\nNDArrayWrapper\n)\x81}Vfilename\nV" + name + "\nsb"
}

func TestOldJoblib(t *testing.T) {
	for _, name := range []string{"plain.pkl", "inline.pkl", "compressed.pkl"} {
		folder := codec.FS(oldDump(name))
		for _, tree := range []any{
			check.Must(registry.Load(oldJoblib + name)),
			check.Must(registry.Load(".", folder, codec.KnownGlobalsOnly())),
			check.Must(registry.LoadBytes(zipped(oldDump(name), zip.Deflate), codec.Member(name))),
		} {
			for at, want := range map[string][]float64{"c": {0, 1, 2, 3, 4, 5}, "f": {0, 1, 2, 3, 4, 5}, "big": {1, 256}, "matrix": {7, 8}} {
				check.Equal(t, floatsAt(tree, at), want)
			}
		}
		found := check.Must(registry.Verify(".", folder))
		check.Equal(t, found.Tensors, 4)
		check.Equal(t, len(found.Unchecked), 0)
	}
}

func TestOldJoblibFromPython3HasAShorterHeader(t *testing.T) {
	folder := oldDump("compressed.pkl")
	for _, file := range folder {
		check.Equal(t, file.Data[21], ' ')
		file.Data = slices.Delete(file.Data, 21, 22)
	}
	check.Equal(t, floatsAt(check.Must(registry.Load("compressed.pkl", codec.FS(folder))), "big"), []float64{1, 256})
}

func TestGlobalsOfASideFileAreSeen(t *testing.T) {
	const path = oldJoblib + "objects.pkl"
	namespace := nested.Global{Module: "argparse", Name: "Namespace"}
	check.Equal(t, check.Must(nested.Find(check.Must(registry.Load(path)), "0.0.lr")), any(0.5))
	check.Contains(t, fmt.Sprint(check.Must(registry.Globals(path))), "argparse.Namespace")
	understood, listed := check.Must(registry.Verify(path)).Globals[namespace]
	check.Equal(t, []bool{understood, listed}, []bool{false, true})
	_, err := registry.Load(path, codec.KnownGlobalsOnly())
	check.Fails(t, err, errors.ErrUnsupported, "objects.pkl_01.npy", "argparse.Namespace")

	// np.load would run a side file that is a bare pickle, also for a file's second value.
	folder := files{"x.pkl": "N." + wrapperOf("side") + ".", "side": "cargparse\nNamespace\n."}.fs()
	_, err = registry.Load("x.pkl", codec.FS(folder), codec.KnownGlobalsOnly())
	check.Fails(t, err, codec.ErrDamaged, "side")
}

func TestSideFilesThatAreNotRead(t *testing.T) {
	array := string(oldDump("plain.pkl")["plain.pkl_01.npy"].Data)
	for _, c := range []struct {
		name, side string
		kind       error
		text       string
	}{
		{"m/x.pkl", "absent.npy", fs.ErrNotExist, "absent.npy"},
		{"m/x.pkl", "../a.npy", codec.ErrDamaged, "outside"},
		{"m/x.pkl", "cut.npy", codec.ErrTruncated, "cut.npy"},
		{"m/x.pkl", "x.pkl", codec.ErrDamaged, "another file"},
		{"m/upload", "a.npy", errors.ErrUnsupported, "codec.Format"},
	} {
		folder := files{c.name: "\x80\x02" + wrapperOf(c.side) + ".", "a.npy": array, "m/a.npy": array, "m/cut.npy": array[:len(array)-1]}
		_, err := registry.Load(c.name, codec.FS(folder.fs()))
		check.Fails(t, err, c.kind, c.name, c.text)
	}
}

func TestDamagedCompressedSideFile(t *testing.T) {
	const side = "compressed.pkl_01.npy.z"
	for _, at := range []int{0, 4, len(oldDump(side)[side].Data) - 1} { // the signature, the size and the checksum
		folder := oldDump("compressed.pkl")
		folder[side].Data[at] ^= 1
		_, err := registry.Load("compressed.pkl", codec.FS(folder))
		check.Fails(t, err, codec.ErrDamaged, "compressed.pkl")
	}
}

func TestASideFileIsReadOnce(t *testing.T) {
	folder := oldDump("plain.pkl_01")
	folder["x.pkl"] = &fstest.MapFile{Data: []byte("(" + wrapperOf("plain.pkl_01.npy") + wrapperOf("./plain.pkl_01.npy") + "l.")}
	items := check.Must(registry.Load("x.pkl", codec.FS(folder))).(*nested.List).Items
	check.Same(t, items[0], items[1])
}
