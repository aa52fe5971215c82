package safety_test

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"fmt"
	"io"
	"math/bits"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/registry"
	"github.com/tensorio/tensorio/tensor"
)

// padded is its bytes and then zeros without end.
type padded []byte

func (p padded) ReadAt(b []byte, offset int64) (int, error) {
	clear(b[copy(b, p[min(offset, int64(len(p))):]):])
	return len(b), nil
}

func countTensors(t *testing.T, f *codec.File) (count int, size int64) {
	t.Helper()
	check.OK(t, f.Walk(func(_ string, leaf any) error {
		w := leaf.(*tensor.Tensor)
		count, size = count+1, size+w.Len()*int64(w.DType().Size())
		return nil
	}))
	check.OK(t, f.Close())
	return count, size
}

func TestATerabyteOpens(t *testing.T) {
	if !*thorough {
		t.Skip("needs -thorough")
	}
	const tensors, each = 200_000, int64(5_000_000)
	header := []byte("{")
	for i := range int64(tensors) {
		header = fmt.Appendf(header, `"model.layers.%d.experts.weight":{"dtype":"U8","shape":[%d],"data_offsets":[%d,%d]},`, i, each, i*each, (i+1)*each)
	}
	header[len(header)-1] = '}'
	file := append(binary.LittleEndian.AppendUint64(nil, uint64(len(header))), header...)
	count, size := countTensors(t, check.Must(registry.OpenReaderAt(padded(file), int64(len(file))+tensors*each)))
	check.Equal(t, []int64{int64(count), size}, []int64{tensors, 1e12})

	// The same as a legacy checkpoint, whose storages are not touched until they are read.
	var pickled, keys []byte
	for i := range tensors {
		key := fmt.Sprintf("V%d\n", i)
		keys = append(keys, key...)
		pickled = fmt.Appendf(pickled, "%sctorch._utils\n_rebuild_tensor\n((Vstorage\nctorch\nByteStorage\n%sVcpu\nI%d\nNtQK\x00(I%d\nt(K\x01ttR", key, key, each, each)
	}
	file = fmt.Appendf(nil, "L119547037146038801333356L\n.I1001\n.}.(%sd.(%sl.", pickled, keys)
	count, size = countTensors(t, check.Must(registry.OpenReaderAt(padded(file), int64(len(file))+tensors*(each+8))))
	check.Equal(t, []int64{int64(count), size}, []int64{tensors, 1e12})
}

func TestAGibibyteOfZerosLoads(t *testing.T) {
	if !*thorough {
		t.Skip("needs -thorough")
	}
	nothing := tensor.Sparse{Layout: tensor.COO, Indices: check.Must(tensor.New([]int64{}, 1, 0)), Values: check.Must(tensor.New([]float64{}))}
	zeros := check.Must(tensor.NewSparse(nothing, 1<<27)).Dense()
	data := check.Must(written(map[string]any{"z": zeros}, codec.Format("npz"), codec.Compress()))
	z, _ := nested.Lookup(check.Must(registry.LoadBytes(data)), "z")
	check.Equal(t, check.Must(tensor.View[float64](z.(*tensor.Tensor)))[1<<27-1], 0)
}

func TestEachLimitHoldsInEachFormat(t *testing.T) {
	cube := check.Must(tensor.New(make([]float32, 1<<15), 32, 32, 32))
	tree := map[string]any{"a": map[string]any{"b": map[string]any{"c": cube, "d": cube, "e": cube}}, "f": cube, "g": cube}
	for _, c := range []struct {
		field   string
		limits  codec.Limits
		formats string
	}{
		{"HeaderBytes", codec.Limits{HeaderBytes: 20}, "pth npz npy safetensors gguf hdf5"},
		{"Depth", codec.Limits{Depth: 2}, "pth npy pkl mat json yaml hdf5"},
		{"Values", codec.Limits{Values: 4}, "pth npy pkl mat json yaml safetensors gguf hdf5"},
		{"Members", codec.Limits{Members: 2}, "pth npz mat safetensors gguf hdf5"},
		{"Rank", codec.Limits{Rank: 2}, "pth npz npy pkl mat safetensors gguf hdf5"},
		{"ExpandedBytes", codec.Limits{ExpandedBytes: 1000, ExpansionRatio: 3}, "npz mat pkl.gz json.gz hdf5"},
		{"Memory", codec.Limits{Memory: 100_000}, "pth npz npy pkl mat json yaml safetensors gguf pkl.gz hdf5"},
	} {
		for format := range strings.FieldsSeq(c.formats) {
			t.Run(c.field+" "+format, func(t *testing.T) {
				data := check.Must(written(tree, codec.Format(format), codec.Optional(codec.Compress())))
				_, err := registry.LoadBytes(data, codec.Format(format), codec.WithLimits(c.limits))
				check.Fails(t, err, codec.ErrLimit, "raise codec.Limits."+c.field)
			})
		}
	}
}

func TestExpansionIsRefusedWhereItIsRead(t *testing.T) {
	// One stored element with strides of 0, and so 2^40 bytes.
	const expanded = "L119547037146038801333356L\n.I1001\n.}.ctorch._utils\n_rebuild_tensor\n" +
		"((Vstorage\nctorch\nByteStorage\nV0\nVcpu\nK\x01NtQK\x00(I1048576\nI1048576\nt(K\x00K\x00ttR.(V0\nl.\x01\x00\x00\x00\x00\x00\x00\x00\x07"
	huge := check.Must(registry.LoadBytes([]byte(expanded))).(*tensor.Tensor)
	corner := check.Must(check.Must(huge.Slice(0, 0, 1)).Slice(1, 0, 2))
	check.Equal(t, check.Must(tensor.Values[int](corner)), []int{7, 7})
	_, err := tensor.Bytes(huge)
	check.Fails(t, err, codec.ErrLimit)
	_, err = huge.WriteTo(io.Discard)
	check.Fails(t, err, codec.ErrLimit, "ExpandedBytes")
	for _, format := range []string{"npy", "pkl", "json", "safetensors"} {
		check.Fails(t, registry.Write(io.Discard, map[string]any{"w": huge}, codec.Format(format)), codec.ErrLimit)
	}
}

func TestSizeThatDoesNotFitIsAnError(t *testing.T) {
	header := "{'descr': '|u1', 'fortran_order': False, 'shape': (65536, 65536), }\n"
	file := append([]byte{0x93, 'N', 'U', 'M', 'P', 'Y', 1, 0, byte(len(header)), 0}, header...)
	f := check.Must(registry.OpenReaderAt(padded(file), int64(len(file))+1<<32))
	defer f.Close()
	square := f.Root().(*tensor.Tensor)
	check.Equal(t, len(check.Must(tensor.Values[uint8](check.Must(square.Slice(0, 65535, 65536))))), 65536)
	if bits.UintSize == 32 {
		_, err := tensor.Values[uint8](square)
		check.Fails(t, err, codec.ErrLimit, "too large for this machine")
	}
}

func TestKeysStayText(t *testing.T) {
	folder := filepath.Join(t.TempDir(), "Mödel 模型")
	tree := map[string]any{"../../escape": []int8{1}, "/abs": []int8{2}, "\x1b[2J\n": []int8{3}, "ключ": []int8{4}}
	for _, name := range []string{"Веса.NPZ", "模型.Pth.TAR", "x.SafeTensors", "x.safetensors.index.json"} {
		path := filepath.Join(folder, name)
		check.OK(t, registry.Save(path, tree, codec.NoSync()))
		f := check.Must(registry.Open(path))
		for key := range tree {
			check.Must(f.Tensor(key))
		}
		_, err := f.Tensor("missing")
		checkKind(t, err)
		check.Fails(t, err, codec.ErrNotFound, `\x1b[2J\n`)
		check.OK(t, f.Close())
	}
	check.Equal(t, len(check.Must(os.ReadDir(filepath.Dir(folder)))), 1)
	check.Equal(t, len(check.Must(os.ReadDir(folder))), 5)
}

func TestGzipBombsAreNotKept(t *testing.T) {
	gzipped := func(data []byte) []byte {
		var file bytes.Buffer
		w := gzip.NewWriter(&file)
		check.Must(w.Write(data))
		check.OK(t, w.Close())
		return file.Bytes()
	}
	header := "{'descr': '|u1', 'fortran_order': False, 'shape': (1024, 1048576), }\n"
	array := append([]byte{0x93, 'N', 'U', 'M', 'P', 'Y', 1, 0, byte(len(header)), 0}, header...)
	// A file may be several streams. The cap on memory is the one that would be hit if the bytes were kept.
	rest, limits := bytes.Repeat(gzipped(make([]byte, 4<<20)), 24), codec.Limits{ExpandedBytes: 80 << 20, ExpansionRatio: 500, Memory: 40 << 20}
	for format, start := range map[string][]byte{"npy.gz": array, "pkl.gz": []byte("B\x00\x00\x00\x40"), "json.gz": nil} {
		_, err := registry.LoadBytes(append(gzipped(start), rest...), codec.Format(format), codec.WithLimits(limits))
		check.Fails(t, err, codec.ErrLimit, "ExpandedBytes")
	}
}
