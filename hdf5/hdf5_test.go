package hdf5_test

import (
	"archive/zip"
	"bytes"
	"compress/gzip"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/hdf5"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/record"
	"github.com/tensorio/tensorio/registry"
	"github.com/tensorio/tensorio/tensor"
)

const fixtures = "../testdata/hdf5/"

func contents(name string) []byte { return check.Must(os.ReadFile(fixtures + name)) }

// spell returns each leaf of a tree as text, with a tensor's values or bytes.
func spell(t *testing.T, tree any) map[string]string {
	leaves := map[string]string{}
	check.OK(t, nested.Walk(tree, func(path string, leaf any) error {
		x, ok := leaf.(*tensor.Tensor)
		if !ok {
			leaves[path] = nested.Repr(leaf)
		} else if values, err := tensor.Values[complex128](x); err == nil {
			leaves[path] = fmt.Sprint(x, " ", strings.NewReplacer("+0i", "", "(", "", ")", "").Replace(fmt.Sprint(values)))
		} else {
			leaves[path] = fmt.Sprintf("%v %x", x, check.Must(tensor.Bytes(x)))
		}
		return nil
	}))
	return leaves
}

// eachGeneration runs test on the trees of both generations of a fixture, loaded and opened.
func eachGeneration(t *testing.T, name string, test func(t *testing.T, tree any)) {
	for _, version := range []string{"earliest", "latest"} {
		t.Run(version, func(t *testing.T) {
			path := fixtures + version + "_" + name + ".h5"
			test(t, check.Must(hdf5.Load(path)))
			f := check.Must(hdf5.Open(path))
			defer f.Close()
			test(t, f.Root())
		})
	}
}

func TestTypes(t *testing.T) {
	want := map[string]string{
		"bool": "bool[2 3] [0 1 1 1 1 1]", "scalar": "float64[] [1.5]", "empty": "float32[0 3] []", "null": "None",
		"text": "'grüße'", "words.0.0": "'a'", "words.0.1": "'日本'", "mixed.0.id": "1", "mixed.0.name": "'one'",
		"ragged.0": "int16[3] [1 2 3]", "ragged.1": "int16[0] []", "colors": "uint8[2] [2 0]",
		"records": `record12{"id":int32@0,"at":float32*2@4}[1] 010000000000003f00000040`,
		"dates":   "datetime64[D][1] 294d000000000000", "fortran": "S4[2] 6120620063000000",
	}
	for name := range strings.FieldsSeq("int8 uint16 float16 float64 complex64") {
		want[name] = name + "[2 3] [0 1 2 3 4 5]"
	}
	eachGeneration(t, "types", func(t *testing.T, tree any) {
		check.Equal(t, spell(t, tree), want)
		check.Equal(t, spell(t, codec.Metadata(tree)), map[string]string{
			"k": "10", "name": "'x'", "large": "9223372036854775808", "sizes": "int16[2] [1 2]",
			"names.0": "'p'", "names.1": "'q'", "scalar": "True", "scalar.unit": "'m'",
		})
	})
}

func TestIntegersWithUnusedBits(t *testing.T) {
	tree := check.Must(hdf5.Load(fixtures + "narrow.h5"))
	check.Equal(t, spell(t, tree), map[string]string{
		"signed": "int16[3] [-2048 -5 2047]", "logical": "uint8[3] [1 0 2]", "frame": `record1{"flag":uint8@0}[3] 010002`,
	})
	check.Equal(t, spell(t, codec.Metadata(tree)), map[string]string{"signed": "-5"})
}

func TestLinks(t *testing.T) {
	eachGeneration(t, "links", func(t *testing.T, tree any) {
		const x = "int64[1] [1]"
		check.Equal(t, spell(t, tree), map[string]string{
			"group.x": x, "hard": x, "soft": x,
			"nowhere": "HDF5.SoftLink('/missing')", "loop": "HDF5.SoftLink('/loop')", "reference": "HDF5.Reference('group.x')",
		})
		check.Same(t, check.Must(nested.Find(tree, "group.up")), tree)
		check.Same(t, check.Must(nested.Find(tree, "soft")), check.Must(nested.Find(tree, "hard")))
		check.Equal(t, spell(t, codec.Metadata(tree)), map[string]string{"version": "2", "group.x.scale": "0.5", "hard.scale": "0.5", "soft.scale": "0.5"})
		_, err := nested.Find(codec.Metadata(tree), "group.up")
		check.Fails(t, err, codec.ErrNotFound)
	})
}

func TestRegionReferences(t *testing.T) {
	a := check.Must(hdf5.Load(fixtures + "references_a.h5"))
	region := check.Must(nested.Find(a, "regions.0")).(*nested.Object)
	check.Equal(t, region.Args[0], "grid")
	check.Equal(t, check.Must(nested.Find(codec.Metadata(a), "region")), any(region))
	check.Equal(t, spell(t, a)["regions.1"], "HDF5.Reference()")
}

func TestDeepGroupsWithLongNames(t *testing.T) {
	unzipped := func(name string) []byte {
		return check.Must(io.ReadAll(check.Must(gzip.NewReader(bytes.NewReader(contents(name))))))
	}
	data := unzipped("bad_deep.mat.gz")
	path := strings.Repeat(strings.Repeat("k", 5000)+".", 900) + "x"
	for _, format := range []string{"hdf5", "matfile"} {
		tree, err := registry.LoadBytes(data, codec.Format(format), codec.WithLimits(codec.Limits{Memory: 32 << 20}))
		check.OK(t, err)
		check.Equal(t, check.Must(tensor.Values[int](check.Must(nested.Find(tree, path)).(*tensor.Tensor))), []int{1})
	}
	reference := check.Must(nested.Find(check.Must(hdf5.LoadBytes(data)), "reference")).(*nested.Object)
	check.Equal(t, len(reference.Args[0].(string)), len(path))

	_, err := hdf5.LoadBytes(unzipped("bad_deep_attributes.mat.gz"))
	check.Fails(t, err, codec.ErrLimit, "SharedValues")
}

func TestPaddedRecords(t *testing.T) {
	f := check.Must(hdf5.Open(fixtures + "padded.h5"))
	defer f.Close()
	for _, name := range []string{"contiguous", "chunked"} {
		for path, want := range map[string][]float64{"id": {1, 2, 3}, "inner.flag": {0, 3, 1, 4, 2, 5}, "inner.x": {0, 1.5, 0.5, 2, 1, 2.5}} {
			x := check.Must(f.Tensor(name))
			for field := range strings.SplitSeq(path, ".") {
				x = check.Must(x.Field(field))
			}
			check.Equal(t, check.Must(tensor.Values[float64](x)), want)
		}
	}
}

func TestChunks(t *testing.T) {
	var counting []int
	for i := range 35 {
		counting = append(counting, i)
	}
	want := map[string]string{"partly": "int16[3 4] [7 7 7 7 7 7 1 7 7 7 7 7]", "never": "int16[2] [7 7]"}
	for name := range strings.FieldsSeq("plain one gzip grows grows_both_ways") {
		want[name] = fmt.Sprint("float32[5 7] ", counting)
	}
	eachGeneration(t, "chunks", func(t *testing.T, tree any) { check.Equal(t, spell(t, tree), want) })
}

func TestDenseGroupAfterAUserBlock(t *testing.T) {
	tree := check.Must(registry.LoadBytes(contents("dense.h5")))
	names := slices.Collect(check.Must(nested.Find(tree, "many")).(*nested.Dict).Keys())
	check.Equal(t, []any{len(names), names[0], names[49]}, []any{50, "49", "0"})
	attributes := check.Must(nested.Find(codec.Metadata(tree), "many")).(*nested.Dict)
	check.Equal(t, fmt.Sprint(slices.Collect(attributes.Keys())), "[a9 a8 a7 a6 a5 a4 a3 a2 a1 a0]")
}

func TestAUserBlockInASectionOfALocalFile(t *testing.T) {
	data := contents("dense.h5")
	section := io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data)))
	check.OK(t, check.Must(registry.OpenReaderAt(section, section.Size())).Close())
}

// countingReader counts the reads of a file.
type countingReader struct {
	io.ReaderAt
	reads atomic.Int64
}

func (r *countingReader) ReadAt(b []byte, offset int64) (int, error) {
	r.reads.Add(1)
	return r.ReaderAt.ReadAt(b, offset)
}

func TestSliceReadsOnlyItsChunks(t *testing.T) {
	data := contents("latest_chunks.h5")
	r := &countingReader{ReaderAt: bytes.NewReader(data)}
	f := check.Must(hdf5.OpenReaderAt(r, int64(len(data))))
	defer f.Close()
	corner := check.Must(check.Must(check.Must(f.Tensor("gzip")).Slice(0, 3, 5)).Slice(1, 5, 7))
	r.reads.Store(0)
	check.Equal(t, check.Must(tensor.Values[int](corner)), []int{26, 27, 33, 34})
	check.Equal(t, r.reads.Load(), 1)
}

func TestContiguousDataMaps(t *testing.T) {
	f := check.Must(hdf5.Open(fixtures+"latest_types.h5", codec.Mmap()))
	defer f.Close()
	view, err := tensor.View[int8](check.Must(f.Tensor("int8")))
	if runtime.GOARCH != "wasm" {
		check.Equal(t, check.Must(view, err), []int8{0, 1, 2, 3, 4, 5})
	}
}

func TestUnsupportedDoesNotBlockItsNeighbours(t *testing.T) {
	const path = fixtures + "bad_unsupported.h5"
	f := check.Must(hdf5.Open(path))
	defer f.Close()
	for name, cause := range map[string]string{
		"blosc": `32026, "blosc2"`, "link": `external link to "/hard" in the file "earliest_links.h5"`, "storage": "external storage",
	} {
		_, err := tensor.Bytes(check.Must(nested.Find(f.Root(), name)).(*tensor.Tensor))
		check.Fails(t, err, errors.ErrUnsupported, path, name, cause)
	}
	_, err := tensor.Values[float64](check.Must(nested.Find(codec.Metadata(f.Root()), "odd")).(*tensor.Tensor))
	check.Fails(t, err, errors.ErrUnsupported, path, "odd", "24 bits in 3 bytes")
	_, err = hdf5.Load(path)
	check.Fails(t, err, errors.ErrUnsupported, path, "blosc")
	var good struct{ Good []int }
	check.OK(t, record.Load(path, &good, record.AllowUnused()))
	check.Equal(t, good.Good, []int{1})
}

func TestVastDatasetWithOneChunk(t *testing.T) {
	f := check.Must(hdf5.Open(fixtures + "bad_vast.h5"))
	defer f.Close()
	vast := check.Must(f.Tensor("vast"))
	_, err := vast.WriteTo(io.Discard)
	check.Fails(t, err, codec.ErrLimit, "vast", "ExpandedBytes")
	sample := check.Must(check.Must(check.Must(vast.Slice(1, 5, 7)).Slice(0, 5, 1<<30)).Step(0, 1<<29))
	check.Equal(t, check.Must(tensor.Values[int](sample)), []int{1, 7, 7, 7})
}

func TestDamage(t *testing.T) {
	le := binary.LittleEndian
	for name, c := range map[string]struct {
		file, cause string
		damage      func(data []byte)
	}{
		"header": {"latest_types.h5", "checksum", func(data []byte) { data[bytes.Index(data, []byte("scalar"))] ^= 1 }},
		"chunk":  {"earliest_chunks.h5", "Fletcher-32", func(data []byte) { data[bytes.Index(data, []byte("\x78\x5e"))+5] ^= 1 }},
		"loop": {"earliest_links.h5", "does not fit its tree", func(data []byte) {
			node := bytes.Index(data, []byte("TREE"))
			data[node+5] = 1
			le.PutUint64(data[node+32:], uint64(node))
		}},
		"node twice": {"earliest_types.h5", "reached twice", func(data []byte) {
			node := bytes.Index(data, []byte("TREE"))
			copy(data[node+48:][:8], data[node+32:])
		}},
		"huge heap": {"earliest_links.h5", "outside the file", func(data []byte) { le.PutUint64(data[bytes.Index(data, []byte("HEAP"))+8:], 1<<50) }},
		"overlap": {"earliest_links.h5", "overlap", func(data []byte) {
			for _, heap := range []int{bytes.Index(data, []byte("HEAP")), bytes.LastIndex(data, []byte("HEAP"))} {
				le.PutUint64(data[heap+8:], uint64(len(data))-le.Uint64(data[heap+24:])) // to the end of the file
			}
		}},
	} {
		t.Run(name, func(t *testing.T) {
			data := contents(c.file)
			c.damage(data)
			_, err := hdf5.LoadBytes(data)
			check.Fails(t, err, codec.ErrDamaged, c.cause)
		})
	}
	_, err := hdf5.LoadBytes(contents("latest_types.h5")[:3000])
	check.Fails(t, err, codec.ErrTruncated)
}

func TestCanceled(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	f := check.Must(hdf5.Open(fixtures+"earliest_chunks.h5", codec.Context(ctx)))
	defer f.Close()
	cancel()
	_, err := tensor.Bytes(check.Must(f.Tensor("gzip")))
	check.Fails(t, err, context.Canceled)
}

func TestKeras(t *testing.T) {
	weights := []string{"float32[3 2] [0 1 2 3 4 5]", "float32[2] [0.5 -0.5]", "bfloat16[2 1] [1.5 2]", "bfloat16[1] [3]"}
	current := "layers.dense.vars.0 layers.dense.vars.1 layers.dense_1.vars.0 layers.dense_1.vars.1"
	const first, second = "model_weights.dense.tiny.dense.", "model_weights.dense_1.tiny.dense_1."
	for name, paths := range map[string]string{
		"model.keras": current, "model.weights.h5": current, "sharded.weights.json": current,
		"legacy.h5": first + "kernel " + first + "bias " + second + "kernel " + second + "bias",
	} {
		leaves := spell(t, check.Must(hdf5.Load(fixtures+name)))
		for i, path := range strings.Fields(paths) {
			check.Equal(t, name+leaves[path], name+weights[i])
		}
	}
}

func TestKerasArchive(t *testing.T) {
	data := contents("model.keras")
	var deflated bytes.Buffer
	w := zip.NewWriter(&deflated)
	check.OK(t, w.AddFS(check.Must(zip.NewReader(bytes.NewReader(data), int64(len(data))))))
	check.OK(t, w.Close())
	for _, archive := range [][]byte{data, deflated.Bytes()} {
		tree := check.Must(registry.LoadBytes(archive))
		check.Equal(t, spell(t, tree)["layers.dense.vars.1"], "float32[2] [0.5 -0.5]")
		check.Equal(t, check.Must(nested.Find(codec.Metadata(tree), "config.name")), any("tiny"))
		check.Equal(t, check.Must(nested.Find(codec.FormatMetadata(tree, "hdf5"), "vars.name")), any("tiny"))
	}
	f := check.Must(hdf5.Open(fixtures + "model.keras"))
	bias := check.Must(f.Tensor("layers.dense.vars.1"))
	check.OK(t, f.Close())
	_, err := tensor.Bytes(bias)
	check.Fails(t, err, os.ErrClosed) // so it was lazy
}

func TestRegistry(t *testing.T) {
	folder := t.TempDir()
	for _, name := range []string{"x.h5", "x.bin", "x.mat"} {
		path := filepath.Join(folder, name)
		for original, format := range map[string]string{"../matfile/twin_v73.mat": "matfile", "dense.h5": "hdf5", "model.keras": "hdf5"} {
			check.OK(t, os.WriteFile(path, contents(original), 0o600))
			f := check.Must(registry.Open(path))
			check.Equal(t, f.Format(), format)
			check.OK(t, f.Close())
		}
	}
}
