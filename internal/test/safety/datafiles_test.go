package safety_test

import (
	"strings"
	"testing"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/registry"
)

func FuzzNetCDF(f *testing.F) { fuzzFormat(f, "netcdf", []string{"netcdf"}) }

// dataFiles returns the HDF5 files of pandas, AnnData and NetCDF.
func dataFiles() (files []fixture) {
	for _, f := range fixturesIn("datafile") {
		if strings.HasPrefix(string(f.data), "\x89HDF") {
			files = append(files, f)
		}
	}
	return files
}

// part is an array, a group or an attribute of a tree.
type part struct {
	dict *nested.Dict
	key  any
}

func partsOf(d *nested.Dict) (parts []part) {
	for key, v := range d.All() {
		if inner, ok := v.(*nested.Dict); ok && key != "_i_table" {
			parts = append(parts, partsOf(inner)...)
		}
		parts = append(parts, part{d, key})
	}
	return parts
}

// exerciseEdited reads a sound HDF5 file whose parts do not fit their convention. Each
// pair of edits names a part to change, and what it becomes: another part, text, a number or nothing.
func exerciseEdited(t *testing.T, f fixture, edits []int, text string) {
	tree := check.Must(registry.LoadBytes(f.data, codec.Stored())).(*nested.Dict)
	parts := append(partsOf(tree), partsOf(codec.Metadata(tree))...)
	for _, p := range parts {
		if p.key == "DIMENSION_LIST" || p.key == "REFERENCE_LIST" { // references are not written
			p.dict.Delete(p.key)
		}
	}
	for ; len(edits) >= 2; edits = edits[2:] {
		p, other := parts[edits[0]%len(parts)], parts[edits[1]%len(parts)]
		v, _ := other.dict.Get(other.key)
		p.dict.Set(p.key, []any{v, v, text, int64(len(text)) - 2, nil}[edits[1]%5])
		if edits[1]%10 == 9 {
			p.dict.Delete(p.key)
		}
	}
	if data, err := written(tree, codec.Format("hdf5"), tight); err == nil {
		exerciseMeaning(t, data)
	}
}

func exerciseMeaning(t *testing.T, data []byte) {
	_, err := openAndList(data, true, tight, codec.OnGlobal(func(nested.Global, bool) error { return nil }))
	checkKind(t, err)
	tree, err := registry.LoadBytes(data, tight)
	if checkKind(t, err); err == nil {
		_, err = written(tree, codec.Format("hdf5"), tight)
		checkKind(t, err)
	}
}

func FuzzConventions(f *testing.F) {
	files := dataFiles()
	for i := range files {
		for _, text := range []string{"datetime64[s]", "date", "(I0\nI2\ntp0\n.", "(lp0\nVprice\np1\na.", "csr_matrix", "category"} {
			f.Add(uint8(i), uint16(7*len(text)), uint16(2), uint16(i), uint16(5), text)
		}
	}
	f.Fuzz(func(t *testing.T, which uint8, a, b, c, d uint16, text string) {
		exerciseEdited(t, files[int(which)%len(files)], []int{int(a), int(b), int(c), int(d)}, text)
	})
}

func TestEachPartOfADataFileMayBeWrong(t *testing.T) {
	for _, f := range dataFiles() {
		t.Run(f.name, func(t *testing.T) {
			t.Parallel()
			tree := check.Must(registry.LoadBytes(f.data, codec.Stored())).(*nested.Dict)
			for i := 0; i < len(partsOf(tree))+len(partsOf(codec.Metadata(tree))); i += stride() {
				for _, other := range []int{2, 9, 5*i + 6} {
					exerciseEdited(t, f, []int{i, other}, "date")
				}
			}
		})
	}
}

func TestEachLimitHoldsInDataFiles(t *testing.T) {
	for _, name := range []string{"netcdf/format1.nc", "datafile/table.h5", "datafile/cells.h5ad"} {
		for field, limits := range map[string]codec.Limits{
			"HeaderBytes": {HeaderBytes: 20},
			"Values":      {Values: 4},
			"Members":     {Members: 2},
			"Memory":      {Memory: 1000},
		} {
			_, err := registry.Load(testdata+"/"+name, codec.WithLimits(limits))
			check.Fails(t, err, codec.ErrLimit, "codec.Limits."+field)
		}
	}
}
