package datafile_test

import (
	"math"
	"path/filepath"
	"testing"
	"time"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/record"
	"github.com/tensorio/tensorio/registry"
	"github.com/tensorio/tensorio/tensor"
	"github.com/tensorio/tensorio/tensortest"
)

func TestAttributesFollowTheirValues(t *testing.T) {
	for _, name := range []string{"a.h5", "a.zarr"} {
		path := filepath.Join(t.TempDir(), name)
		tree := map[string]any{"x": []int{1}, "y": []int{2}, "secret": []int{3}, "g": map[string]any{"a": []int{4}, "b": []int{5}}}
		attributes := map[string]string{"x.of": "x", "y.of": "y", "secret.of": "secret", "g.of": "g", "g.a.of": "a", "g.b.of": "b", "of": "root"}
		check.OK(t, registry.Save(path, tree, codec.WithMetadata(attributes), codec.NoSync()))
		loaded := check.Must(registry.Load(path))
		swap := []record.Option{record.Remap("^x$", "t"), record.Remap("^y$", "x"), record.Remap("^t$", "y")}
		selected := check.Must(record.Select(loaded, append(swap, record.Remap(`^g\.`, "h."), record.Remap(`^h\.b$`, "b"), record.Drop("secret"))...))
		path = filepath.Join(t.TempDir(), name)
		check.OK(t, registry.Save(path, selected, codec.NoSync()))

		got := map[string]any{}
		check.OK(t, nested.Walk(codec.Metadata(check.Must(registry.Load(path))), func(path string, v any) error {
			got[path] = v
			return nil
		}))
		check.Equal(t, got, map[string]any{"y.of": "x", "x.of": "y", "h.of": "g", "h.a.of": "a", "b.of": "b", "of": "root"})
		check.Equal(t, spell(codec.Metadata(loaded), "secret.of"), "'secret'")
	}
}

func TestAnnDataNamesTheColumnsThatAreLeft(t *testing.T) {
	for _, name := range []string{"cells.h5ad", "cells.zarr.zip"} {
		_, got := saved(t, name, check.Must(record.Select(opened(t, name), record.Drop(`^obs\.n$`), record.Remap("price", "cost"))))
		check.Equal(t, spell(codec.Metadata(got), "obs.column-order"), "['city', 'open', 'cost']")
		check.Equal(t, spell(codec.Metadata(got), "obs.cost.encoding-type"), "'array'")
		check.Equal(t, spell(codec.Metadata(got), "obs.city.encoding-type"), "'categorical'")

		_, got = saved(t, name, check.Must(record.Select(opened(t, name), record.Drop(`^obs\._index`))))
		check.Equal(t, spell(codec.Metadata(got), "obs.encoding-type"), "'dict'")
	}
}

func TestACastKeepsTheFormOfTextAndOfSparseMatrices(t *testing.T) {
	path := filepath.Join(t.TempDir(), "cells.h5ad")
	check.OK(t, registry.Save(path, opened(t, "cells.h5ad"), codec.CastFloats(tensor.Float64), codec.NoSync()))
	got := check.Must(registry.Load(path, codec.Stored()))
	check.Equal(t, spell(got, "X.data"), "float64[2] [1 2]")
	check.Equal(t, spell(codec.Metadata(got), "obs.city.encoding-type"), "'categorical'")
}

func TestAPointerInARowIsNilForAMissingValue(t *testing.T) {
	frame := check.Must(nested.Find(opened(t, "fixed.h5"), "df")).(*nested.Dict)
	day := time.Date(2024, 2, 29, 0, 0, 0, 0, time.UTC)
	frame.Set("price", check.Must(tensor.New([]float64{0, math.NaN(), 2})))
	frame.Set("day", check.Must(tensor.FromTimes([]time.Time{day, {}, day})))
	frame.Set("wait", check.Must(check.Must(tensor.New([]int64{0, int64(tensor.NaT), 1})).Reinterpret("timedelta64[ns]")))
	type row struct {
		Price *float32
		Day   *time.Time
		Wait  *time.Duration
		N     *int
	}
	var rows []row
	check.OK(t, record.Decode(frame, &rows))
	check.Equal(t, rows[:2], []row{{new(float32(0)), &day, new(time.Duration(0)), new(7)}, {N: new(8)}})
}

func at(tree any, path string) any { return check.Must(nested.Find(tree, path)) }

func TestARenamedValueKeepsItsStoredForm(t *testing.T) {
	for _, c := range []struct{ name, from, to, part string }{
		{"fixed.h5", "df", "shop", "block0_values"},
		{"table.h5", "df", "a.shop", "table"},
		{"cells.h5ad", "X", "layers.counts", "indptr"},
		{"cells.h5ad", "obs.city", "obs.town", "codes"},
		{"cells.zarr.zip", "obs.city", "obs.town", "codes"},
	} {
		tree := opened(t, c.name)
		path, got := saved(t, c.name, check.Must(record.Select(tree, record.Remap("^"+c.from+`\b`, c.to))))
		tensortest.AssertTree(t, at(got, c.to+"."+c.part), at(opened(t, c.name, codec.Stored()), c.from+"."+c.part))
		tensortest.AssertTree(t, at(check.Must(registry.Load(path)), c.to), at(tree, c.from), tensortest.EqualNaN())
	}
}

func TestAValueTakesItsStoredFormIntoAnotherTree(t *testing.T) {
	for name, key := range map[string]string{"fixed.h5": "df", "cells.h5ad": "X", "cells.zarr.zip": "X", "packed.h5": "kelvin"} {
		want := at(opened(t, name), key)
		path, got := saved(t, name, map[string]any{"mine": want})
		tensortest.AssertTree(t, got, map[string]any{"mine": at(opened(t, name, codec.Stored()), key)}, tensortest.EqualNaN())
		tensortest.AssertTree(t, check.Must(registry.Load(path)), map[string]any{"mine": want}, tensortest.EqualNaN())
	}
}

func TestNewAttributesLeavePackedValuesPacked(t *testing.T) {
	for name, copied := range map[string]string{"packed.h5": "copy.h5", "packed3.zarr.zip": "copy.zarr"} {
		path := filepath.Join(t.TempDir(), copied)
		check.OK(t, registry.Save(path, opened(t, name), codec.WithMetadata(map[string]any{"kelvin": map[string]any{"units": "kelvin"}})))
		got := check.Must(registry.Load(path))
		check.Contains(t, spell(got, "kelvin"), "[270.5 NaN 272]")
		check.Equal(t, spell(codec.Metadata(got), "kelvin.units"), "'kelvin'")
	}
}

func TestAValueThatOutlivesItsFileIsSavedAsItIs(t *testing.T) {
	f := check.Must(registry.Open(fixtures + "cells.h5ad"))
	kept := check.Must(record.Select(f.Root(), record.Keep("^obs.city")))
	want := spell(kept, "obs.city")
	check.OK(t, f.Close())
	path, _ := saved(t, "cells.h5ad", kept)
	check.Equal(t, spell(check.Must(registry.Load(path)), "obs.city"), want)
}

func TestAValueIsNotDecodedByTheAttributesOfTheOneThatItReplaces(t *testing.T) {
	for name, copied := range map[string]string{"packed.h5": "copy.h5", "packed3.zarr.zip": "copy.zarr"} {
		path := filepath.Join(t.TempDir(), copied)
		check.OK(t, registry.Save(path, opened(t, name), codec.WithMetadata(map[string]any{"kelvin._FillValue": -1.0})))
		check.Contains(t, spell(check.Must(registry.Load(path)), "kelvin"), "[270.5 NaN 272]")
	}
	for _, name := range []string{"cells.h5ad", "cells.zarr.zip"} {
		tree := opened(t, name)
		obs := at(tree, "obs").(*nested.Dict)
		obs.Set("_index", at(obs, "city"))
		tree.Set("var", at(tree, "X"))
		path, got := saved(t, name, tree)
		check.Equal(t, spell(codec.Metadata(got), "obs._index.encoding-type"), "'categorical'")
		tensortest.AssertTree(t, check.Must(registry.Load(path)), tree, tensortest.EqualNaN())
	}
}

func TestACastUnpacksEvenToTheTypeThatTheValuesHave(t *testing.T) {
	path := filepath.Join(t.TempDir(), "copy.h5")
	check.OK(t, registry.Save(path, map[string]any{"k": at(opened(t, "packed.h5"), "kelvin")}, codec.CastFloats(tensor.Float32)))
	check.Equal(t, spell(check.Must(registry.Load(path, codec.Stored())), "k"), "float32[3] [270.5 NaN 272]")
}

func TestAGroupOrAFrameKeepsItsFormAsTheRootOfASave(t *testing.T) {
	_, got := saved(t, "cells.h5ad", at(opened(t, "cells.h5ad"), "obs"))
	check.Equal(t, spell(codec.Metadata(got), "city.encoding-type"), "'categorical'")
	_, got = saved(t, "fixed.h5", at(opened(t, "fixed.h5"), "df"))
	check.Equal(t, spell(codec.Metadata(got), "pandas_type"), "'frame'")
}

func TestACastFrameKeepsItsLabelsAndItsOwnAttributes(t *testing.T) {
	path := filepath.Join(t.TempDir(), "copy.h5")
	check.OK(t, registry.Save(path, opened(t, "noted.h5"), codec.CastFloats(tensor.Float32)))
	got := check.Must(registry.Load(path))
	check.Equal(t, spell(got, "df.0.1")+spell(got, "df.16777217.0"), "float32[1] [1]float32[1] [1]")
	check.Equal(t, spell(codec.Metadata(got), "df.metadata")+spell(codec.Metadata(got), "df.info"), "'run 7''wheat'")
}

func TestAttributesOfAStoredFormCanBeSet(t *testing.T) {
	path := filepath.Join(t.TempDir(), "copy.h5")
	check.OK(t, registry.Save(path, opened(t, "cells.h5ad"), codec.WithMetadata(map[string]any{"obs.city.ordered": true})))
	check.Equal(t, spell(codec.Metadata(check.Must(registry.Load(path, codec.Stored()))), "obs.city.ordered"), "True")

	check.OK(t, registry.Save(path, opened(t, "cells.h5ad"), codec.WithMetadata(map[string]any{"X.note": "mine", "X.encoding-type": "csr_matrix"})))
	check.Equal(t, spell(codec.Metadata(check.Must(registry.Load(path))), "X.note"), "'mine'")

	check.OK(t, registry.Save(path, opened(t, "nested.h5"), codec.WithMetadata(map[string]any{"a": map[string]any{"b": map[string]any{"note": "mine"}}})))
	got := codec.Metadata(check.Must(registry.Load(path, codec.Stored())))
	check.Equal(t, spell(got, "a.b.note")+spell(got, "a.b.c.pandas_type"), "'mine''frame'")
}

func TestAValueThatReplacesNoneIsKept(t *testing.T) {
	for _, name := range []string{"cells.h5ad", "cells.zarr.zip"} {
		tree := opened(t, name)
		codec.Metadata(tree).Set("raw", nested.NewDict(nested.Entry{Key: "encoding-type", Value: "null"})) // as for HDF5's empty dataset
		tree.Set("raw", []int64{1, 2})
		path, _ := saved(t, name, tree)
		check.Equal(t, spell(check.Must(registry.Load(path)), "raw"), "int64[2] [1 2]")
		tree.Set("raw", tensor.Scalar(true))
		path, _ = saved(t, name, tree)
		check.Equal(t, spell(check.Must(registry.Load(path)), "raw"), "bool[] [1]")
	}
}

func TestAnotherValuesAttributesDoNotChangeALayout(t *testing.T) {
	with := func(value any, attributes map[string]any) *nested.Dict {
		path := filepath.Join(t.TempDir(), "other.h5")
		check.OK(t, registry.Save(path, map[string]any{"df": value}, codec.WithMetadata(map[string]any{"df": attributes})))
		return check.Must(registry.Load(path)).(*nested.Dict)
	}
	oldMatrix := with(map[string]any{"data": []float32{1}, "indices": []int32{2}, "indptr": []int32{0, 1}},
		map[string]any{"h5sparse_format": "csr", "h5sparse_shape": []int{1, 3}})
	for _, value := range []any{
		check.Must(nested.Find(opened(t, "cells.h5ad"), "X")), check.Must(nested.Find(opened(t, "fixed.h5"), "df")), check.Must(nested.Find(oldMatrix, "df")),
	} {
		for _, into := range []*nested.Dict{with([]int{1}, map[string]any{"shape": []int{7, 9}}), opened(t, "table.h5", codec.Stored())} {
			into.Set("df", value)
			path, _ := saved(t, "copy.h5", into)
			tensortest.AssertTree(t, check.Must(nested.Find(check.Must(registry.Load(path)), "df")), value, tensortest.EqualNaN())
		}
	}
}

func TestACategoricalOfAnnData07IsSavedInTheLaterForm(t *testing.T) {
	old := filepath.Join(t.TempDir(), "old.zarr")
	check.OK(t, registry.Save(old, map[string]any{"size": []int8{1, -1, 0}, "__categories": map[string]any{"size": []string{"S", "L"}}},
		codec.WithMetadata(map[string]any{"size.categories": "__categories/size", "__categories.size.ordered": true})))
	whole := check.Must(registry.Load(old))
	check.Must(nested.Find(whole, "__categories.size")).(*nested.List).Items[0] = "edited"
	for _, tree := range []any{whole, check.Must(record.Select(whole, record.Drop("^__categories")))} {
		path, stored := saved(t, "old.zarr.zip", tree)
		check.Equal(t, spell(stored, "size.codes")+spell(stored, "size.categories"), "int8[3] [1 -1 0]['S', 'L']")
		check.Equal(t, spell(codec.Metadata(stored), "size.ordered"), "True")
		check.Equal(t, spell(check.Must(registry.Load(path)), "size"), "['L', nan, 'S']")
	}
}

func TestAFrameThatCannotBeDecodedKeepsEditsOfItsAttributes(t *testing.T) {
	path := filepath.Join(t.TempDir(), "odd.h5")
	check.OK(t, registry.Save(path, opened(t, "fixed.h5", codec.Stored()), codec.WithMetadata(map[string]any{"df.pandas_type": "wide", "df.patient": "Ann"})))
	f := check.Must(registry.Open(path))
	defer f.Close()
	check.Must(nested.Find(codec.Metadata(f.Root()), "df")).(*nested.Dict).Delete("patient")
	_, stored := saved(t, "odd.h5", f.Root())
	check.Equal(t, spell(codec.Metadata(stored), "df.pandas_type"), "'wide'")
	check.Lacks(t, nested.Repr(check.Must(nested.Find(codec.Metadata(stored), "df"))), "Ann")
}
