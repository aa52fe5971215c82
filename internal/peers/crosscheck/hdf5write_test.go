package crosscheck

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/hdf5"
	"github.com/tensorio/tensorio/internal/peers/python"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/pickle"
	"github.com/tensorio/tensorio/tensor"
	"github.com/tensorio/tensorio/tensortest"
)

// hdf5Trees makes random trees, and their attributes.
type hdf5Trees struct{ *rand.Rand }

var h5pyDTypes = []tensor.DType{
	"bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64", "float16", "float32", "float64",
	"complex64", "complex128", "S5", "V3", "datetime64[ms]", "timedelta64[2D]",
	`record6{"a":int16*2@0,"é":uint8@4,"s":S1@5}`, `record308{"wide":float32*3*25@0,"z":complex64@300}`,
}

func (g hdf5Trees) oneOf(choices ...int) int { return choices[g.IntN(len(choices))] }

func (g hdf5Trees) tensor(d tensor.DType, shape ...int) *tensor.Tensor {
	size, most := d.Size(), g.oneOf(2, 256)
	for _, n := range shape {
		size *= n
	}
	if d == tensor.Bool {
		most = 2
	}
	data := make([]byte, size)
	for i := range data {
		data[i] = byte(g.IntN(most))
	}
	return check.Must(tensor.FromBytes(d, data, shape...))
}

// shape returns one of at most that many elements.
func (g hdf5Trees) shape(most int) (shape []int) {
	for range g.IntN(5) {
		n := g.oneOf(1, 1+g.IntN(min(most, 5)), 1+g.IntN(most))
		shape, most = append(shape, n), most/n
	}
	if g.IntN(15) == 0 {
		shape = append(shape, 0)
	}
	g.Shuffle(len(shape), func(i, j int) { shape[i], shape[j] = shape[j], shape[i] })
	return shape
}

func (g hdf5Trees) text() string {
	return strings.Repeat("aé日 ", g.oneOf(0, 1, 1, 2, 8, 8, 600, 10_000))
}

// value returns a dataset or an attribute of about that many bytes at most.
func (g hdf5Trees) value(bytes int) any {
	d := h5pyDTypes[g.IntN(len(h5pyDTypes))]
	switch g.IntN(14) {
	case 0:
		return g.text()
	case 1:
		return nested.NewList(nested.NewList(g.text(), g.text()), nested.NewList(g.text(), g.text()))
	case 2:
		return check.Must(tensor.FromStrings([]string{"é", "", "three"}, 3, 1))
	case 3:
		return nested.NewList(g.tensor(tensor.Int32, g.IntN(3)), g.tensor(tensor.Int32, 1+g.IntN(bytes/4)))
	case 4:
		return []any{nil, true, g.Int64(), g.NormFloat64(), complex(1, g.Float64()), nested.NewList()}[g.IntN(6)]
	}
	return g.tensor(d, g.shape(1+bytes/d.Size())...)
}

func (g hdf5Trees) name(i int) string {
	return fmt.Sprint([]string{"w", "é ", "..", strings.Repeat("n", 300)}[g.oneOf(0, 0, 0, 1, 2, 3)], g.IntN(100), "_", i)
}

func (g hdf5Trees) attributes(count int) *nested.Dict {
	d := new(nested.Dict)
	for i := range count {
		d.Set("@"+g.name(i), g.value(g.oneOf(40, 40, 40, 200_000/count)))
	}
	if count > 1 {
		d.Set("doomed attribute", g.text())
	}
	return d
}

func (g hdf5Trees) group(depth int) (tree, metadata *nested.Dict) {
	tree, metadata = new(nested.Dict), g.attributes(g.oneOf(0, 0, 1, 3, 9, 150))
	count := g.oneOf(0, 2, 5, 9, 9, 64, 100)
	for i := range count {
		var child any
		attributes := g.attributes(g.oneOf(0, 0, 0, 1, 4))
		if depth > 0 && g.IntN(count) < 2 {
			child, attributes = g.group(depth - 1)
		} else {
			child = g.value(g.oneOf(100, 100, 8<<20/count))
		}
		names := []string{g.name(i)}
		if i == 1 {
			names = append(names, "doomed", "again") // hard links
		}
		for _, name := range names {
			tree.Set(name, child)
			metadata.Set(name, attributes)
		}
	}
	if g.IntN(3) == 0 {
		tree.Set(strings.Repeat("long", 20_000), g.text())
	}
	return tree, metadata
}

// underEachHDF5 runs a test with both Pythons, which have different releases of the HDF5 library.
func underEachHDF5(t *testing.T, test func(t *testing.T)) {
	for _, variable := range []string{"TENSORIO_PYTHON", "TENSORIO_ARRAYS_PYTHON"} {
		t.Run(variable, func(t *testing.T) {
			t.Setenv("TENSORIO_PYTHON", os.Getenv(variable))
			test(t)
		})
	}
}

func TestH5pyReadsOurFilesAndAddsToThem(t *testing.T) {
	underEachHDF5(t, func(t *testing.T) {
		folder := t.TempDir()
		before := map[string]any{}
		for seed := range *hdf5Seeds {
			g := hdf5Trees{rand.New(rand.NewPCG(uint64(seed), 4))}
			tree, metadata := g.group(2)
			if seed == 0 { // B-trees of three levels
				for i := range 5000 {
					tree.Set(fmt.Sprint("many", i), int64(i))
				}
				metadata = g.attributes(4000)
			}
			compressed := seed%2 == 1
			stem := filepath.Join(folder, fmt.Sprint(seed))
			check.OK(t, pickle.Save(stem+".pkl", []any{tree, metadata, compressed}, codec.NoSync()))
			opts := []codec.Option{codec.NoSync()}
			if codec.SetMetadata(tree, "hdf5", metadata); compressed {
				opts = append(opts, codec.Compress())
			}
			check.OK(t, hdf5.Save(stem+".h5", tree, opts...))
			before[stem+".h5"] = check.Must(hdf5.Load(stem + ".h5"))
		}
		_, err := python.Run(t.Context(), "hdf5write.py", "trees", folder)
		check.OK(t, err)
		for path, old := range before {
			edited := check.Must(hdf5.Load(path))
			compareEdited(t, edited, old)
			compareEdited(t, codec.Metadata(edited), codec.Metadata(old))
			added, _ := nested.Lookup(codec.Metadata(edited), "+0")
			check.Equal(t, added, "text 0")
			check.Equal(t, tensortest.Values[int64](t, path, "+0"), []int64{0})
		}
	})
}

// compareEdited wants all of old that h5py did not delete, and otherwise only what it added.
func compareEdited(t *testing.T, edited, old any) {
	leaves := func(tree any) map[string]string {
		found := map[string]string{}
		check.OK(t, nested.Walk(tree, func(path string, leaf any) error {
			_, empty := leaf.(*nested.Dict)
			x, isTensor := leaf.(*tensor.Tensor)
			_, number, added := strings.Cut(path, "+")
			switch {
			case empty || strings.Contains(path, "doomed"):
			case added && isTensor:
				values := check.Must(tensor.Values[int](x))
				check.Equal(t, fmt.Sprint(values[len(values)-1]), number)
			case added:
				check.Equal(t, leaf, any("text "+number))
			case isTensor:
				found[path] = x.String() + string(check.Must(tensor.Bytes(x)))
			default:
				found[path] = fmt.Sprint(leaf)
			}
			return nil
		}))
		return found
	}
	if !maps.Equal(leaves(edited), leaves(old)) {
		t.Error("h5py's additions changed other values")
	}
}

func TestH5pyReadsAChunkIndexOfThreeLevels(t *testing.T) {
	const count, width = 2100, 256<<10 + 1 // two chunks to a row, the second of them padded
	rows := check.Must(tensor.Compute([]int{count, width}, 1, func(*tensor.Pass) (tensor.Fill[uint8], error) {
		return func(dst []uint8, first int64) error {
			for i := range dst {
				dst[i] = uint8((first + int64(i)) / 1000 % 251)
			}
			return nil
		}, nil
	}))
	path := filepath.Join(t.TempDir(), "large.h5")
	check.OK(t, hdf5.Save(path, map[string]any{"rows": rows}, codec.Compress(), codec.NoSync()))
	_, err := python.Run(t.Context(), "hdf5write.py", "large", path)
	check.OK(t, err)
	f := check.Must(hdf5.Open(path))
	defer f.Close()
	row := func(x *tensor.Tensor, i int) []byte { return check.Must(tensor.Bytes(check.Must(x.Slice(0, i, i+1)))) }
	edited := check.Must(f.Tensor("rows"))
	for i := 0; i < count; i += 50 {
		want := row(rows, i)
		for k := 0; k < width && i%100 == 0; k++ {
			want[k] = byte(k)
		}
		if !slices.Equal(row(edited, i), want) {
			t.Fatalf("row %d is wrong", i)
		}
	}
}
