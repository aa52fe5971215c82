package npz_test

import (
	"archive/zip"
	"bytes"
	"errors"
	"io"
	"math/big"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/npy"
	"github.com/tensorio/tensorio/npz"
	"github.com/tensorio/tensorio/tensor"
)

const (
	fixtures = "../testdata/npz/"
	listing  = "{'w': float32[2 3], 'layer/größe': int16[2 3], 'step': int64[], 'empty': float64[0 2], 'arr_0': U2[2]}"
)

var styles = map[string]codec.Option{"stored": nil, "deflated": codec.Compress()}

func contents(name string) []byte { return check.Must(os.ReadFile(fixtures + name + ".npz")) }

func written(t *testing.T, v any, opts ...codec.Option) []byte {
	var b bytes.Buffer
	check.OK(t, npz.Write(&b, v, opts...))
	return b.Bytes()
}

func unzip(data []byte) *zip.Reader {
	return check.Must(zip.NewReader(bytes.NewReader(data), int64(len(data))))
}

func values(tree any, key string) []float32 {
	return check.Must(tensor.Values[float32](check.Must(nested.Find(tree, key)).(*tensor.Tensor)))
}

func TestEveryZipperGivesOneResult(t *testing.T) {
	for _, name := range []string{"stored", "deflated", "macos", "windows"} {
		f := check.Must(npz.Open(fixtures + name + ".npz"))
		for _, tree := range []any{f.Root(), check.Must(npz.Read(bytes.NewReader(contents(name))))} {
			check.Equal(t, nested.Repr(tree), listing)
			check.Equal(t, values(tree, "w"), []float32{0, 1, 2, 3, 4, 5})
			check.Equal(t, values(tree, "layer/größe"), []float32{0, 1, 2, 3, 4, 5})
		}
		check.OK(t, f.Close())
	}
}

func TestOddArchives(t *testing.T) {
	check.Equal(t, nested.Repr(check.Must(npz.LoadBytes(contents("nothing")))), "{}")
	check.Equal(t, written(t, map[string]any{}), contents("nothing"))
	check.Equal(t, nested.Repr(check.Must(npz.LoadBytes(contents("mixed")))), "{'notes.txt': b'hello', 'bare': float32[2 3], 'fake': b'no'}")
	_, err := npz.LoadBytes(contents("bad_bzip2"))
	check.Fails(t, err, errors.ErrUnsupported, "bzip2")
	_, err = npz.LoadBytes(contents("bad_one_key"))
	check.Fails(t, err, codec.ErrAmbiguous, `"w" and "w.npy"`)
}

func TestDamageNeverChangesAnArray(t *testing.T) {
	for _, name := range []string{"stored", "deflated"} {
		data := contents(name)
		want := written(t, check.Must(npz.LoadBytes(data)))
		for i := range data {
			_, err := npz.LoadBytes(data[:i])
			check.Fails(t, err, codec.ErrTruncated)
			for _, bit := range []byte{0x01, 0x80} {
				data[i] ^= bit
				if tree, err := npz.LoadBytes(data); err == nil && !bytes.Equal(written(t, tree), want) {
					t.Errorf("%s: a flip in byte %d gives %v", name, i, tree)
				}
				data[i] ^= bit
			}
		}
	}
}

func TestMembersAreWhatNumPyWrites(t *testing.T) {
	tree, theirs := check.Must(npz.LoadBytes(contents("stored"))), unzip(contents("stored"))
	for style, option := range styles {
		for i, f := range unzip(written(t, tree, option)).File {
			check.Equal(t, f.Name, theirs.File[i].Name)
			check.Must(io.ReadAll(check.Must(f.Open())))                                 // verifies the checksum
			check.Equal(t, f.CRC32 == theirs.File[i].CRC32, f.Name != "layer/größe.npy") // that one was column-major
			check.Equal(t, f.Method == zip.Deflate, style == "deflated")
			if f.Method == zip.Store {
				check.Equal(t, check.Must(f.DataOffset())%64, 0)
			}
		}
	}
}

func TestNames(t *testing.T) {
	w := []float32{1}
	for want, v := range map[string]any{
		"{'arr_0': float32[1]}":                                   w,
		"{'0': float32[1], '1': float32[1]}":                      []any{w, w},
		"{'a.b.0': int64[], 'a.b.1': U2[], 'lr': float32[]}":      map[string]any{"a": map[string]any{"b": []any{1, "hi"}}, "lr": float32(1)},
		`{'': bool[], '.DS_Store': bool[], '._a\\b.npy': bool[]}`: map[string]bool{"": true, ".DS_Store": true, `._a\b.npy`: true},
	} {
		check.Equal(t, nested.Repr(check.Must(npz.LoadBytes(written(t, v)))), want)
	}
	for _, key := range []string{"a\x00", "\xff", "__MACOSX/a", strings.Repeat("k", 1<<16)} {
		check.Fails(t, npz.Write(io.Discard, map[string]any{key: w}), codec.ErrType)
	}
	check.Fails(t, npz.Write(io.Discard, map[string]any{"h": []tensor.BFloat16{0}}), codec.ErrType, `"h"`, "CastFloats")
}

func TestWriterMatchesSave(t *testing.T) {
	tree := check.Must(npz.LoadBytes(contents("stored"))).(*nested.Dict)
	for _, option := range styles {
		path := filepath.Join(t.TempDir(), "a.npz")
		w := check.Must(npz.Create(path, option))
		for key, v := range tree.All() {
			check.OK(t, w.Add(key.(string), v))
		}
		check.OK(t, w.Close())
		check.Equal(t, check.Must(os.ReadFile(path)), written(t, tree, option))
	}
}

func TestFailedWriterLeavesNothing(t *testing.T) {
	folder := t.TempDir()
	w := check.Must(npz.Create(filepath.Join(folder, "a.npz")))
	check.OK(t, w.Add("a.b", 1))
	check.Fails(t, w.Add("a", map[string]int{"b": 2}), codec.ErrAmbiguous, "a.b")
	check.Fails(t, w.Close(), codec.ErrAmbiguous, "a.npz")
	check.Equal(t, len(check.Must(os.ReadDir(folder))), 0)
}

func TestOpenReadsLittle(t *testing.T) {
	const members = 40
	random, arrays := rand.New(rand.NewPCG(1, 2)), make([][]float32, members)
	tree := map[string]any{}
	for i := range arrays {
		for range 20000 {
			arrays[i] = append(arrays[i], random.Float32())
		}
		tree[strconv.Itoa(i)] = arrays[i]
	}
	for style, option := range styles {
		data := written(t, tree, option)
		r := &check.CountingReader{ReaderAt: bytes.NewReader(data)}
		f := check.Must(npz.OpenReaderAt(r, int64(len(data))))
		if r.Reads() > members+2 || r.Bytes() > 66<<10+members*700 {
			t.Errorf("%s: opening took %d reads of %d bytes", style, r.Reads(), r.Bytes())
		}
		check.Equal(t, values(f.Root(), "17"), arrays[17])
		check.Equal(t, values(check.Must(npz.LoadBytes(data, codec.Workers(4))), "39"), arrays[39])
	}
}

func TestHeaderLongerThanAPeek(t *testing.T) {
	record := check.Must(npy.Load("../testdata/npy/same_record.npy"))
	for _, option := range styles {
		check.Equal(t, nested.Repr(check.Must(npz.LoadBytes(written(t, record, option)))), "{'arr_0': "+nested.Repr(record)+"}")
	}
}

func TestLoadInto(t *testing.T) {
	const path = fixtures + "deflated.npz"
	dst := make([]float32, 6)
	check.Fails(t, npz.LoadInto(path, "w", dst, []int{6}), codec.ErrShape, `"w"`, "[2 3]", "[6]")
	check.Fails(t, npz.LoadInto(path, "layer/größe", dst, nil), codec.ErrType, "int16", "float32")
	check.Fails(t, npz.LoadInto(path, "x", dst, nil), codec.ErrNotFound, `"x"`)
	check.Fails(t, npz.LoadInto(fixtures+"mixed.npz", "notes.txt", dst, nil), codec.ErrType, "not an array")
	check.OK(t, npz.LoadInto(path, "layer/größe", dst, []int{2, 3}, npy.AllowConversion()))
	check.Equal(t, dst, []float32{0, 1, 2, 3, 4, 5})
}

func TestCallersArchive(t *testing.T) {
	for _, option := range styles {
		var b bytes.Buffer
		w := zip.NewWriter(&b)
		check.Fails(t, npz.WriteMember(w, "h", []tensor.BFloat16{0}, option), codec.ErrType, `"h"`)
		check.OK(t, npz.WriteMember(w, "x", []float32{1, 2}, option))
		check.OK(t, w.Close())
		check.Equal(t, nested.Repr(check.Must(npz.LoadBytes(b.Bytes()))), "{'x': float32[2]}")

		r := unzip(b.Bytes())
		for _, key := range []string{"x", "x.npy"} {
			check.Equal(t, values(check.Must(npz.ReadMember(r, key)), ""), []float32{1, 2})
		}
		_, err := npz.ReadMember(r, "y")
		check.Fails(t, err, codec.ErrNotFound, `"y"`)
		r.File[0].CRC32++
		_, err = npz.ReadMember(r, "x")
		check.Fails(t, err, codec.ErrDamaged, "checksum")
	}
}

func TestObjectMembers(t *testing.T) {
	const want = "{'config': {'lr': 0.5, 'mean': float64[2]}, 'w': float32[2 3]}"
	data := contents("objects")
	check.Equal(t, nested.Repr(check.Must(npz.LoadBytes(data))), want)
	check.Equal(t, nested.Repr(check.Must(npz.LoadBytes(written(t, check.Must(npz.LoadBytes(data)))))), want)
	check.Equal(t, values(check.Must(npz.ReadMember(unzip(data), "config")), "mean"), []float32{1, 1})
	for _, option := range styles {
		data := written(t, map[string]any{"empty": []any{}, "none": nil}, option)
		check.Equal(t, nested.Repr(check.Must(npz.LoadBytes(data))), "{'empty': [], 'none': None}")
	}

	data = written(t, map[string]any{"n": new(big.Int).Lsh(big.NewInt(0x414243), 64)})
	data[bytes.Index(data, []byte("CBA"))]++
	_, err := npz.LoadBytes(data)
	check.Fails(t, err, codec.ErrDamaged, "checksum", "n.npy")
}
