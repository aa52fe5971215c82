package netcdf_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/netcdf"
	"github.com/tensorio/tensorio/registry"
	"github.com/tensorio/tensorio/tensor"
)

const fixtures = "../testdata/netcdf/"

func spell(tree any, path string) string {
	v := check.Must(nested.Find(tree, path))
	if t, ok := v.(*tensor.Tensor); ok {
		return fmt.Sprint(t, check.Must(tensor.Values[float64](t)))
	}
	return nested.Repr(v)
}

func TestEveryFormatGivesWhatXarrayDoes(t *testing.T) {
	for _, name := range []string{"format1.nc", "format2.nc", "format5.nc", "../datafile/netcdf4.nc"} {
		tree := check.Must(registry.Load(fixtures + name))
		check.Equal(t, tree.(*nested.Dict).Len(), 7) // no dimension is listed
		for path, want := range map[string]string{
			"kelvin": "float32[2 3] [270.5 271 NaN 272 272.5 273]",
			"wind":   "float64[2] [63.75 0.5]",
			"rain":   "float32[3] [1 NaN NaN]",
			"level":  "uint8[3] [1 255 200]",
			"count":  "int32[2] [7 -1]",
			"height": "float64[] [2.5]",
		} {
			check.Equal(t, spell(tree, path), want)
		}
		check.Equal(t, check.Must(tensor.Strings(check.Must(nested.Find(tree, "code")).(*tensor.Tensor))), []string{"a", "b", ""})
		attributes := codec.Metadata(tree)
		for path, want := range map[string]string{
			"title": "'grüße'", "range": "int16[2] [1 2]", "kelvin.units": "'K'", "level._FillValue": "255",
			"kelvin._ARRAY_DIMENSIONS": "['time', 'x']", "wind._ARRAY_DIMENSIONS": "['time']",
		} {
			check.Equal(t, spell(attributes, path), want)
		}
		_, err := nested.Find(attributes, "kelvin.scale_factor") // or a save would have the floats scaled again
		check.Fails(t, err, codec.ErrNotFound)
	}
}

func TestStoredGivesTheCodes(t *testing.T) {
	tree := check.Must(netcdf.Load(fixtures+"format1.nc", codec.Stored()))
	check.Equal(t, spell(tree, "kelvin"), "int16[2 3] [1 2 -99 4 5 6]")
	check.Equal(t, spell(codec.Metadata(tree), "kelvin.scale_factor"), "0.5")
}

func TestASliceOfRecordsIsUnpacked(t *testing.T) {
	f := check.Must(netcdf.Open(fixtures + "format2.nc"))
	defer f.Close()
	check.Equal(t, spell(check.Must(check.Must(f.Tensor("kelvin")).Slice(1, 2, 3)), ""), "float32[2 1] [NaN 273]")
}

func TestALoneRecordVariableIsNotPadded(t *testing.T) {
	data := check.Must(os.ReadFile(fixtures + "lone.nc"))
	const want = "int16[2 3] [1 2 3 4 5 6]"
	check.Equal(t, spell(check.Must(netcdf.LoadBytes(data)), "level"), want)
	binary.BigEndian.PutUint32(data[4:], 1<<32-1) // a stream does not know its count of records
	check.Equal(t, spell(check.Must(netcdf.Read(bytes.NewReader(data))), "level"), want)
}

func TestBadFiles(t *testing.T) {
	data := check.Must(os.ReadFile(fixtures + "format1.nc"))
	_, err := netcdf.LoadBytes(data[:100])
	check.Fails(t, err, codec.ErrTruncated, "ends in its header")
	_, err = netcdf.LoadBytes(data[:len(data)-8])
	check.Fails(t, err, codec.ErrTruncated, "wind")
	_, err = netcdf.LoadBytes(bytes.Replace(data, []byte("rain"), []byte("wind"), 1))
	check.Fails(t, err, codec.ErrDamaged, "two variables")
	_, err = netcdf.Load(fixtures + "../datafile/netcdf4.nc")
	check.Fails(t, err, codec.ErrUnknownFormat, "netcdf4.nc", "package hdf5")
	err = registry.Save(filepath.Join(t.TempDir(), "x.nc"), map[string]int{"n": 1})
	check.Fails(t, err, errors.ErrUnsupported, "x.nc")
}
