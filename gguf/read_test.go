package gguf_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/gguf"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
)

func fixture(name string) string {
	if strings.HasPrefix(name, "split") {
		return filepath.Join("..", "testdata", "gguf_split", name)
	}
	return filepath.Join("..", "testdata", "gguf", name)
}

func contents(name string) []byte { return check.Must(os.ReadFile(fixture(name))) }

func tensorAt(tree any, path string) *tensor.Tensor {
	v, _ := nested.Lookup(tree, path)
	return v.(*tensor.Tensor)
}

func floats(t *tensor.Tensor) []float32 { return check.Must(tensor.Values[float32](t)) }

// describe spells each leaf of a tree, with a tensor's values.
func describe(tree any) (lines []string) {
	check.Must(0, nested.Walk(tree, func(path string, leaf any) error {
		if t, ok := leaf.(*tensor.Tensor); ok {
			lines = append(lines, fmt.Sprint(path, " ", t, floats(t)))
		} else {
			lines = append(lines, path+" "+nested.Repr(leaf))
		}
		return nil
	}))
	return lines
}

func written(v any, opts ...codec.Option) ([]byte, error) {
	var file bytes.Buffer
	err := gguf.Write(&file, v, opts...)
	return file.Bytes(), err
}

func TestTwoBitBlocks(t *testing.T) {
	const header = "GGUF\x03\x00\x00\x00" + "\x01\x00\x00\x00\x00\x00\x00\x00" + "\x00\x00\x00\x00\x00\x00\x00\x00" + // one tensor, no metadata
		"\x01\x00\x00\x00\x00\x00\x00\x00w" + "\x01\x00\x00\x00" + "\x80\x00\x00\x00\x00\x00\x00\x00" + "\x2a" // w, 128 elements, type 42
	const half, minusTwo = "\x00\x38", "\x00\xc0"
	const rising, falling = "\xe4", "\x1b" // the codes 0 to 3, and 3 to 0
	data := header + strings.Repeat("\x00", 64-len(header)) + half + strings.Repeat(rising, 16) + minusTwo + strings.Repeat(falling, 16)
	tree := check.Must(gguf.LoadBytes([]byte(data)))
	w := tensorAt(tree, "w")
	check.Equal(t, w.DType(), tensor.Q2_0)
	check.Equal(t, floats(w), slices.Concat(slices.Repeat([]float32{-0.5, 0, 0.5, 1}, 16), slices.Repeat([]float32{-4, -2, 0, 2}, 16)))
	check.Equal(t, describe(check.Must(gguf.LoadBytes(check.Must(written(tree))))), describe(tree))
}

func TestBothByteOrders(t *testing.T) {
	var tensors []string
	for _, pair := range [][2]string{{"f2", "float16"}, {"f4", "float32"}, {"f8", "float64"}, {"i1", "int8"}, {"i2", "int16"}, {"i4", "int32"}, {"i8", "int64"}} {
		tensors = append(tensors, pair[0]+" "+pair[1]+"[2 3] [-2 -1 0 1 2 3]")
	}
	metadata := []string{
		"general.architecture 'test'", "general.alignment 64",
		"uint8 255", "int8 -8", "uint16 65535", "int16 -16", "uint32 4294967295", "int32 -32", "uint64 18446744073709551615", "int64 -64",
		"float32 0.25", "float64 0.1", "bool True", "words.0 'a'", "words.1 ''", "words.2 '日本'",
		"scores float32[2] [0.5 -1]", "kinds int32[3] [1 -2 3]", "flags bool[2] [1 0]",
	}
	for name, more := range map[string][]string{"plain.gguf": nil, "big_endian.gguf": {"rows.0 int32[2] [1 2]", "rows.1 int32[1] [3]"}} {
		tree := check.Must(gguf.Load(fixture(name)))
		check.Equal(t, describe(tree), tensors)
		check.Equal(t, describe(codec.Metadata(tree)), append(metadata, more...))
	}
}

func TestVersions(t *testing.T) {
	tree := check.Must(gguf.Load(fixture("version1.gguf")))
	check.Equal(t, describe(tree), []string{"f4 float32[2 3] [-2 -1 0 1 2 3]"})
	check.Equal(t, describe(codec.Metadata(tree)), []string{"words.0 'ab'"})

	data := contents("plain.gguf")
	want := describe(check.Must(gguf.LoadBytes(data)))
	data[4] = 2
	check.Equal(t, describe(check.Must(gguf.LoadBytes(data))), want)
	data[4] = 4
	_, err := gguf.LoadBytes(data)
	check.Fails(t, err, errors.ErrUnsupported, "version 4")
}

func TestBlocksDecodeAndStayAsStored(t *testing.T) {
	tree := check.Must(gguf.Load(fixture("blocks.gguf")))
	for _, name := range []string{"q8_0", "q4_k"} {
		w := tensorAt(tree, name)
		check.Equal(t, w.String(), name+"[2 256]")
		check.Equal(t, floats(w), floats(tensorAt(tree, name+"_decoded")))
		stored := check.Must(tensor.View[uint8](check.Must(w.Blocks())))
		check.Contains(t, contents("blocks.gguf"), string(stored))
	}
}

func TestBlocksOfAMappedFileAreNotCopied(t *testing.T) {
	f := check.Must(gguf.Open(fixture("blocks.gguf"), codec.Mmap()))
	defer f.Close()
	w := check.Must(f.Tensor("q4_k"))
	all, err := tensor.View[uint8](check.Must(w.Blocks()))
	if errors.Is(err, errors.ErrUnsupported) {
		t.Skip("this system maps no files")
	}
	row := check.Must(tensor.View[uint8](check.Must(check.Must(w.Slice(0, 1, 2)).Blocks())))
	check.Same(t, &row[0], &all[144])
}

func TestASliceReadsOnlyItsBlocks(t *testing.T) {
	values := make([]float32, 64*8192)
	for i := range values {
		values[i] = float32(i % 1001)
	}
	whole := check.Must(check.Must(tensor.New(values, 64, 8192)).Convert(tensor.Q8_0))
	data := check.Must(written(map[string]any{"w": whole}))
	r := &check.CountingReader{ReaderAt: bytes.NewReader(data)}
	f := check.Must(gguf.OpenReaderAt(r, int64(len(data))))
	defer f.Close()
	for _, c := range []struct{ axis, from, to, blocks int }{{0, 3, 5, 2 * 256}, {1, 64, 96, 64}, {1, 60, 70, 2 * 64}} {
		before := r.Bytes()
		got := floats(check.Must(check.Must(f.Tensor("w")).Slice(c.axis, c.from, c.to)))
		check.Equal(t, r.Bytes()-before, int64(34*c.blocks))
		check.Equal(t, got, floats(check.Must(whole.Slice(c.axis, c.from, c.to))))
	}
}

func TestAVocabularyOpensInOnePass(t *testing.T) {
	tokens := make([]string, 150_000)
	for i := range tokens {
		tokens[i] = strconv.Itoa(i)
	}
	vocabulary := codec.WithMetadata(map[string]any{"tokens": tokens, "scores": make([]float32, len(tokens))})
	for _, tensors := range []map[string]any{{}, {"w": make([]float32, 2<<20)}} {
		data := check.Must(written(tensors, vocabulary))
		r := &check.CountingReader{ReaderAt: bytes.NewReader(data)}
		f := check.Must(gguf.OpenReaderAt(r, int64(len(data))))
		check.OK(t, f.Close())
		last, _ := nested.Lookup(codec.Metadata(f.Root()), "tokens.149999")
		check.Equal(t, last, "149999")
		check.Equal(t, len(floats(tensorAt(codec.Metadata(f.Root()), "scores"))), len(tokens))
		if r.Reads() > 12 || r.Bytes() > min(int64(len(data)), 4<<20) {
			t.Errorf("%d reads took %d bytes of %d", r.Reads(), r.Bytes(), len(data))
		}
	}
}

// withEntry returns blocks.gguf with 32 bits of q8_0's entry changed, at an offset from the end of its name.
func withEntry(offset int, value uint32) []byte {
	data := contents("blocks.gguf")
	binary.LittleEndian.PutUint32(data[bytes.Index(data, []byte("q8_0"))+4+offset:], value)
	return data
}

const rankAt, columnsAt, rowsAt, typeAt, offsetAt = 0, 4, 12, 20, 24

func TestWhatCannotBeReadIsListed(t *testing.T) {
	for _, c := range []struct {
		data         []byte
		listed, text string
	}{
		{withEntry(typeAt, 137), "unknown[2 256]", "type 137"},
		{withEntry(typeAt, 4), "unknown[2 256]", "type 4"},
		{withEntry(typeAt, 9), "unknown[2 256]", "q8_1"},
		{contents("bad_big_endian_blocks.gguf"), "q8_0[2 256]", "ambiguous"},
	} {
		_, err := gguf.LoadBytes(c.data)
		check.Fails(t, err, errors.ErrUnsupported, c.text, "q8_0")
		tree := check.Must(gguf.OpenReaderAt(bytes.NewReader(c.data), int64(len(c.data)))).Root()
		w := tensorAt(tree, "q8_0")
		check.Equal(t, w.String(), c.listed)
		check.Equal(t, len(floats(tensorAt(tree, "q8_0_decoded"))), 512)
		_, err = tensor.Values[float32](w)
		check.Fails(t, err, errors.ErrUnsupported, c.text, "q8_0")
		_, err = tensor.Bytes(w)
		check.Fails(t, err, errors.ErrUnsupported, c.text)
		_, err = written(tree)
		check.Fails(t, err, errors.ErrUnsupported, c.text)
	}
}

func TestDamage(t *testing.T) {
	replaced := func(old, with string) []byte {
		return bytes.Replace(contents("plain.gguf"), []byte(old), []byte(with), 1)
	}
	for _, c := range []struct {
		data []byte
		kind error
		text string
	}{
		{replaced("GGUF", "GGML"), codec.ErrDamaged, "does not start with GGUF"},
		{replaced("uint16", "uint32"), codec.ErrDamaged, "key twice"},
		{replaced("f8", "f4"), codec.ErrDamaged, "two tensors"},
		{replaced("bool\x07", "bool\x0d"), codec.ErrDamaged, "no type 13"},
		{replaced("alignment\x04\x00\x00\x00\x40", "alignment\x04\x00\x00\x00\x41"), codec.ErrDamaged, "power of two"},
		{replaced("words\x09\x00\x00\x00\x08\x00\x00\x00\x03\x00\x00\x00", "words\x09\x00\x00\x00\x08\x00\x00\x00\x03\x00\x00\x01"), codec.ErrTruncated, "words"},
		{withEntry(columnsAt, 100), codec.ErrDamaged, "not a multiple of 32"},
		{withEntry(rowsAt, 3), codec.ErrDamaged, "overlaps"},
		{withEntry(rowsAt, 1<<20), codec.ErrTruncated, "q8_0"},
		{withEntry(offsetAt, 2049), codec.ErrDamaged, "alignment"},
		{withEntry(rankAt, 65), codec.ErrLimit, "Rank"},
	} {
		_, err := gguf.LoadBytes(c.data)
		check.Fails(t, err, c.kind, c.text)
	}
}

func TestNestedArraysHeedTheLimits(t *testing.T) {
	data := []byte("GGUF\x01\x00\x00\x00\x00\x00\x00\x00\x01\x00\x00\x00\x01\x00\x00\x00k\x09\x00\x00\x00")
	_, err := gguf.LoadBytes(append(data, bytes.Repeat([]byte("\x09\x00\x00\x00\x01\x00\x00\x00"), 2000)...))
	check.Fails(t, err, codec.ErrLimit, "Depth")
}

func TestSplitFiles(t *testing.T) {
	const first, second, third = "split-00001-of-00003.gguf", "split-00002-of-00003.gguf", "split-00003-of-00003.gguf"
	tree := check.Must(gguf.Load(fixture(first)))
	check.Equal(t, describe(tree), describe(check.Must(gguf.Load(fixture("blocks.gguf")))))
	check.Equal(t, check.Must(written(tree)), contents("blocks.gguf"))

	_, err := gguf.Load(fixture(second))
	check.Fails(t, err, codec.ErrNotFound, "part 2 of 3", first)
	_, err = gguf.LoadBytes(contents(first))
	check.Fails(t, err, codec.ErrNotFound, "-00001-of-00003.gguf")

	files := fstest.MapFS{"a/" + first: {Data: contents(first)}, "a/" + second: {Data: contents(second)}}
	_, err = gguf.Load("a/"+first, codec.FS(files))
	check.Fails(t, err, fs.ErrNotExist, third)
	files["a/"+third] = files["a/"+second]
	_, err = gguf.Load("a/"+first, codec.FS(files))
	check.Fails(t, err, codec.ErrDamaged, third, "part 2 of 3")
	fewer := contents(third)
	fewer[8]--
	files["a/"+third] = &fstest.MapFile{Data: fewer}
	_, err = gguf.Load("a/"+first, codec.FS(files))
	check.Fails(t, err, codec.ErrDamaged, "4 tensors")
}
