package safety_test

import (
	"bytes"
	"encoding/binary"
	"os"
	"path/filepath"
	"testing"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/registry"
)

// virtualFixture returns a file, and where in it the mappings of its virtual datasets start and end.
func virtualFixture(version string) (data []byte, from, to int) {
	const headers = 32 // of the global heap, and of its first object
	data = check.Must(os.ReadFile(filepath.Join(testdata, "hdf5", version+"_virtual.h5")))
	heap := bytes.Index(data, []byte("GCOL"))
	used := bytes.TrimRight(data[heap:][:binary.LittleEndian.Uint64(data[heap+8:])], "\x00")
	return data, heap + headers, heap + len(used)
}

// A checksum keeps TestFlipEveryByte from the mappings, so this test mends it.
func TestDamagedMappings(t *testing.T) {
	for _, version := range []string{"earliest", "latest"} {
		data, from, to := virtualFixture(version)
		for i := from; i < to; i += stride() {
			for _, mask := range []byte{0xff, 1, 2, 4} {
				data[i] ^= mask
				exercise(t, "hdf5", mendChecksums(data))
				data[i] ^= mask
			}
		}
	}
}

func TestVastCountOfMappings(t *testing.T) {
	for count, kind := range map[uint64]error{1 << 40: codec.ErrLimit, 1 << 16: codec.ErrDamaged} {
		data, from, _ := virtualFixture("earliest")
		binary.LittleEndian.PutUint64(data[from+1:], count)
		_, err := registry.LoadBytes(mendChecksums(data), memory(1))
		check.Fails(t, err, kind, "stacked")
	}
}
