package datafile_test

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/hdf5"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/record"
	"github.com/tensorio/tensorio/registry"
	"github.com/tensorio/tensorio/tensor"
	"github.com/tensorio/tensorio/tensortest"
)

const fixtures = "../../../testdata/datafile/"

func opened(t *testing.T, name string, opts ...codec.Option) *nested.Dict {
	f := check.Must(registry.Open(fixtures+name, opts...))
	t.Cleanup(func() { f.Close() })
	return f.Root().(*nested.Dict)
}

func spell(tree any, path string) string {
	v := check.Must(nested.Find(tree, path))
	t, ok := v.(*tensor.Tensor)
	switch {
	case !ok:
		return nested.Repr(v)
	case t.DType().Kind() == tensor.KindDateTime:
		return fmt.Sprint(t, check.Must(tensor.Times(t))[1].Format(time.DateOnly))
	}
	return fmt.Sprint(t, check.Must(tensor.Values[float64](t)))
}

// frames has the key of one and the same frame in each file.
var frames = map[string]string{"fixed.h5": "df", "table.h5": "df", "frame.pkl": "", "cells.h5ad": "obs", "cells.zarr.zip": "obs"}

func TestAFrameLoadsAsColumnsOrRows(t *testing.T) {
	type row struct {
		Price float64
		City  *string
		Open  bool
	}
	for name, key := range frames {
		var columns struct {
			Price []float32
			City  []*string
			N     []int
		}
		check.OK(t, record.Load(fixtures+name, &columns, record.TopLevelKey(key)))
		check.Equal(t, columns.Price, []float32{1.5, 2.5, 3.5})
		check.Equal(t, columns.City, []*string{new("Oslo"), nil, new("Łódź")})
		check.Equal(t, columns.N, []int{7, 8, 9})

		var rows []row
		check.OK(t, record.Load(fixtures+name, &rows, record.TopLevelKey(key)))
		check.Equal(t, rows, []row{{1.5, new("Oslo"), true}, {2.5, nil, false}, {3.5, new("Łódź"), true}})

		var strict struct{ City []string }
		check.Fails(t, record.Load(fixtures+name, &strict, record.TopLevelKey(key)), codec.ErrType, "city.1", "use a pointer")
	}
}

func TestAFrameHasOneMemberForEachColumn(t *testing.T) {
	for name, key := range frames {
		path := filepath.Join(t.TempDir(), "frame.npz")
		check.OK(t, registry.Save(path, check.Must(nested.Find(check.Must(registry.Load(fixtures+name)), key))))
		saved := check.Must(registry.Load(path)).(*nested.Dict)
		saved.Delete("_index") // AnnData's labels of the rows
		check.Equal(t, saved.Len(), 4)
		check.Equal(t, spell(saved, "city"), "['Oslo', nan, 'Łódź']")
	}
}

func TestValues(t *testing.T) {
	for _, c := range []struct{ file, path, want string }{
		{"fixed.h5", "days.@index", "datetime64[D][2]2024-02-29"},
		{"fixed.h5", "months.@index", "datetime64[M][2]2020-02-01"},
		{"table.h5", "months.@index", "datetime64[M][2]2020-02-01"},
		{"table.h5", "months.values", "float64[2] [0.5 1]"},
		{"fixed.h5", "levels.b.2", "int64[1] [2]"},
		{"fixed.h5", "levels.@index.levels.0", "['x']"},
		{"nested.h5", "a.b.c.city", "['Oslo', nan, 'Łódź']"},
		{"latin1.h5", "s.values", "['é']"},
		{"latin1.h5", "s.@index", "['ü']"},
		{"labels.pkl", "0.4", "int64[1] [2]"},
		{"labels.pkl", "1.-1 days +23:59:59", "int64[1] [2]"},
		{"labels.pkl", "2.2020Q2", "int64[1] [2]"},
		{"cells.h5ad", "X", "float32[3 2] [0 1 2 0 0 0]"},
		{"cells.zarr.zip", "layers.by_gene", "float32[3 2] [0 1 2 0 0 0]"},
		{"cells.zarr.zip", "obs._index", "['a', 'b', 'c']"},
		{"cells.zarr.zip", "raw", "None"},
		{"packed.h5", "kelvin", "float32[3] [270.5 NaN 272]"},
		{"packed2.zarr.zip", "kelvin", "float64[3] [270.5 NaN 272]"},
		{"packed3.zarr.zip", "kelvin", "float64[3] [270.5 NaN 272]"},
	} {
		check.Equal(t, spell(check.Must(registry.Load(fixtures+c.file)), c.path), c.want)
	}
}

func TestStoredAppliesNoConvention(t *testing.T) {
	check.Equal(t, spell(opened(t, "packed.h5", codec.Stored()), "kelvin"), "int16[3] [541 -99 544]")
	check.Equal(t, spell(opened(t, "cells.h5ad", codec.Stored()), "obs.city.codes"), "int8[3] [0 -1 1]")
	check.Equal(t, spell(opened(t, "netcdf4.nc", codec.Stored()), "count"), "int32[1] [7]")
}

func TestWhatCannotBeDecodedSparesItsNeighbours(t *testing.T) {
	root := opened(t, "bad_scale.h5")
	check.Equal(t, spell(root, "other"), "int64[1] [3]")
	_, err := registry.Load(fixtures + "bad_scale.h5")
	check.Fails(t, err, errors.ErrUnsupported, "bad_scale.h5", "kelvin", "scale_factor", "codec.Stored")
}

func TestThePicklesOfPyTablesAreSeen(t *testing.T) {
	for _, name := range []string{"calls_attribute.h5", "calls_after_nul.h5", "calls_array.h5", "calls_listed_atom.h5"} {
		for _, stored := range []codec.Option{nil, codec.Stored()} {
			_, err := registry.Open(fixtures+name, codec.KnownGlobalsOnly(), stored)
			check.Fails(t, err, errors.ErrUnsupported, name, "getcwd")
		}
	}
	check.Equal(t, opened(t, "latin1.h5", codec.KnownGlobalsOnly()).Len(), 1)

	_, err := registry.Open(fixtures+"calls_filters.h5", codec.KnownGlobalsOnly())
	check.Fails(t, err, errors.ErrUnsupported, "tables.Leaf")
	_, err = registry.Open(fixtures+"calls_damaged.h5", codec.KnownGlobalsOnly())
	check.Fails(t, err, codec.ErrDamaged, "note")
}

func TestAnotherFormatsHeaderCannotHideAPickle(t *testing.T) {
	userBlock := make([]byte, 512)
	copy(userBlock, "MATLAB 7.3 MAT-file")
	copy(userBlock[124:], "\x00\x02IM")
	path := filepath.Join(t.TempDir(), "upload.h5")
	check.OK(t, os.WriteFile(path, append(userBlock, check.Must(os.ReadFile(fixtures+"calls_attribute.h5"))...), 0o666))
	_, err := registry.Verify(path, codec.KnownGlobalsOnly())
	check.Fails(t, err, errors.ErrUnsupported, "getcwd")
}

func TestOnlyTextThatCallsNothingPassesForText(t *testing.T) {
	load := func(text string) error {
		var file bytes.Buffer
		check.OK(t, hdf5.Write(&file, nested.NewDict(), codec.WithMetadata(map[string]any{"note": text})))
		_, err := hdf5.LoadBytes(file.Bytes(), codec.KnownGlobalsOnly())
		return err
	}
	// Python accepts each of these starts.
	for _, start := range []string{"I0x10\n", "L1_0\n", "N(e", "N(u", "Np+1\n", "N(\x90", "U\x01.NNb"} {
		check.Fails(t, load(start+"cos\ngetcwd\n)R."), codec.ErrDamaged, "note")
		check.Fails(t, load(start+"Vos\nVgetcwd\n\x93)R."), codec.ErrDamaged, "note")
	}
	for _, prose := range []string{"0.", "Sea level, 1990–2020.", "Sea level\ninterpolated from\nbuoys\nand ships.", "Made in\nOslo\nin May."} {
		check.OK(t, load(prose))
	}
}

func TestASecondAttributeCannotHideAPickle(t *testing.T) {
	data := check.Must(os.ReadFile(fixtures + "packed.h5"))
	_, err := hdf5.LoadBytes(bytes.Replace(data, []byte("_FillValue"), []byte("units\x00\x00\x00\x00\x00"), 1))
	check.Fails(t, err, codec.ErrDamaged, "two attributes", "units")
}

func TestALoadDoesNotReadABareDimension(t *testing.T) {
	limits := codec.WithLimits(codec.Limits{ExpandedBytes: 64 << 10})
	check.Equal(t, spell(check.Must(registry.Load(fixtures+"long_dimension.nc", limits)), ""), "{}")
	_, err := registry.Load(fixtures+"long_dimension.nc", limits, codec.Stored())
	check.Fails(t, err, codec.ErrLimit, "ExpandedBytes")
}

func TestTextWithGapsIsSavedAsTwoArrays(t *testing.T) {
	for _, name := range []string{"any.h5", "any.zarr.zip"} {
		path, stored := saved(t, name, map[string]any{"city": []any{"Oslo", math.NaN(), "", nil}})
		check.Equal(t, spell(stored, "city.values"), "['Oslo', '', '', '']")
		check.Equal(t, spell(stored, "city.mask"), "bool[4] [0 1 0 1]")
		check.Equal(t, spell(check.Must(registry.Load(path)), "city"), "['Oslo', nan, '', nan]")
	}
}

// saved returns what a save of tree stores, in the format of the named fixture.
func saved(t *testing.T, name string, tree any) (path string, stored any) {
	path = filepath.Join(t.TempDir(), "copy.h5")
	if filepath.Ext(name) == ".zip" {
		path = filepath.Join(t.TempDir(), "copy.zarr")
	}
	check.OK(t, registry.Save(path, tree, codec.NoSync()))
	return path, check.Must(registry.Load(path, codec.Stored()))
}

func TestASaveWritesBackWhatWasStored(t *testing.T) {
	for _, name := range []string{"fixed.h5", "table.h5", "nested.h5", "cells.h5ad", "cells.zarr.zip", "packed.h5", "packed2.zarr.zip", "packed3.zarr.zip"} {
		want := opened(t, name, codec.Stored())
		if name == "table.h5" { // a search index is left out
			for _, tree := range []any{want, codec.Metadata(want)} {
				check.Must(nested.Find(tree, "df.meta.values_block_1.meta")).(*nested.Dict).Delete("_i_table")
			}
		}
		path, got := saved(t, name, opened(t, name))
		tensortest.AssertTree(t, got, want, tensortest.EqualNaN())
		tensortest.AssertTree(t, codec.Metadata(got), codec.Metadata(want), tensortest.EqualNaN())
		tensortest.AssertTree(t, check.Must(registry.Load(path)), opened(t, name), tensortest.EqualNaN())
	}
}

func TestASaveKeepsEdits(t *testing.T) {
	for _, name := range []string{"fixed.h5", "table.h5"} {
		root := opened(t, name)
		check.Must(nested.Find(root, "df.city")).(*nested.List).Items[1] = "Bergen"
		_, got := saved(t, name, root)
		check.Equal(t, spell(got, "df.city"), "['Oslo', 'Bergen', 'Łódź']")
		check.Equal(t, spell(codec.Metadata(got), "months.pandas_type")[:7], "'series") // which was not edited
	}

	cells := check.Must(registry.Load(fixtures + "cells.h5ad"))
	parts, _ := check.Must(nested.Find(cells, "X")).(*tensor.Tensor).Sparse()
	check.Must(tensor.View[float32](parts.Values))[0] = 9
	_, got := saved(t, "cells.h5ad", cells)
	check.Equal(t, spell(got, "X.data"), "float32[2] [9 2]")

	packed := opened(t, "packed.h5")
	check.Must(nested.Find(codec.Metadata(packed), "kelvin")).(*nested.Dict).Set("units", "kelvin")
	_, got = saved(t, "packed.h5", packed)
	check.Equal(t, spell(got, "kelvin"), "int16[3] [541 -99 544]")
	check.Equal(t, spell(codec.Metadata(got), "kelvin.units"), "'kelvin'")
}

func TestUnpackedValuesAreNotScaledAgain(t *testing.T) {
	for _, name := range []string{"packed.h5", "packed3.zarr.zip"} {
		replaced := opened(t, name)
		replaced.Set("kelvin", []float32{1, 2})
		path, _ := saved(t, name, replaced)
		check.Equal(t, spell(check.Must(registry.Load(path)), "kelvin"), "float32[2] [1 2]")

		path, _ = saved(t, name, check.Must(registry.Load(fixtures+name)))
		check.Contains(t, spell(check.Must(registry.Load(path)), "kelvin"), "[270.5 NaN 272]")
	}
}

func TestAnEditedCategoricalDoesNotReplaceItsSource(t *testing.T) {
	path, _ := saved(t, "cells.zarr.zip", opened(t, "cells.zarr.zip"))
	tree := check.Must(registry.Load(path))
	check.OK(t, registry.Save(path, tree))

	tree = check.Must(registry.Load(path))
	check.Must(nested.Find(tree, "obs.city")).(*nested.List).Items[1] = "Bergen"
	check.Fails(t, registry.Save(path, tree), fs.ErrExist, "categorical")
}

func TestTextIsReadWhenAskedFor(t *testing.T) {
	data := check.Must(os.ReadFile(fixtures + "table.h5"))
	path := filepath.Join(t.TempDir(), "table.h5")
	check.OK(t, os.WriteFile(path, data, 0o666))
	f := check.Must(registry.Open(path))
	check.OK(t, f.Close())
	_, err := nested.Find(f.Root(), "df.city")
	check.Fails(t, err, fs.ErrClosed, "table.h5")

	root := opened(t, "fixed.h5")
	var readers sync.WaitGroup
	got := make([]string, 8)
	for i := range got {
		readers.Go(func() { got[i] = spell(root, "df.city") })
	}
	readers.Wait()
	check.Equal(t, slices.Compact(got), []string{"['Oslo', nan, 'Łódź']"})
}

func TestACastKeepsNone(t *testing.T) {
	path := filepath.Join(t.TempDir(), "cast.zarr")
	check.OK(t, registry.Save(path, opened(t, "cells.zarr.zip"), codec.Densify(), codec.CastFloats(tensor.Float32), codec.NoSync()))
	check.Equal(t, spell(check.Must(registry.Load(path)), "raw"), "None")
}
