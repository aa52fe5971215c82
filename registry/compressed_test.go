package registry_test

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"testing/iotest"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/registry"
	"github.com/tensorio/tensorio/tensor"
	"github.com/tensorio/tensorio/textfile"
)

const joblibFixtures = "../testdata/joblib/"

var compressors = []string{".gz", ".z", ".bz2", ".xz", ".lzma", ".lz4", ".zst"}

func floatsAt(tree any, path string) []float64 {
	return check.Must(tensor.Values[float64](check.Must(nested.Find(tree, path)).(*tensor.Tensor)))
}

func TestJoblib(t *testing.T) {
	for _, name := range strings.Fields(`plain/protocol2 plain/protocol5 plain/unaligned plain/several
		compressed/zlib compressed/gzip compressed/bz2 compressed/xz compressed/lzma compressed/lz4`) {
		path := joblibFixtures + name + ".joblib"
		data := check.Must(os.ReadFile(path))
		for _, tree := range []any{
			check.Must(registry.Load(path)),
			check.Must(registry.Load(path, codec.Format("joblib"), codec.KnownGlobalsOnly())),
			check.Must(registry.Read(iotest.OneByteReader(bytes.NewReader(data)))),
		} {
			for at, want := range map[string][]float64{
				"c": {0, 1, 2, 3, 4, 5}, "f": {0, 1, 2, 3, 4, 5}, "big": {1, 256}, "objects.2": {0, 1}, "matrix": {7, 8}, "scalar": {2.5},
			} {
				check.Equal(t, floatsAt(tree, at), want)
			}
			check.Equal(t, check.Must(nested.Find(tree, "last")), any("shared"))
		}
	}
	all := check.Must(registry.Load(joblibFixtures+"plain/several.joblib", codec.AllValues()))
	check.Equal(t, floatsAt(all, "1"), []float64{0, 1, 2, 3, 4, 5})
}

func TestJoblibIsLazy(t *testing.T) {
	data := check.Must(os.ReadFile(joblibFixtures + "plain/long.joblib"))
	f := check.Must(registry.OpenReaderAt(bytes.NewReader(data), int64(len(data))))
	defer f.Close()
	copy(data[len(data)/2:], "\xff\xff\xff\xff") // after the open
	values := check.Must(tensor.Values[uint16](check.Must(f.Tensor("w"))))
	check.Equal(t, slices.Max(values), 0xffff)
}

func TestJoinedStreams(t *testing.T) {
	for _, extension := range compressors {
		data := check.Must(os.ReadFile(joblibFixtures + "compressed/joined.pkl" + extension))
		check.Equal(t, floatsAt(check.Must(registry.LoadBytes(data)), "c"), []float64{0, 1, 2, 3, 4, 5})
	}
}

// JSON Lines has no end mark, so only the compressor can tell that it was cut.
func TestSaveCompressed(t *testing.T) {
	rows := []any{"a", "b"}
	for _, extension := range compressors {
		path := filepath.Join(t.TempDir(), "x.jsonl"+extension)
		err := registry.Save(path, rows, codec.NoSync())
		if extension == ".bz2" {
			check.Fails(t, err, errors.ErrUnsupported, "bzip2")
			continue
		}
		check.OK(t, err)
		var got []any
		for row, err := range textfile.Lines(path) {
			got = append(got, check.Must(row, err))
		}
		check.Equal(t, got, rows)
		data := check.Must(os.ReadFile(path))
		as := codec.Format("jsonl" + extension)
		check.Equal(t, nested.Repr(check.Must(registry.LoadBytes(bytes.Repeat(data, 2), as))), "['a', 'b', 'a', 'b']")
		for n := 1; n < 2*len(data); n++ {
			_, err := registry.LoadBytes(bytes.Repeat(data, 2)[:n], as)
			if n != len(data) && !errors.Is(err, codec.ErrTruncated) && !errors.Is(err, codec.ErrDamaged) {
				t.Errorf("%s of twice %d bytes, cut to %d: %v", extension, len(data), n, err)
			}
		}
	}
}

func TestCompressorsHeedLimits(t *testing.T) {
	for _, name := range []string{"bz2.joblib", "xz.joblib", "lzma.joblib", "lz4.joblib"} {
		_, err := registry.Load(joblibFixtures+"compressed/"+name, codec.WithLimits(codec.Limits{Memory: 100 << 10}))
		check.Fails(t, err, codec.ErrLimit, "Memory")
	}
	const zstdWindowOf128MiB = "\x28\xb5\x2f\xfd\x00\x88\x09\x00\x00N"
	_, err := registry.LoadBytes([]byte(zstdWindowOf128MiB), codec.WithLimits(codec.Limits{Memory: 64 << 20}))
	check.Fails(t, err, codec.ErrLimit, "Memory")

	for _, extension := range []string{".z", ".xz", ".lzma", ".lz4", ".zst"} {
		var file bytes.Buffer
		as := codec.Format("txt" + extension)
		check.OK(t, registry.Write(&file, strings.Repeat("a", 1<<18), as))
		_, err := registry.Read(&file, as, codec.WithLimits(codec.Limits{ExpandedBytes: 1 << 16, ExpansionRatio: 10}))
		check.Fails(t, err, codec.ErrLimit, "ExpandedBytes")
	}
}

func TestCompressedShardsShareTheMemoryLimit(t *testing.T) {
	path := filepath.Join(t.TempDir(), "m.pkl.gz")
	tree := map[string][]float32{}
	for _, key := range strings.Fields("a b c d e f g h") {
		tree[key] = make([]float32, 1<<16)
	}
	check.OK(t, registry.Save(path, tree, registry.ShardSize(1<<18), codec.NoSync()))
	_, err := registry.Load(path+".index.json", codec.WithLimits(codec.Limits{Memory: 1 << 20}))
	check.Fails(t, err, codec.ErrLimit, "Memory")
}

type rawFormat struct{}

func (rawFormat) Name() string                          { return "raw" }
func (rawFormat) Extensions() []string                  { return []string{".raw"} }
func (rawFormat) Decode(src *codec.Source) (any, error) { return src.Head() }

func TestWeakSignaturesYield(t *testing.T) {
	r := check.Must(registry.New(rawFormat{}, textfile.YAML{}))
	for _, c := range []struct{ name, data, want string }{
		{"x.yaml", "x^2: 4", "{'x^2': 4}"},
		{"x.raw", "]\x00\x00a", nested.Repr([]byte("]\x00\x00a"))},
	} {
		files := fstest.MapFS{c.name: {Data: []byte(c.data)}}
		check.Equal(t, nested.Repr(check.Must(r.Load(c.name, codec.FS(files)))), c.want)
	}
}
