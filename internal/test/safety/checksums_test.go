package safety_test

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/record"
	"github.com/tensorio/tensorio/registry"
	"github.com/tensorio/tensorio/tensor"
)

// archived takes names and contents in turn.
func archived(method uint16, members ...string) string {
	var file strings.Builder
	w := zip.NewWriter(&file)
	for i := 0; i < len(members); i += 2 {
		member := check.Must(w.CreateHeader(&zip.FileHeader{Name: members[i], Method: method}))
		check.Must(io.WriteString(member, members[i+1]))
	}
	check.Must(0, w.Close())
	return file.String()
}

// marked returns a matrix of 4 rows whose first element is 1, and whose others are 3.
func marked(columns int) *tensor.Tensor {
	values := slices.Repeat([]float32{3}, 4*columns)
	values[0] = 1
	return check.Must(tensor.New(values, 4, columns))
}

// flipMark flips the bit that makes 0.25 of the first element of a marked matrix.
func flipMark(t *testing.T, file string) string {
	t.Helper()
	spell := func(first float32) string {
		return string(binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint32(nil, math.Float32bits(first)), math.Float32bits(3)))
	}
	check.Equal(t, strings.Count(file, spell(1)), 1)
	return strings.Replace(file, spell(1), spell(0.25), 1)
}

// withWrongCRC changes the checksum that an archive records for the given contents.
func withWrongCRC(archive, contents string) string {
	crc := crc32.ChecksumIEEE([]byte(contents))
	return strings.ReplaceAll(archive, string(binary.LittleEndian.AppendUint32(nil, crc)), string(binary.LittleEndian.AppendUint32(nil, crc^2)))
}

func onDisk(t *testing.T, name, contents string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	check.OK(t, os.WriteFile(path, []byte(contents), 0o600))
	return path
}

func TestALoadOrASaveOfPartOfAMemberVerifiesIt(t *testing.T) {
	for _, columns := range []int{2, 100_000} {
		w := marked(columns)
		whole := map[string]any{"w": w}
		views := map[string]any{"w": check.Must(w.Slice(0, 0, 2)), "rest": check.Must(w.Slice(0, 2, 4))}
		plain := saved(whole, "safetensors")
		files := map[string]string{
			"views.pt":        saved(views, "pth"),
			"whole.pt":        saved(whole, "pth"),
			"whole.npz":       saved(whole, "npz"),
			"safetensors.zip": archived(zip.Store, "model.safetensors", plain),
			"pickle.zip":      archived(zip.Store, "model.pkl", saved(whole, "pkl")),
			"gguf.zip":        archived(zip.Store, "model.gguf", saved(whole, "gguf")),
			"pt.zip":          archived(zip.Store, "model.pt", saved(views, "pth")),
			"zip.zip":         archived(zip.Store, "inner.zip", archived(zip.Store, "model.safetensors", plain)),
			"tar.zip":         archived(zip.Store, "inner.tar", tarredAs("model.safetensors", plain)),
			"pt.tar":          tarredAs("model.pt", saved(views, "pth")),
			"shards.zip": archived(zip.Store, "a.safetensors", plain,
				"model.safetensors.index.json", `{"weight_map":{"w":"a.safetensors"}}`),
		}
		firstRow := func(from ...*tensor.Tensor) (*tensor.Tensor, error) {
			values, err := tensor.Values[float32](check.Must(from[0].Slice(0, 0, 1)))
			if err != nil {
				return nil, err
			}
			return tensor.New(values, len(values))
		}
		rules := map[string][]record.Option{
			"Keep":    {record.Keep("w")},
			"Split":   {record.Split("w", 0, "top", "bottom"), record.Keep("top")},
			"columns": {record.Split("w", 1, "left", "right"), record.Keep("left")},
			"Unstack": {record.Unstack("w", "row.*"), record.Keep("row.0")},
			"Derive":  {record.Derive("first", firstRow, "w"), record.Keep("first")},
		}
		for name, file := range files {
			good, bad := onDisk(t, name, file), onDisk(t, name, flipMark(t, file))
			try := func(what string, call func(path string) error) {
				t.Run(name+" "+what, func(t *testing.T) {
					check.OK(t, call(good))
					check.Fails(t, call(bad), codec.ErrDamaged, "checksum mismatch", name)
				})
			}
			try("Load", func(path string) error {
				_, err := registry.Load(path)
				return err
			})
			for rule, opts := range rules {
				try(rule+" into tensors", func(path string) error { return record.Load(path, new(map[string]*tensor.Tensor), opts...) })
				try(rule+" into slices", func(path string) error { return record.Load(path, new(map[string][]float32), opts...) })
			}
			try("save", func(path string) error {
				f, err := registry.Open(path)
				if err != nil { // a small pickle's values are all read by then
					return err
				}
				defer f.Close()
				row := check.Must(check.Must(f.Tensor("w")).Slice(0, 0, 1))
				return registry.Write(io.Discard, row, codec.Format("npy"))
			})
		}
	}
}

func TestALoadVerifiesAMemberOfAnyFormat(t *testing.T) {
	loads := map[string]func(path string) error{
		"registry": func(path string) error {
			_, err := registry.Load(path, tight)
			return err
		},
		"record": func(path string) error { return record.Load(path, new(any), record.With(tight)) },
	}
	tried := map[string]int{}
	for _, f := range fixturesIn("npy", "npz", "pickle", "pth", "safetensors", "gguf", "matfile", "hdf5", "onnx", "textfile") {
		kind := filepath.Ext(f.name)
		if tried[kind] >= 3 && !*thorough && !strings.Contains(f.name, "zlib") || len(f.data) == 0 {
			continue
		}
		for _, method := range []uint16{zip.Store, zip.Deflate} {
			archive := archived(method, f.name, string(f.data))
			good, bad := onDisk(t, "a.zip", archive), onDisk(t, "a.zip", withWrongCRC(archive, string(f.data)))
			for name, load := range loads {
				if load(good) == nil {
					tried[kind]++
					t.Run(name+" "+f.name, func(t *testing.T) { check.Fails(t, load(bad), codec.ErrDamaged, "checksum mismatch") })
				}
			}
		}
	}
	if len(tried) < 10 {
		t.Errorf("only these were loaded: %v", tried)
	}
}

func TestALoadVerifiesADeflatedMemberThatItReadsInPart(t *testing.T) {
	contents := saved(marked(100_000), "npy")
	for name, file := range map[string]string{
		"a.npz": withWrongCRC(archived(zip.Deflate, "w.npy", contents), contents),
		"a.zip": withWrongCRC(archived(zip.Deflate, "w.pkl", saved(map[string]any{"w": marked(2)}, "pkl")+contents), saved(map[string]any{"w": marked(2)}, "pkl")+contents),
	} {
		err := record.Load(onDisk(t, name, file), new(map[string][]float32), record.Split("w", 0, "top", "bottom"), record.Keep("top"))
		check.Fails(t, err, codec.ErrDamaged, "checksum mismatch")
	}
}

func TestRecordVerifiesTheWeightsOfKeras(t *testing.T) {
	file := check.Must(os.ReadFile(filepath.Join(testdata, "hdf5", "model.keras")))
	weights := check.Must(check.Must(zip.NewReader(bytes.NewReader(file), int64(len(file)))).Open("model.weights.h5"))
	path := onDisk(t, "model.keras", withWrongCRC(string(file), string(check.Must(io.ReadAll(weights)))))
	check.Fails(t, record.Load(path, new(any)), codec.ErrDamaged, "checksum mismatch", "model.weights.h5")
}

func TestALoadLeavesOtherMembersAlone(t *testing.T) {
	fine, other := check.Must(tensor.New([]float32{5, 6}, 2)), marked(2)
	both := map[string]any{"fine": fine, "other": other}
	for name, file := range map[string]string{
		"a.pt":  saved(both, "pth"),
		"a.npz": saved(both, "npz"),
		"a.zip": archived(zip.Store,
			"a.safetensors", saved(map[string]any{"fine": fine}, "safetensors"),
			"b.safetensors", saved(map[string]any{"other": other}, "safetensors"),
			"model.safetensors.index.json", `{"weight_map":{"fine":"a.safetensors","other":"b.safetensors"}}`),
	} {
		var got map[string][]float32
		check.OK(t, record.Load(onDisk(t, name, flipMark(t, file)), &got, record.Keep("fine")))
		check.Equal(t, got, map[string][]float32{"fine": {5, 6}})
	}
}

func TestVerifyingCostsASliceNothingAndAnArchiveOnePass(t *testing.T) {
	const columns, slack = 1 << 20, 128 << 10
	file := archived(zip.Store, "model.safetensors", saved(map[string]any{"w": marked(columns)}, "safetensors"))
	counted := &check.CountingReader{ReaderAt: strings.NewReader(file)}
	f := check.Must(registry.OpenReaderAt(counted, int64(len(file))))
	defer f.Close()
	w := check.Must(f.Tensor("w"))
	atMost := func(what string, most int64) {
		if got := counted.Bytes(); got > most+slack {
			t.Errorf("after %s, %d bytes have been read; want about %d", what, got, most)
		}
	}
	check.Must(tensor.Values[float32](check.Must(w.Slice(0, 1, 2))))
	atMost("one row", 4*columns)
	check.OK(t, registry.Write(io.Discard, check.Must(w.Slice(0, 2, 4)), codec.Format("npy")))
	atMost("a save of two more", int64(len(file)))
}

func tarredAs(name, contents string) string {
	var file strings.Builder
	w := tar.NewWriter(&file)
	check.Must(0, w.WriteHeader(&tar.Header{Name: name, Size: int64(len(contents))}))
	check.Must(io.WriteString(w, contents))
	check.Must(0, w.Close())
	return file.String()
}
