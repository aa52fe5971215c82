package safety_test

import (
	"archive/zip"
	"bytes"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/record"
	"github.com/tensorio/tensorio/registry"
	"github.com/tensorio/tensorio/tensor"
)

// exercise reads data in every way, saves what it holds, and reads that again.
func exercise(t *testing.T, format string, data []byte) {
	as := []codec.Option{codec.Format(format), tight}
	hasObjects := false
	noteObjects := codec.OnGlobal(func(nested.Global, bool) error {
		hasObjects = true
		return nil
	})
	first := as
	if format == "yaml" {
		first = append([]codec.Option{noteObjects}, as...)
	}
	f, err := registry.OpenReaderAt(bytes.NewReader(data), int64(len(data)), first...)
	if checkKind(t, err); err != nil {
		_, err = registry.Read(bytes.NewReader(data), as...)
		checkKind(t, err)
		return
	}
	defer f.Close()
	want, err := listing(f.Walk, false)
	if checkKind(t, err); err != nil {
		_, err = registry.LoadBytes(data, as...)
		checkKind(t, err)
		return
	}
	for _, load := range []func() (any, error){
		func() (any, error) { return registry.LoadBytes(data, as...) },
		func() (any, error) { return registry.Read(bytes.NewReader(data), as...) },
	} {
		// A load also reads what no path leads to, and so may find more wrong.
		tree, err := load()
		if checkKind(t, err); err == nil {
			check.Equal(t, check.Must(listing(walkerOf(tree), false)), want)
		}
	}
	saved, err := written(f.Root(), as...)
	if checkKind(t, err); err != nil {
		return
	}
	got, err := openAndList(saved, false, codec.Format(format))
	if err != nil {
		t.Fatalf("what was saved does not load: %v", err)
	}
	if hasObjects { // which YAML saves as plain values
		return
	}
	if format == "npz" || format == "npy" || format == "hdf5" { // they make arrays of plain numbers too
		got = slices.DeleteFunc(got, func(line string) bool { return !slices.Contains(want, line) })
	}
	slices.Sort(got)
	slices.Sort(want)
	if !slices.Equal(got, want) {
		t.Errorf("saving changed the tensors %q to %q", want, got)
	}
	if strings.HasPrefix(format, "json") || format == "yaml" {
		check.Equal(t, check.Must(openAndList(saved, true, codec.Format(format))), check.Must(listing(f.Walk, true)))
	}
}

func fuzzFormat(f *testing.F, format string, folders []string, extensions ...string) {
	for _, seed := range fixturesIn(folders...) {
		if len(extensions) == 0 || slices.ContainsFunc(extensions, func(e string) bool { return strings.HasSuffix(seed.name, e) }) {
			f.Add(seed.data)
		}
	}
	f.Fuzz(func(t *testing.T, data []byte) { exercise(t, format, data) })
}

func FuzzPickle(f *testing.F) { fuzzFormat(f, "pickle", []string{"pickle", "joblib/plain"}) }
func FuzzPth(f *testing.F)    { fuzzFormat(f, "pth", []string{"pth"}) }
func FuzzNpy(f *testing.F)    { fuzzFormat(f, "npy", []string{"npy"}) }
func FuzzNpz(f *testing.F)    { fuzzFormat(f, "npz", []string{"npz"}) }
func FuzzMat(f *testing.F)    { fuzzFormat(f, "mat", []string{"matfile"}) }
func FuzzYAML(f *testing.F)   { fuzzFormat(f, "yaml", []string{"textfile"}, ".yaml", ".yml") }
func FuzzGGUF(f *testing.F)   { fuzzFormat(f, "gguf", []string{"gguf", "gguf_split"}) }
func FuzzSafetensors(f *testing.F) {
	fuzzFormat(f, "safetensors", []string{"safetensors"}, ".safetensors")
}

// FuzzCompressed covers every compressor, since the signature says which one it is.
func FuzzCompressed(f *testing.F) { fuzzFormat(f, "pickle.gz", []string{"joblib/compressed"}) }

func FuzzJSON(f *testing.F) {
	for _, seed := range fixturesIn("textfile") {
		f.Add(seed.data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, format := range []string{"json", "jsonl", "txt"} {
			exercise(t, format, data)
		}
	})
}

// FuzzCheckpointPickle goes behind the checksum, which stops FuzzPth from changing a zip's pickle.
func FuzzCheckpointPickle(f *testing.F) {
	for _, seed := range fixturesIn("pth") {
		archive, err := zip.NewReader(bytes.NewReader(seed.data), int64(len(seed.data)))
		if err != nil {
			continue
		}
		var pickled, storages []byte
		for _, member := range archive.File {
			if r, err := member.Open(); err == nil && strings.HasSuffix(member.Name, "/data.pkl") {
				pickled, _ = io.ReadAll(r)
			} else if err == nil && strings.Contains(member.Name, "/data/") {
				contents, _ := io.ReadAll(r)
				storages = append(append(storages, byte(len(contents))), contents...)
			}
		}
		f.Add(pickled, storages)
	}
	f.Fuzz(func(t *testing.T, pickled, storages []byte) {
		var file bytes.Buffer
		archive := zip.NewWriter(&file)
		add := func(name string, data []byte) {
			check.Must(check.Must(archive.CreateHeader(&zip.FileHeader{Name: name})).Write(data))
		}
		add("a/data.pkl", pickled)
		for key := int64(0); len(storages) > 0 && key < 32; key++ {
			end := min(1+int(storages[0]), len(storages))
			add("a/data/"+nested.Repr(key), storages[1:end])
			storages = storages[end:]
		}
		check.OK(t, archive.Close())
		exercise(t, "pth", file.Bytes())
	})
}

// FuzzRegistry covers the choice of a format, gzip, and the index of a sharded checkpoint.
func FuzzRegistry(f *testing.F) {
	folder := fstest.MapFS{}
	for _, seed := range fixturesIn("registry", "joblib", "safetensors") {
		folder[seed.name] = &fstest.MapFile{Data: seed.data}
		f.Add(seed.name, seed.data)
	}
	f.Fuzz(func(t *testing.T, name string, data []byte) {
		name = "x" + strings.Map(func(r rune) rune { return max('0', r) }, strings.ReplaceAll(name, ".", "~"))
		name = strings.ReplaceAll(name, "~", ".")
		folder[name] = &fstest.MapFile{Data: data}
		defer delete(folder, name)
		if opened, err := registry.Open(name, codec.FS(folder), tight); err == nil {
			_, _ = listing(opened.Walk, true) // a shard may be a folder, which is an error of no kind
			check.OK(t, opened.Close())
		}
		if tree, err := registry.Load(name, codec.FS(folder), tight); err == nil {
			_, err = written(tree, codec.Format("pkl.gz"), tight)
			checkKind(t, err)
		}
	})
}

type layer struct {
	Weight [][]float32 `tensor:"weight,transpose"`
	Bias   []float64   `tensor:"bias,optional,fallback=w"`
	Next   *layer      `tensor:",optional"`
}

type model struct {
	layer
	W      *tensor.Tensor `tensor:"w,shape=*x2"`
	Fixed  [2][2]int8
	Layers []layer
	Sparse map[int]layer
	Named  map[string]*tensor.Tensor
	Args   struct {
		LR    float32 `json:"lr"`
		Steps []uint16
		Name  *string
		When  time.Time
		Flag  bool
		Any   any
	}
}

func FuzzRecord(f *testing.F) {
	for _, seed := range fixturesIn("pickle", "pth", "safetensors") {
		f.Add(seed.data, uint8(0), "")
	}
	for i, text := range []string{
		`{"weight": [[1, 2]], "w": [[1, 2]], "fixed": [[1, 2], [3, 4]], "layers.0.weight": [[1]], "layers.2.next.weight": [[]]}`,
		`{"m": {"sparse": {"7": {"weight": [[1.5]]}}, "named.a.b": [1], "args": {"lr": 1, "steps": [1], "name": null, "any": {"a": []}}}}`,
		`{"m.args": {"when": "2024-01-31T00:00:00Z", "flag": true}, "m.layers": [{"Weight": [[1]], "BIAS": [2]}]}`,
	} {
		f.Add([]byte(text), uint8(3+4*i), "m")
	}
	f.Fuzz(func(t *testing.T, data []byte, flags uint8, key string) {
		tree, err := registry.LoadBytes(data, tight)
		if err != nil {
			if tree, err = registry.LoadBytes(data, codec.Format("json"), tight); err != nil {
				return
			}
		}
		opts := []record.Option{record.With(tight)}
		for bit, option := range []record.Option{
			record.AllowMissing(), record.AllowUnused(), record.TopLevelKey(key), record.CompactIndexes(),
			record.Remap(`^(\w)\.`, "${1}_."), record.Drop("bias"), record.ExactDTypes(), record.Debug(io.Discard),
		} {
			if flags>>bit&1 == 1 {
				opts = append(opts, option)
			}
		}
		for _, dst := range []any{new(model), new(map[string][]float32), new([]layer), new(any), new([][]complex64)} {
			err := record.Decode(tree, dst, opts...)
			if err == nil {
				_, err = record.Encode(dst, record.With(tight))
			}
			if !errors.As(err, new(*record.Error)) {
				checkKind(t, err)
			} else if strings.ContainsAny(err.Error(), "\x00\x1b\r") {
				t.Errorf("the error is unfit to print: %q", err)
			}
		}
	})
}
