package pth_test

import (
	"archive/zip"
	"bytes"
	"io"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/pickle"
	"github.com/tensorio/tensorio/pth"
	"github.com/tensorio/tensorio/tensor"
)

func save(v any, opts ...codec.Option) []byte {
	var file bytes.Buffer
	err := pth.Write(&file, v, opts...)
	return check.Must(file.Bytes(), err)
}

// members returns the pickle, and the size of each storage.
func members(t *testing.T, data []byte) (pickled string, storages []int) {
	t.Helper()
	for _, f := range check.Must(zip.NewReader(bytes.NewReader(data), int64(len(data)))).File {
		contents := check.Must(io.ReadAll(check.Must(f.Open())))
		check.Equal(t, check.Must(f.DataOffset())%64, 0)
		if f.Name == "archive/data.pkl" {
			pickled = string(contents)
		} else if strings.HasPrefix(f.Name, "archive/data/") {
			storages = append(storages, len(contents))
		}
	}
	return pickled, storages
}

func TestFixturesSurviveARoundTrip(t *testing.T) {
	for name, want := range expected() {
		t.Run(name, func(t *testing.T) {
			f := check.Must(pth.Open(fixtures + name))
			defer f.Close()
			data := save(f.Root())
			again := check.Must(pth.LoadBytes(data))
			check.Equal(t, describe(again), want)
			check.Equal(t, save(check.Must(pth.Load(fixtures+name))), data)
		})
	}
}

func TestValuesGoBackAsWhatTheyWere(t *testing.T) {
	for name, texts := range map[string][]string{
		"module.pt":       {"_rebuild_parameter", "BatchNorm1d"},
		"state_dict.pt":   {"OrderedDict", "_metadata"},
		"subclasses.pt":   {"_rebuild_from_type_v2", "Tagged", "mine", "_rebuild_parameter_with_state"},
		"checkpoint.ckpt": {"_reconstruct", "Namespace", "float16"},
	} {
		pickled, _ := members(t, save(check.Must(pth.Load(fixtures+name))))
		for _, text := range texts {
			check.Contains(t, pickled, text)
		}
	}
}

func TestTensorsBecomeTheFormatsOwn(t *testing.T) {
	var plain bytes.Buffer
	check.OK(t, pickle.Write(&plain, check.Must(pth.Load(fixtures+"linear.pt"))))
	check.Lacks(t, plain.String(), "torch")
	pickled, _ := members(t, save(check.Must(pickle.Read(&plain))))
	check.Lacks(t, pickled, "numpy")

	names := check.Must(tensor.FromStrings([]string{"a", "bc"})) // PyTorch has none
	check.Equal(t, check.Must(tensor.Strings(check.Must(pth.LoadBytes(save(names))).(*tensor.Tensor))), []string{"a", "bc"})
}

func TestStorages(t *testing.T) {
	large := check.Must(tensor.New(make([]float32, 1000), 10, 100))
	rows := func(from, to int) *tensor.Tensor { return check.Must(large.Slice(0, from, to)) }
	column := check.Must(large.Slice(1, 3, 4))
	for _, c := range []struct {
		tree []any
		want []int
	}{
		{[]any{large, large, check.Must(large.Permute(1, 0)), rows(1, 2), column}, []int{4000}},
		{[]any{rows(1, 2)}, []int{400}},
		{[]any{column, check.Must(large.Slice(1, 3, 4))}, []int{40}},
		{[]any{rows(0, 1), rows(9, 10)}, []int{400, 400}},
		{[]any{rows(1, 3), rows(2, 4)}, []int{1200}},
		{[]any{check.Must(large.Convert(tensor.Float16)), check.Must(large.Convert(tensor.Float16))}, []int{2000}},
	} {
		_, storages := members(t, save(c.tree))
		check.Equal(t, storages, c.want)
	}
	if littleEndian() {
		checkViewsShare(t, check.Must(pth.LoadBytes(save(check.Must(pth.Load(fixtures+"views.pt"))))))
	}
}

func TestWriter(t *testing.T) {
	var file bytes.Buffer
	w, reused := pth.NewWriter(&file), []float32{1, 2}
	weight := check.Must(tensor.New(reused))
	check.OK(t, w.Add("a", weight))
	reused[0] = 3
	check.OK(t, w.Add("b", map[string]any{"w": weight, "step": 7}))
	check.OK(t, w.Close())
	tree := check.Must(pth.Read(&file))
	check.Equal(t, [][]float32{values(tree, "a"), values(tree, "b.w")}, [][]float32{{1, 2}, {3, 2}})
	check.Equal(t, at[int64](tree, "b.step"), 7)

	w = pth.NewWriter(io.Discard)
	check.OK(t, w.Add("a", 1))
	check.Fails(t, w.Add("a", 2), codec.ErrAmbiguous)
}

func TestWhatCannotBeWritten(t *testing.T) {
	long := check.Must(tensor.FromBytes(tensor.Float4E2M1FN, make([]byte, 1), 1))
	check.Fails(t, pth.Write(io.Discard, map[string]any{"a": []any{long}}), codec.ErrType, `"a.0"`, "float4_e2m1fn")
	foreign := &nested.Object{Construction: nested.Persistent, Args: nested.Tuple{"x"}}
	check.Fails(t, pth.Write(io.Discard, foreign), codec.ErrType, "persistent id")
}

// torch.load can compute where a storage lies from the order in which the pickle has them.
func TestStoragesAreNumberedInOrder(t *testing.T) {
	key := regexp.MustCompile(`X[\x01\x02]\x00\x00\x00(\d+)(?:q(?s:.)|r(?s:....))?(?:X\x03\x00\x00\x00cpu|h(?s:.)[KM])`)
	for _, name := range []string{"quantized_channels.pt", "sparse_compressed.pt", "subclasses.pt", "state_dict.pt"} {
		pickled, storages := members(t, save(check.Must(pth.Load(fixtures+name))))
		next := 0
		for _, match := range key.FindAllStringSubmatch(pickled, -1) {
			n := check.Must(strconv.Atoi(match[1]))
			check.AtMost(t, n, next)
			next = max(next, n+1)
		}
		check.Equal(t, next, len(storages))
	}
}

func TestALayoutIsKept(t *testing.T) {
	const byColumn = "\x00\x00\x80\x3f\x00\x00\x00\x40\x00\x00\x40\x40" // 1, 2, 3, as in its storage
	transposed := at[any](check.Must(pth.Load(fixtures+"views.pt")), "t")
	data := save(transposed)
	check.Contains(t, data, byColumn)
	alone := check.Must(pth.LoadBytes(data)) // is row-major in memory
	check.Equal(t, describe(alone), describe(transposed))
	check.Equal(t, save(alone), data)
}
