package safety_test

import (
	"path/filepath"
	"slices"
	"testing"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/registry"
)

var vectorFormats = []string{"fvecs", "ivecs", "bvecs", "fbin", "u8bin", "i8bin", "ibin", "idx"}

func FuzzVectors(f *testing.F) {
	for _, seed := range fixturesIn("vectors") {
		f.Add(seed.data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, format := range vectorFormats {
			exercise(t, format, data)
		}
	})
}

// These files have no end mark, so one that is cut between rows, or before its distances, is whole.
func TestDamagedVectors(t *testing.T) {
	wholeAt := map[string][]int{
		"grid.fvecs":        {16, 32, 48},
		"grid.ivecs":        {16, 32, 48},
		"grid.bvecs":        {7, 14, 21},
		"bad_lengths.fvecs": {16},
		"distances.ibin":    {56},
	}
	for _, f := range fixturesIn("vectors") {
		format := "idx"
		if extension := filepath.Ext(f.name); extension != "" {
			format = extension[1:]
		}
		for i := range f.data {
			_, err := loadAndList(f.data[:i], codec.Format(format), tight)
			if checkKind(t, err); (err == nil) != slices.Contains(wholeAt[f.name], i) {
				t.Errorf("%s, cut to %d bytes: got the error %v", f.name, i, err)
			}
			for _, mask := range []byte{0xff, 1 << (i % 8)} {
				f.data[i] ^= mask
				exercise(t, format, f.data)
				f.data[i] ^= mask
			}
		}
	}
}

func TestEachLimitHoldsInVectors(t *testing.T) {
	for _, name := range []string{"grid.fvecs", "grid.fbin", "grid-idx2-int"} {
		for field, limits := range map[string]codec.Limits{"Rank": {Rank: 1}, "Memory": {Memory: 40}} {
			_, err := registry.Load(filepath.Join(testdata, "vectors", name), codec.WithLimits(limits))
			check.Fails(t, err, codec.ErrLimit, "raise codec.Limits."+field)
		}
	}
}
