package codec_test

import (
	"archive/zip"
	"bytes"
	"errors"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/tensor"
)

// eachChunk runs test on each chunk that numcodecs wrote.
func eachChunk(t *testing.T, test func(t *testing.T, f codec.Filter, stored, want []byte)) {
	archive := check.Must(zip.OpenReader("../testdata/filters/numcodecs.zip"))
	defer archive.Close()
	for pair := range slices.Chunk(archive.File, 2) {
		name := pair[0].Name
		t.Run(name, func(t *testing.T) {
			f, err := codec.NamedFilter(path.Dir(name))
			if words := strings.Fields(path.Base(name)); path.Dir(name) == "delta" {
				f, err = codec.DeltaFilter(tensor.DType(words[0]), tensor.DType(words[2]), words[1] == "big", words[3] == "big")
			}
			check.OK(t, err)
			test(t, f, check.Must(fs.ReadFile(archive, name)), check.Must(fs.ReadFile(archive, pair[1].Name)))
		})
	}
}

func TestFiltersDecodeAsNumcodecsDoes(t *testing.T) {
	eachChunk(t, func(t *testing.T, f codec.Filter, stored, want []byte) {
		if got, err := f.Decode(make([]byte, len(want)-1), stored); !bytes.Equal(got, want) { // a checksum needs no room
			check.Fails(t, err, io.ErrShortBuffer)
		}
		got, err := f.Decode(bytes.Repeat([]byte{0xff}, len(want)), stored)
		check.OK(t, err)
		check.Equal(t, got, want)
	})
}

func TestRefusedFiltersAreNamed(t *testing.T) {
	_, err := codec.NamedFilter("zfpy")
	check.Fails(t, err, errors.ErrUnsupported, "zfpy")
	_, err = codec.DeltaFilter(tensor.Complex64, tensor.Complex64, false, false)
	check.Fails(t, err, errors.ErrUnsupported, "delta", "complex64")
	_, err = check.Must(codec.NamedFilter("blosc")).Decode(nil, []byte("\x9e\xa8b2frame\x00\xd2\x00\x00\x00\x61\xcf"))
	check.Fails(t, err, errors.ErrUnsupported, "Blosc2")
}

// wholeChunk is a format whose file is a byte, and then one chunk of unknown size.
type wholeChunk []codec.Filter

func (wholeChunk) Name() string { return "chunk" }

func (wholeChunk) Extensions() []string { return nil }

func (filters wholeChunk) Decode(src *codec.Source) (any, error) {
	return src.ReadChunk(src.Context(), codec.Chunk{Offset: 1, Size: check.Must(src.Section()).Size() - 1, Filters: filters})
}

func TestReadChunkGrowsWithinTheLimits(t *testing.T) {
	eachChunk(t, func(t *testing.T, f codec.Filter, stored, want []byte) {
		stored = append([]byte{1}, stored...)
		got, err := codec.LoadBytes(wholeChunk{f}, stored)
		check.OK(t, err)
		check.Equal(t, got, any(want))
		if len(want) < 100*len(stored) {
			return
		}
		for field, limits := range map[string]codec.Limits{"Memory": {Memory: 10_000}, "ExpandedBytes": {ExpandedBytes: 10_000, ExpansionRatio: 10}} {
			_, err = codec.LoadBytes(wholeChunk{f}, stored, codec.WithLimits(limits))
			check.Fails(t, err, codec.ErrLimit, field)
		}
	})
}
