package safety_test

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"math/bits"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/registry"
)

func FuzzHDF5(f *testing.F) {
	for _, seed := range fixturesIn("hdf5") {
		f.Add(seed.data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		exercise(t, "hdf5", data)
		if mended := mendChecksums(data); !bytes.Equal(mended, data) {
			exercise(t, "hdf5", mended)
		}
	})
}

// FuzzMat73 spends on version 7.3 the time that FuzzMat gives to smaller files.
func FuzzMat73(f *testing.F) { fuzzFormat(f, "mat", []string{"matfile"}, "_v73.mat") }

var checksumError = regexp.MustCompile(`checksum ([0-9a-f]{8}), but ([0-9a-f]{8}) is stored`)

// mendChecksums stores the checksums that the errors ask for, so that a fuzzer gets behind them.
func mendChecksums(data []byte) []byte {
	for range 4 {
		_, err := registry.LoadBytes(data, codec.Format("hdf5"), tight)
		match := checksumError.FindStringSubmatch(fmt.Sprint(err))
		if match == nil {
			break
		}
		computed, stored := check.Must(hex.DecodeString(match[1])), check.Must(hex.DecodeString(match[2]))
		slices.Reverse(computed)
		slices.Reverse(stored)
		data = bytes.ReplaceAll(data, stored, computed)
	}
	return data
}

func TestEachLimitHoldsInHDF5(t *testing.T) {
	for field, limits := range map[string]codec.Limits{
		"HeaderBytes": {HeaderBytes: 20},
		"Depth":       {Depth: 1},
		"Values":      {Values: 4},
		"Members":     {Members: 2},
		"Rank":        {Rank: 1},
		"Memory":      {Memory: 1000},
	} {
		for name := range strings.FieldsSeq("hdf5/legacy.h5 hdf5/model.keras matfile/twin_v73.mat") {
			t.Run(field+" "+name, func(t *testing.T) {
				_, err := registry.Load(filepath.Join(testdata, name), codec.WithLimits(limits))
				check.Fails(t, err, codec.ErrLimit, "raise codec.Limits."+field)
			})
		}
	}
	for field, name := range map[string]string{"ExpandedBytes": "bad_vast.h5", "ExpansionRatio": "bad_vast_text.h5"} {
		_, err := registry.Load(filepath.Join(testdata, "hdf5", name))
		check.Fails(t, err, codec.ErrLimit)
		if bits.UintSize == 64 { // or the address space is the first limit
			check.Fails(t, err, codec.ErrLimit, "raise codec.Limits."+field)
		}
	}
}
