package pth_test

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"testing"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/pth"
	"github.com/tensorio/tensorio/tensor"
)

const fixtures = "../testdata/pth/"

// expected returns what PyTorch holds for each tensor of each fixture.
func expected() (files map[string]map[string]string) {
	err := json.Unmarshal(check.Must(os.ReadFile("testdata/expected.json")), &files)
	return check.Must(files, err)
}

func describe(tree any) map[string]string {
	found := map[string]string{}
	err := nested.Walk(tree, func(path string, leaf any) error {
		if t, ok := leaf.(*tensor.Tensor); ok {
			if found[path] = fmt.Sprint(t.DType(), " ", t.Shape()); !t.IsMeta() {
				sum := sha256.Sum256(check.Must(tensor.Bytes(t)))
				found[path] += fmt.Sprintf(" %x", sum[:8])
			}
		}
		return nil
	})
	return check.Must(found, err)
}

func at[T any](tree any, path string) T { return check.Must(nested.Find(tree, path)).(T) }

func values(tree any, path string) []float32 {
	return check.Must(tensor.Values[float32](at[*tensor.Tensor](tree, path)))
}

func TestFixtures(t *testing.T) {
	for name, want := range expected() {
		t.Run(name, func(t *testing.T) {
			check.Equal(t, describe(check.Must(pth.Load(fixtures+name))), want)
			check.Equal(t, describe(check.Must(pth.Read(bytes.NewReader(check.Must(os.ReadFile(fixtures+name)))))), want)
			f := check.Must(pth.Open(fixtures+name, codec.Mmap()))
			defer f.Close()
			check.Equal(t, describe(f.Root()), want)
		})
	}
}

func TestValuesBesideTensors(t *testing.T) {
	tree := check.Must(pth.Load(fixtures + "checkpoint.ckpt"))
	for path, want := range map[string]string{
		"args.lr": "0.5", "dtype": "torch.float16", "device": "torch.device('cpu')", "size": "(2, 3)", "epoch": "7",
	} {
		check.Equal(t, nested.Repr(at[any](tree, path)), want)
	}
	state := check.Must(pth.Load(fixtures + "state_dict.pt")).(*nested.Dict)
	check.Equal(t, at[int64](state.Origin.State, "_metadata.1.version"), 2)
}

func TestDequantize(t *testing.T) {
	want := []float32{0.5, 1, 1.5, 2, 2.5, 3, 3.5, 4, 4.5}
	tree := check.Must(pth.Load(fixtures + "quantized.pt"))
	for _, name := range []string{"qint8", "quint8", "qint32", "quint4x2"} {
		check.Equal(t, check.Must(tensor.Values[float32](check.Must(at[*tensor.Tensor](tree, name).Dequantize()))), want)
	}
}

func checkViewsShare(t *testing.T, tree any) {
	t.Helper()
	check.Must(tensor.View[float32](at[*tensor.Tensor](tree, "base")))[5] = -1
	check.Equal(t, []float32{values(tree, "tied")[5], values(tree, "t")[4], values(tree, "rows")[1], values(tree, "scalar")[0]},
		[]float32{-1, -1, -1, -1})
}

func TestViewsShareMemory(t *testing.T) {
	if !littleEndian() {
		t.Skip("a shared storage keeps the file's byte order")
	}
	checkViewsShare(t, check.Must(pth.Load(fixtures+"views.pt")))
	checkViewsShare(t, check.Must(pth.Load(fixtures+"legacy_views.pt")))
}

func littleEndian() bool { return binary.NativeEndian.Uint16([]byte{1, 0}) == 1 }

func TestOpenReadsOnlyTheIndex(t *testing.T) {
	weights := map[string][]float32{}
	for i := range 1000 {
		weights[fmt.Sprintf("layers.%d.weight", i)] = make([]float32, 2048)
	}
	data := save(weights)
	input := &check.CountingReader{ReaderAt: bytes.NewReader(data)}
	f := check.Must(pth.OpenReaderAt(input, int64(len(data))))
	defer f.Close()
	if input.Reads() > 10 || input.Bytes() > int64(len(data)/20) {
		t.Errorf("Open took %d reads of %d bytes, for a file of %d", input.Reads(), input.Bytes(), len(data))
	}
}

func TestRefusals(t *testing.T) {
	for _, c := range []struct {
		name string
		kind error
		text string
	}{
		{"bad_no_storage.pt", codec.ErrDamaged, `"a/data/0" is missing`},
		{"bad_short_storage.pt", codec.ErrDamaged, "has 4 bytes, but the pickle says 8"},
		{"bad_plain_pickle.pt", codec.ErrDamaged, "plain pickle"},
		{"bad_two_checkpoints.pt", errors.ErrUnsupported, "several checkpoints"},
		{"make.py", codec.ErrDamaged, "not a PyTorch checkpoint"},
	} {
		_, err := pth.Load(fixtures + c.name)
		check.Fails(t, err, c.kind, c.name, c.text)
	}
	for _, name := range []string{"linear.pt", "legacy_views.pt", "earliest.pth.tar"} {
		data := check.Must(os.ReadFile(fixtures + name))
		_, err := pth.LoadBytes(data[:len(data)*2/3])
		check.Fails(t, err, codec.ErrTruncated)
	}
}

func TestLegacyCountIsChecked(t *testing.T) {
	data := check.Must(os.ReadFile(fixtures + "legacy_protocol4.pt"))
	data[len(data)-16-8]++
	_, err := pth.LoadBytes(data)
	check.Fails(t, err, codec.ErrDamaged, "has 5 elements, but the pickle says 4")
}

func TestProtocolZeroIsNamed(t *testing.T) {
	_, err := pth.Load(fixtures + "bad_protocol0.pt")
	check.Fails(t, err, errors.ErrUnsupported, "pickle_protocol=0")
}
