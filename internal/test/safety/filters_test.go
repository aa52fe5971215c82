package safety_test

import (
	"archive/zip"
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"io"
	"io/fs"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/engine/filter"
	"github.com/tensorio/tensorio/internal/test/check"
)

// sampleChunk is a chunk that numcodecs wrote.
type sampleChunk struct {
	codec, name   string
	stored, plain []byte
}

func sampleChunks() (chunks []sampleChunk) {
	archive := check.Must(zip.OpenReader(filepath.Join(testdata, "filters", "numcodecs.zip")))
	defer archive.Close()
	for pair := range slices.Chunk(archive.File, 2) {
		if name := pair[0].Name; path.Dir(name) != "delta" {
			chunks = append(chunks, sampleChunk{path.Dir(name), name, check.Must(fs.ReadFile(archive, name)), check.Must(fs.ReadFile(archive, pair[1].Name))})
		}
	}
	return chunks
}

// decodeGuarded wants a filter to stay within its room, and to fail only in a known way.
func decodeGuarded(t *testing.T, f codec.Filter, stored []byte, room int) ([]byte, error) {
	const guard = "the bytes after the room"
	buffer := append(make([]byte, room), guard...)
	out, err := f.Decode(buffer[:room], slices.Clip(stored))
	checkKind(t, err)
	check.Equal(t, string(buffer[room:]), guard)
	check.AtMost(t, len(out), max(room, len(stored)))
	return out, err
}

func FuzzFilters(f *testing.F) {
	for _, c := range sampleChunks() {
		f.Add(c.codec, c.stored, uint16(len(c.plain)))
	}
	f.Fuzz(func(t *testing.T, name string, stored []byte, room uint16) {
		if named, err := codec.NamedFilter(name); err == nil {
			_, _ = decodeGuarded(t, named, stored, int(room))
		}
	})
}

// FuzzHDF5Filters varies the parameters too, each of which it keeps small.
func FuzzHDF5Filters(f *testing.F) {
	const header = "\x00\x00\x00\x00\x00\x00\x00\x10\x00\x00\x00\x10"
	f.Add([]byte{0, 0, 2, 8, 2}, []byte(header+"\x00\x00\x00\x12\xf0\x01sixteen literals"))
	f.Add([]byte{8, 0, 9, 1, 2, 1, 11, 3}, []byte("codes of eleven bits"))
	f.Add([]byte{0, 2, 9, 1, 4, 0, 0, 1}, []byte("\x05\x00\x00\x00\x08a minimum, spare and codes"))
	f.Fuzz(func(t *testing.T, small, stored []byte) {
		var parameters []uint32
		for _, value := range small {
			parameters = append(parameters, uint32(int8(value)))
		}
		_, _ = decodeGuarded(t, filter.Func(filter.BlockedLZ4), stored, 1000)
		for _, newFilter := range []func([]uint32) (codec.Filter, error){filter.Bitshuffle, filter.NBit, filter.ScaleOffset} {
			made, err := newFilter(parameters)
			if checkKind(t, err); err == nil {
				_, _ = decodeGuarded(t, made, stored, 1000)
			}
		}
	})
}

func TestDamagedChunks(t *testing.T) {
	checksummed := []string{"gzip", "zlib", "bz2", "lzma", "crc32", "crc32c", "adler32", "fletcher32"}
	for _, c := range sampleChunks() {
		t.Run(c.name, func(t *testing.T) {
			f := check.Must(codec.NamedFilter(c.codec))
			for i := 0; i < len(c.stored); i += stride() {
				out, err := decodeGuarded(t, f, c.stored[:i], len(c.plain))
				if err == nil && len(out) == len(c.plain) && !bytes.Equal(out, c.plain) {
					t.Fatalf("cut to %d bytes, it decodes to other values", i)
				}
				for _, mask := range []byte{0xff, 1 << (i % 8)} {
					c.stored[i] ^= mask
					out, err = decodeGuarded(t, f, c.stored, len(c.plain))
					if err == nil && slices.Contains(checksummed, c.codec) && !bytes.Equal(out, c.plain) {
						t.Fatalf("with byte %d xor %#x, it decodes to other values", i, mask)
					}
					c.stored[i] ^= mask
				}
			}
		})
	}
}

func TestDamagedHDF5Filters(t *testing.T) {
	found := fixturesIn("filters")
	data := found[slices.IndexFunc(found, func(f fixture) bool { return f.name == "plugins.h5" })].data
	for i := 0; i < len(data); i += stride() {
		damaged := bytes.Clone(data)
		damaged[i] ^= 1 << (i % 8)
		_, err := loadAndList(mendChecksums(damaged), codec.Format("hdf5"), tight)
		checkKind(t, err)
	}
}

// allocatedBy returns the bytes that f allocates.
func allocatedBy(f func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	f()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

func TestAChunkThatClaimsToBeHuge(t *testing.T) {
	const gibibyte = "\x00\x00\x00\x40"
	for _, c := range []struct {
		codec, stored string
		kind          error
	}{
		{"blosc", "\x02\x01\x21\x04" + gibibyte + gibibyte + "\x10\x00\x00\x00", io.ErrShortBuffer},
		{"blosc", "\x02\x01\x40\x01\x40\x00\x00\x00" + gibibyte + "\x1d\x00\x00\x00\x14\x00\x00\x00\x05\x00\x00\x00\x80\x80\x80\x80\x04", codec.ErrDamaged}, // in Snappy's header
		{"lz4", gibibyte + "\x00", io.ErrShortBuffer},
		{"zstd", "\x28\xb5\x2f\xfd\xa0" + gibibyte + "\x01\x00\x00", io.ErrShortBuffer},
		{"zstd", "\x28\xb5\x2f\xfd\x00\xa0" + strings.Repeat("\x02\x00\x10x", 8192), io.ErrShortBuffer}, // a window and runs, but no size
	} {
		check.AtMost(t, allocatedBy(func() {
			_, err := decodeGuarded(t, check.Must(codec.NamedFilter(c.codec)), []byte(c.stored), 1000)
			check.Fails(t, err, c.kind)
		}), 1<<20)
	}
}

func TestAnXZChunkGetsOnlyTheDictionaryThatItCanUse(t *testing.T) {
	const blockAt, dictionaryAt, sumAt, largest = 12, 16, 20, 40
	chunks := sampleChunks()
	c := chunks[slices.IndexFunc(chunks, func(c sampleChunk) bool { return c.codec == "lzma" })]
	c.stored[dictionaryAt] = largest
	binary.LittleEndian.PutUint32(c.stored[sumAt:], crc32.ChecksumIEEE(c.stored[blockAt:sumAt]))
	check.AtMost(t, allocatedBy(func() {
		check.Equal(t, check.Must(decodeGuarded(t, check.Must(codec.NamedFilter("lzma")), c.stored, len(c.plain))), c.plain)
	}), 1<<20)
}
