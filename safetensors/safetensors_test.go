package safetensors_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/safetensors"
	"github.com/tensorio/tensorio/tensor"
)

const fixtures = "../testdata/safetensors/"

func TestEveryDType(t *testing.T) {
	root := check.Must(safetensors.Load(fixtures + "dtypes.safetensors")).(*nested.Dict)
	check.Equal(t, root.Len(), 19)
	for name, v := range root.All() {
		x, want := v.(*tensor.Tensor), []float64{1, 2, 4, 8}
		if name == "bool" {
			want = []float64{1, 1, 1, 1}
		}
		check.Equal(t, x.String(), name.(string)+"[2 2]")
		check.Equal(t, check.Must(tensor.Values[float64](x)), want)
	}
}

func TestMetadataAndPairs(t *testing.T) {
	f := check.Must(safetensors.Open(fixtures + "odd.safetensors"))
	defer f.Close()
	check.Equal(t, safetensors.Metadata(f.Root()), map[string]string{"note": "für <dich>"})
	values := check.Must(check.Must(f.Tensor("pairs")).Unpack())
	check.Equal(t, values.Shape(), []int{1, 4})
	check.Equal(t, check.Must(tensor.Values[float32](values)), []float32{0.5, 1, 6, -6})
}

func TestSameBytesAsOfficialWriter(t *testing.T) {
	for _, path := range check.Must(filepath.Glob(fixtures + "*.safetensors")) {
		want := check.Must(os.ReadFile(path))
		root := check.Must(safetensors.LoadBytes(want)).(*nested.Dict)
		var whole, piecewise bytes.Buffer
		check.OK(t, safetensors.Write(&whole, root))
		check.Equal(t, whole.String(), string(want))

		w := safetensors.NewWriter(&piecewise, safetensors.WithMetadata(safetensors.Metadata(root)))
		entries := maps.Collect(root.All())
		for _, name := range slices.Backward(slices.Collect(root.Keys())) {
			check.OK(t, w.Add(name.(string), entries[name]))
		}
		check.OK(t, w.Close())
		check.Equal(t, piecewise.String(), string(want))
	}
}

func file(header string, size int) []byte {
	return slices.Concat(binary.LittleEndian.AppendUint64(nil, uint64(len(header))), []byte(header), make([]byte, size))
}

func TestBadFiles(t *testing.T) {
	entry := func(name, dtype, shape, offsets string) string {
		return `"` + name + `":{"dtype":"` + dtype + `","shape":[` + shape + `],"data_offsets":[` + offsets + `]}`
	}
	a := entry("a", "F32", "2", "0,8")
	for _, c := range []struct {
		data []byte
		kind error
		text string
	}{
		{file("{"+a+"}", 7), codec.ErrTruncated, "only 7"},
		{file("{"+a+"}", 9), codec.ErrDamaged, "no tensor"},
		{file("{"+a+"}", 8)[:20], codec.ErrTruncated, "header"},
		{file("{"+a+","+entry("b", "F32", "2", "4,12")+"}", 12), codec.ErrDamaged, "overlaps"},
		{file("{"+entry("a", "F32", "3", "0,8")+"}", 8), codec.ErrDamaged, "does not fill"},
		{file("{"+entry("a", "F32", "2.0", "0,8")+"}", 8), codec.ErrDamaged, "fractional"},
		{file("{"+entry("a", "F4", "", "0,0")+"}", 0), codec.ErrDamaged, "does not fill"},
		{file("{"+entry("a", "U8", "2147483647,2147483647,2147483647", "0,8")+"}", 8), codec.ErrDamaged, "does not fill"},
		{file("{"+entry("a", "F7", "2", "0,8")+"}", 8), errors.ErrUnsupported, "F7"},
		{file(`{"__metadata__":{"n":1}}`, 0), codec.ErrDamaged, "strings"},
		{file(`{"a":`, 0), codec.ErrDamaged, "not JSON"},
		{file(`[]`, 0), codec.ErrDamaged, "not a JSON object"},
	} {
		_, err := safetensors.LoadBytes(c.data)
		check.Fails(t, err, c.kind, c.text)
	}
}

func TestSubByteFloats(t *testing.T) {
	data := file(`{"six":{"dtype":"F6_E3M2","shape":[4],"data_offsets":[0,3]},"four":{"dtype":"F4","shape":[2,1],"data_offsets":[3,4]}}`, 4)
	data[len(data)-1] = 0x72
	_, err := safetensors.LoadBytes(data)
	check.Fails(t, err, errors.ErrUnsupported, "F6_E3M2")
	f := check.Must(safetensors.OpenReaderAt(bytes.NewReader(data), int64(len(data))))
	defer f.Close()
	root := f.Root()
	_, err = tensor.Bytes(check.Must(nested.Find(root, "six")).(*tensor.Tensor))
	check.Fails(t, err, errors.ErrUnsupported, "F6_E3M2")
	check.Equal(t, check.Must(tensor.Values[float32](check.Must(nested.Find(root, "four")).(*tensor.Tensor))), []float32{1, 6})
}

func TestWhatItCannotHold(t *testing.T) {
	w := []float32{1}
	for text, v := range map[string]any{
		`"run.epoch": safetensors holds only tensors, not the int 7; wrap a number`: map[string]any{"run": map[string]any{"epoch": 7}},
		"complex128[1]": map[string]any{"z": []complex128{1i}},
		"rename it":     map[string]any{"__metadata__": w},
		"needs a name":  w,
	} {
		check.Fails(t, safetensors.Write(new(strings.Builder), v), codec.ErrType, text)
	}
	err := safetensors.Write(new(strings.Builder), map[string]any{"a.b": w, "a": map[string]any{"b": w}})
	check.Fails(t, err, codec.ErrAmbiguous, `["a"]["b"] and ["a.b"]`)
}

func TestFailedWriterLeavesNothing(t *testing.T) {
	dir := t.TempDir()
	w := check.Must(safetensors.Create(filepath.Join(dir, "new", "m.safetensors")))
	check.OK(t, w.Add("a.b", []float32{1}))
	check.Fails(t, w.Add("a", map[string][]float32{"b": {2}}), codec.ErrAmbiguous, "a.b")
	check.Fails(t, w.Close(), codec.ErrAmbiguous, "m.safetensors")
	check.Equal(t, len(check.Must(os.ReadDir(dir))), 0)
}
