package record_test

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"errors"
	"math/big"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/record"
	"github.com/tensorio/tensorio/registry"
	"github.com/tensorio/tensorio/tensor"
)

const everyday = "../testdata/everyday/"

type point struct {
	X int
	Y float32
}

type everydayValues struct {
	Path, Here, Windows, Decimal, UUID, Device, CPU, Color string
	TorchDType, NumpyDType, NumpyType                      tensor.DType
	Level                                                  int
	Span                                                   time.Duration
	Summer                                                 string
	Floats                                                 []float32
	Longs                                                  []int
	Point                                                  []float64
	Raw                                                    map[string]int
}

func TestEverydayValues(t *testing.T) {
	want := everydayValues{
		"/data/run 1/a.txt", ".", `C:\data\a.txt`, "1.10", "02345678-1234-5678-9abc-567812345678", "cuda:1", "cpu", "red",
		tensor.BF16, tensor.Float32, tensor.Int16, 3, -24*time.Hour + 30*time.Second + 5*time.Microsecond,
		"2024-07-01T12:00:00+02:00", []float32{1.5, -2}, []int{1, -2}, []float64{1, 2.5}, map[string]int{"name": 7},
	}
	for _, name := range []string{"values0.pkl", "values2.pkl", "values5.pkl", "values.pt"} {
		got := everydayValues{Floats: make([]float32, 5)}
		check.OK(t, record.Load(everyday+name, &got))
		check.Equal(t, got, want)

		other := loaded[struct {
			Decimal    float64
			TorchDType *string
			UUID       struct{ Int big.Int }
			Summer     time.Time
			Floats     *tensor.Tensor
			Point      point
			Raw        struct{ Name int }
			Path       any
		}](t, everyday+name)
		check.Equal(t, other.Decimal, 1.1)
		check.Equal(t, *other.TorchDType, "torch.bfloat16")
		check.Equal(t, other.UUID.Int.Text(16), "2345678123456789abc567812345678")
		check.Equal(t, other.Summer.Location().String(), "Europe/Paris")
		check.Equal(t, floats(other.Floats), want.Floats)
		check.Equal(t, other.Point, point{1, 2.5})
		check.Equal(t, other.Raw.Name, 7)
		check.Equal(t, other.Path.(*nested.Object).Class.Name, "PosixPath")
		check.Equal(t, loaded[map[string]string](t, everyday+name, record.Keep("^uuid")), map[string]string{"uuid": want.UUID})

		check.Fails(t, record.Load(everyday+name, new(struct{ Point struct{ X, Y, Z float64 } })), codec.ErrShape, "2 items", "3 fields")
		check.Fails(t, record.Load(everyday+name, new(struct{ Span int })), codec.ErrType, "timedelta")

		tree := check.Must(registry.Load(everyday + name)).(*nested.Dict)
		tree.Delete([]byte("raw")) // JSON has no bytes
		tree.Set("raw", dict("name", int64(7)))
		for _, text := range []string{"values.json", "values.yaml"} {
			check.Equal(t, loaded[everydayValues](t, saved(t, text, tree)), want)
		}
	}
}

func TestNamedZones(t *testing.T) {
	got := loaded[struct {
		Dates []time.Time
		Texts []string
	}](t, everyday+"zones.pkl")
	check.Equal(t, len(got.Dates), 7)
	for i, date := range got.Dates {
		check.Equal(t, date.Format("2006-01-02T15:04:05-07:00"), got.Texts[i])
	}
}

func TestDurationFromText(t *testing.T) {
	check.Equal(t, decoded[[]time.Duration](t, list("30s", "1h30m", int64(5))), []time.Duration{30 * time.Second, 90 * time.Minute, 5})
	check.Fails(t, failure[time.Duration]("soon"), codec.ErrType, `"soon"`)
}

func TestNamedTuples(t *testing.T) {
	pair := func(items ...any) *nested.Object {
		return &nested.Object{Class: nested.Global{Module: "m", Name: "Pair"}, Construction: nested.Allocated, Args: items}
	}
	path := saved(t, "pair.pt", pair(vector(1, 2), vector(3)))
	type output struct{ Logits, Hidden []float32 }
	check.Equal(t, loaded[output](t, path), output{[]float32{1, 2}, []float32{3}})
	check.Equal(t, loaded[[][]float32](t, path), [][]float32{{1, 2}, {3}})

	type endless []endless
	inner := list()
	loop := pair(inner, inner)
	inner.Items = []any{loop}
	check.Fails(t, failure[endless](loop), codec.ErrLimit)
	check.Fails(t, registry.Save(filepath.Join(t.TempDir(), "loop.json"), loop), codec.ErrType, "contains itself")
}

func TestSciPySparse(t *testing.T) {
	want := [][]float32{{0, 1, 0, 2}, {3, 0, 0, 0}}
	all := loaded[map[string][][]float32](t, everyday+"sparse.pkl")
	for _, name := range []string{"csr", "csc", "coo", "bsr", "twice"} {
		check.Equal(t, all[name], want)
		check.Equal(t, loaded[[][]float32](t, everyday+name+".npz"), want)
		for _, got := range []*tensor.Tensor{
			loaded[*tensor.Tensor](t, everyday+name+".npz"),
			loaded[*tensor.Tensor](t, everyday+"sparse.pkl", record.TopLevelKey(name)),
		} {
			if _, isSparse := got.Sparse(); !isSparse {
				t.Errorf("%s: got the dense %v, want a sparse tensor", name, got)
			}
			check.Equal(t, floats(got), []float32{0, 1, 0, 2, 3, 0, 0, 0})
		}
	}
	parts := loaded[struct{ Data []float32 }](t, everyday+"csr.npz", record.AllowUnused())
	check.Equal(t, parts.Data, []float32{1, 2, 3})

	state := nested.NewDict(nested.Entry{Key: "_shape", Value: nested.Tuple{int64(1), int64(1)}})
	lists := &nested.Object{Class: nested.Global{Module: "scipy.sparse._lil", Name: "lil_matrix"}, State: state}
	check.Fails(t, record.Decode(lists, new([][]float32)), errors.ErrUnsupported, "tocsr()")
}

func TestOneStructIsASliceOfOne(t *testing.T) {
	type run struct {
		LR   float64
		Name string
	}
	check.Equal(t, loaded[struct{ Runs []run }](t, everyday+"struct.mat").Runs, []run{{0.5, "a"}})
	check.Fails(t, failure[[]weight](dict("other", int64(1)), record.AllowMissing()), codec.ErrType, "needs the keys 0, 1")
}

func TestStructuredArrays(t *testing.T) {
	type box struct{ W float64 }
	type row struct {
		ID   int32
		Name string
		XY   [2]float32
		OK   bool
		Box  box
	}
	want := []row{{1, "ann", [2]float32{1, 2}, true, box{0.5}}, {2, "zoë", [2]float32{3, 4}, false, box{1.5}}}
	const path = everyday + "records.npy"
	check.Equal(t, loaded[[]row](t, path), want)

	rows := check.Must(registry.Load(path)).(*tensor.Tensor)
	packed := filepath.Join(t.TempDir(), "rows.npz")
	check.OK(t, registry.Save(packed, dict("rows", rows), codec.Compress()))
	check.Equal(t, loaded[struct{ Rows []row }](t, packed).Rows, want)
	check.OK(t, registry.Save(packed, dict("rows", rows)))
	corrupt(t, packed, rows)
	check.Fails(t, record.Load(packed, new(struct{ Rows []row })), codec.ErrDamaged)

	type columns struct {
		ID  []int
		XY  [][]float64
		Box []box
	}
	var report record.Report
	check.Equal(t, loaded[columns](t, path, record.ReportTo(&report)), columns{[]int{1, 2}, [][]float64{{1, 2}, {3, 4}}, []box{{0.5}, {1.5}}})
	check.Equal(t, []string{report.Notes[0].Key, report.Notes[1].Key}, []string{"name", "ok"})
	check.Fails(t, record.Load(path, new([]struct{ Age int })), codec.ErrNotFound, "age")
	check.Fails(t, record.Load(path, new([]struct{ XY float32 })), codec.ErrShape, "each row")

	out := filepath.Join(t.TempDir(), "rows.npy")
	check.OK(t, record.Save(out, want))
	check.Equal(t, check.Must(os.ReadFile(out)), check.Must(os.ReadFile(everyday+"packed.npy")))

	type event struct {
		At   time.Time
		Took time.Duration
	}
	for _, events := range [][]event{{{time.Unix(5, 0).UTC(), time.Second}}, {}} {
		check.OK(t, record.Save(out, events))
		check.Equal(t, loaded[[]event](t, out), events)
	}
}

// level is a word in JSON.
type level int

func (l *level) UnmarshalJSON(text []byte) error {
	if !bytes.Equal(text, []byte(`"high"`)) {
		return errors.New("no such level")
	}
	*l = 9
	return nil
}

func TestUnmarshalJSON(t *testing.T) {
	type config struct {
		Extra json.RawMessage
		Level level
	}
	got := loaded[config](t, written(t, "c.yaml", "extra: {a.b: [1, 2.0], c: x}\nlevel: high\n"))
	check.Equal(t, got, config{json.RawMessage(`{"a.b": [1, 2.0], "c": "x"}`), 9})
	for _, name := range []string{"c.json", "c.pt"} {
		path := filepath.Join(t.TempDir(), name)
		check.OK(t, record.Save(path, got))
		check.Equal(t, loaded[config](t, path), got)
	}
	check.Fails(t, failure[level]("low"), codec.ErrType, "no such level")
	check.Equal(t, decoded[map[string]json.RawMessage](t, dict("a", dict("b", true))), map[string]json.RawMessage{"a": []byte(`{"b": true}`)})
}

// port and activation have methods that check their values.
type (
	port       int
	activation string
)

func (p *port) UnmarshalJSON(text []byte) error {
	if err := json.Unmarshal(text, (*int)(p)); err != nil || *p > 0 {
		return err
	}
	return errors.New("a port is positive")
}

func (a *activation) UnmarshalJSON(text []byte) error {
	if string(text) != `"relu"` {
		return errors.New("no such activation")
	}
	*a = "relu"
	return nil
}

func TestARefusalByUnmarshalJSONStands(t *testing.T) {
	check.Equal(t, decoded[port](t, int64(80)), 80)
	check.Fails(t, failure[port](int64(-1)), codec.ErrType, "a port is positive")
	check.Fails(t, failure[map[string]activation](dict("act", "rleu")), codec.ErrType, "act", "no such activation")
}

// hinted returns the options that the hint of err names.
func hinted(t *testing.T, err error) (opts []record.Option) {
	t.Helper()
	for _, call := range regexp.MustCompile("(Remap|Drop)\\(`(.*?)`").FindAllStringSubmatch(strings.Join(reportOf(t, err).Hints, ""), -1) {
		if call[1] == "Remap" {
			opts = append(opts, record.Remap(call[2], ""))
		} else {
			opts = append(opts, record.Drop(call[2]))
		}
	}
	return opts
}

func TestHintsForWrappers(t *testing.T) {
	type config struct {
		Cfg struct {
			LR    float64
			Model struct{ Sizes []int }
		}
	}
	const path = everyday + "omegaconf.pkl"
	cure := hinted(t, record.Load(path, new(config)))
	got := loaded[config](t, path, cure[0])
	check.Equal(t, got.Cfg.LR, 0.5)
	check.Equal(t, got.Cfg.Model.Sizes, []int{1, 2})
	asMap := loaded[struct{ Model map[string][]int }](t, path, record.TopLevelKey("cfg"), cure[0], cure[1])
	check.Equal(t, asMap.Model, map[string][]int{"sizes": {1, 2}})

	type model struct{ Layers []weight }
	tree := dict("layers.0._orig_mod.weight", vector(1), "layers.1._orig_mod.weight", vector(2))
	check.Equal(t, decoded[model](t, tree, hinted(t, failure[model](tree))...), model{[]weight{{[]float32{1}}, {[]float32{2}}}})
}

type twoFields struct{ A, B int }

func (f *twoFields) UnmarshalTree(tree any) error {
	type plain twoFields
	return record.Decode(tree, (*plain)(f))
}

func TestUnmarshalTreeKeepsLineBreaks(t *testing.T) {
	for _, tree := range []any{dict("x", int64(1)), dict("x", vector(1))} {
		err := failure[struct{ V twoFields }](dict("v", tree))
		check.Fails(t, err, codec.ErrNotFound, "\n    missing \"a\"", "\n    missing \"b\"")
	}
}

func TestViewsOfAMappingAreReplaced(t *testing.T) {
	f := check.Must(registry.Open(saved(t, "old.safetensors", dict("w", vector(1, 2))), codec.Mmap()))
	defer f.Close()
	view, err := tensor.View[float32](check.Must(f.Tensor("w")))
	if err != nil {
		t.Skip("this system maps no files:", err)
	}
	own := make([]float32, 2)
	m := struct {
		Flat, Own []float32
		Rows      [][]float32
		Wrapped   *tensor.Tensor
	}{view, own, [][]float32{view}, check.Must(tensor.New(view))}
	path := saved(t, "new.safetensors", dict("flat", vector(3, 4), "own", vector(5, 6), "rows", ramp(1, 2), "wrapped", vector(7, 8)))
	check.OK(t, record.Load(path, &m))
	check.Equal(t, [][]float32{view, m.Flat, own, m.Rows[0], floats(m.Wrapped)}, [][]float32{{1, 2}, {3, 4}, {5, 6}, {0, 1}, {7, 8}})
}

func TestPytzZones(t *testing.T) {
	// From pytz itself: midnight in Europe/Paris, utc, FixedOffset(-90) and Etc/GMT+5.
	const pickled = "800495d1000000000000005d94288c086461746574696d65948c086461746574696d65949394430a07e80701000000000000948c047079747a948c02" +
		"5f70949394288c0c4575726f70652f5061726973944d201c4d100e8c04434553549474945294869452946803430a07e807010000000000009468058c" +
		"045f555443949394295294869452946803430a07e807010000000000009468058c0b46697865644f66667365749493944aa6ffffff85945294869452" +
		"946803430a07e807010000000000009468078c094574632f474d542b35948594529486945294652e"
	path := written(t, "pytz.pkl", string(check.Must(hex.DecodeString(pickled))))
	check.Equal(t, loaded[[]string](t, path), []string{
		"2024-07-01T00:00:00+02:00", "2024-07-01T00:00:00+00:00", "2024-07-01T00:00:00-01:30", "2024-07-01T00:00:00-05:00",
	})
}

func TestSciPyDiagonals(t *testing.T) {
	check.Equal(t, loaded[[][]int](t, everyday+"diagonals.npz"), [][]int{{5, 0, 3, 0, 0}, {9, 6, 0, 4, 0}, {0, 10, 7, 0, 0}})
}
