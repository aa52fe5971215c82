package registry_test

import (
	"archive/zip"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/fstest"
	"testing/iotest"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/npy"
	"github.com/tensorio/tensorio/registry"
	"github.com/tensorio/tensorio/tensor"
)

const fixtures = "../testdata/registry/"

var (
	binaryFormats = []string{"npy", "npz", "pth", "mat", "safetensors", "pickle"}
	weights       = map[string][]float32{"w": {1, 2}}
)

func tensorsOf(tree any) map[string][]float32 {
	found := map[string][]float32{}
	err := nested.Walk(tree, func(path string, leaf any) (err error) {
		if t, ok := leaf.(*tensor.Tensor); ok {
			found[path], err = tensor.Values[float32](t)
		}
		return err
	})
	return check.Must(found, err)
}

func encoded(t *testing.T, format string, v any) []byte {
	t.Helper()
	var b bytes.Buffer
	check.OK(t, registry.Write(&b, v, codec.Format(format)))
	return b.Bytes()
}

func named(name string, data []byte) (string, codec.Option) {
	return name, codec.FS(fstest.MapFS{name: {Data: data}})
}

func gzipOf(data []byte) []byte {
	var b bytes.Buffer
	w := gzip.NewWriter(&b)
	check.Must(w.Write(data))
	return check.Must(&b, w.Close()).Bytes()
}

func gunzipOf(data []byte) []byte {
	return check.Must(io.ReadAll(check.Must(gzip.NewReader(bytes.NewReader(data)))))
}

func TestEveryExtension(t *testing.T) {
	folder := filepath.Join(t.TempDir(), "runs.npz")
	for format, extensions := range map[string]string{
		"npy": ".npy", "npz": ".npz", "pth": ".pt .pth .PTH.Tar .bin .ckpt", "mat": ".mat", "safetensors": ".safetensors",
		"pickle": ".pkl .pickle", "json": ".json", "jsonl": ".jsonl", "yaml": ".yaml .YML", "txt": ".txt",
	} {
		v := map[string]any{"txt": "text", "jsonl": []any{weights}}[format]
		if v == nil {
			v = weights
		}
		data := encoded(t, format, v)
		want := fmt.Sprint(check.Must(registry.Read(bytes.NewReader(data), codec.Format(format))))
		for extension := range strings.FieldsSeq(extensions) {
			path := filepath.Join(folder, "模型 v1.5"+extension)
			check.OK(t, errors.Join(registry.Save(path, v, codec.NoSync()), registry.Save(path+".GZ", v, codec.NoSync())))
			check.Equal(t, check.Must(os.ReadFile(path)), data)
			check.Equal(t, gunzipOf(check.Must(os.ReadFile(path+".GZ"))), data)
			check.Equal(t, fmt.Sprint(check.Must(registry.Load(path))), want)
			check.Equal(t, fmt.Sprint(check.Must(registry.Load(path+".GZ"))), want)
		}
	}
}

func TestSignatureOverridesName(t *testing.T) {
	for _, format := range binaryFormats {
		plain := encoded(t, format, weights)
		for _, data := range [][]byte{plain, gzipOf(plain)} {
			for name := range strings.FieldsSeq("x x.xyz x.npy x.npz x.pt x.mat x.safetensors x.pkl x.json x.yaml x.pkl.gz x.index.json") {
				tree, err := registry.Load(named(name, data))
				check.OK(t, err)
				check.Equal(t, tensorsOf(tree), weights)
			}
			check.Equal(t, tensorsOf(check.Must(registry.Read(iotest.OneByteReader(bytes.NewReader(data))))), weights)
			f := check.Must(registry.OpenReaderAt(bytes.NewReader(data), int64(len(data))))
			check.Equal(t, tensorsOf(f.Root()), weights)
			check.OK(t, f.Close())
			_, err := registry.Load(named("x.txt", data))
			check.Fails(t, err, codec.ErrDamaged)
		}
	}
}

func TestTextIsNoSignature(t *testing.T) {
	padded := func(offset int, word string) string {
		return `"` + strings.Repeat(" ", offset-1) + word + strings.Repeat(" ", 600) + `"`
	}
	for _, text := range []string{`{"abc": {}}`, padded(257, "ustar"), padded(126, "IM"), `"<html>"`} {
		_, err := registry.Load(named("x.json", []byte(text)))
		check.OK(t, err)
	}
	check.Equal(t, fmt.Sprint(check.Must(registry.Load(named("x.yaml", []byte("PK: 1"))))), "{'PK': 1}")
	check.Equal(t, check.Must(registry.Load(named("x.txt", []byte("<html>")))), any("<html>"))
	check.Equal(t, check.Must(registry.Load(named("x.pkl", []byte("I7\n.")))), any(int64(7)))
}

func TestFormatOverridesBoth(t *testing.T) {
	_, err := registry.LoadBytes(encoded(t, "npy", []int{1}), codec.Format("safetensors"))
	check.Fails(t, err, nil)
	_, err = registry.LoadBytes([]byte("1"), codec.Format("toml"))
	check.Fails(t, err, codec.ErrUnknownFormat, "toml", ".yaml")
	for _, format := range []string{"yaml", "YAML", "yml", ".yml"} {
		check.Equal(t, check.Must(registry.LoadBytes([]byte("no"), codec.Format(format))), any(false))
	}
	check.Equal(t, check.Must(registry.LoadBytes(gzipOf([]byte("no")), codec.Format("yaml.gz"))), any(false))

	path := filepath.Join(t.TempDir(), "x.npy.gz")
	check.OK(t, registry.Save(path, true, codec.Format("json")))
	check.Equal(t, string(gunzipOf(check.Must(os.ReadFile(path)))), "true")
	check.Equal(t, check.Must(registry.Load(path, codec.Format("json"))), any(true))
}

func TestNamesWhatIsWrong(t *testing.T) {
	for name := range strings.FieldsSeq("x x.npy x.npz x.pt x.mat x.safetensors x.pkl x.json x.npy.gz x.index.json") {
		for data, says := range map[string]string{
			"": "empty", "version https://git-lfs.github.com/spec/v1\n": "Git LFS", "\n<!DOCTYPE html><html>": "web page",
		} {
			_, err := registry.Load(named(name, []byte(data)))
			check.Fails(t, err, nil, name, says)
		}
	}
	for _, name := range []string{"x.txt", "x.jsonl", "x.yaml"} {
		check.Must(registry.Load(named(name, nil)))
	}
	for _, format := range append(binaryFormats, "npy.gz", "pth.gz", "json.gz") {
		data := encoded(t, format, weights)
		for _, n := range []int{len(data) / 2, len(data) - 3} {
			_, err := registry.Load(named("x."+format, data[:n]))
			check.Fails(t, err, codec.ErrTruncated, "x."+format, "truncated")
		}
	}
	_, err := registry.Load(named("notes.xyz", []byte("hello")))
	check.Fails(t, err, codec.ErrUnknownFormat, "notes.xyz", ".npy", ".pth.tar", ".safetensors")
	check.Fails(t, registry.Save(filepath.Join(t.TempDir(), "x.xyz"), 1), codec.ErrUnknownFormat, ".npy")
	check.Fails(t, registry.Write(io.Discard, 1), codec.ErrUnknownFormat, "codec.Format")
}

func TestGzip(t *testing.T) {
	check.Equal(t, fmt.Sprint(check.Must(registry.Load(named("x.jsonl.gz", append(gzipOf([]byte("1\n")), gzipOf([]byte("2\n"))...))))), "[1, 2]")
	data := encoded(t, "npy.gz", make([]float32, 1<<20))
	check.Equal(t, data, encoded(t, "npy.gz", make([]float32, 1<<20)))
	check.Must(registry.LoadBytes(data))
	_, err := registry.LoadBytes(data, codec.WithLimits(codec.Limits{ExpandedBytes: 1 << 20, ExpansionRatio: 10}))
	check.Fails(t, err, codec.ErrLimit, "ExpandedBytes")
	_, err = registry.LoadBytes(gzipOf(data))
	check.Fails(t, err, errors.ErrUnsupported, "twice")
	data[len(data)-8]++
	_, err = registry.LoadBytes(data)
	check.Fails(t, err, codec.ErrDamaged, "checksum")
}

// label is a format that reads as its own name.
type label struct {
	name       string
	extensions []string
}

func (l label) Name() string         { return l.name }
func (l label) Extensions() []string { return l.extensions }

type reader struct{ label }

func (r reader) Decode(src *codec.Source) (any, error) {
	data, err := io.ReadAll(src.Reader())
	return r.name + ":" + string(data), err
}

type signed struct{ reader }

func (signed) Recognize(src *codec.Source) bool {
	head, _ := src.Head()
	return bytes.HasPrefix(head, []byte("SIGN"))
}

type writer struct{ label }

func (writer) Encode(dst *codec.Sink, tree any) error {
	_, err := fmt.Fprint(dst, tree)
	return err
}

func TestOwnFormats(t *testing.T) {
	r := check.Must(registry.New(registry.Formats()...))
	for _, format := range []codec.Codec{
		reader{label{"tar", []string{".tar"}}}, reader{label{"scan", []string{".nii.gz", ".Scan.json"}}},
		signed{reader{label{"signed", nil}}}, writer{label{"report", []string{".report"}}},
	} {
		check.OK(t, r.Register(format))
	}
	gzipped := string(gzipOf([]byte("1")))
	for _, c := range [][3]string{
		{"x.tar", "1", "tar:1"}, {"x.tar.gz", gzipped, "tar:1"}, {"x.scan.JSON", "1", "scan:1"},
		{"x.nii.gz", gzipped, "scan:" + gzipped}, {"x.npy", "SIGN", "signed:SIGN"},
	} {
		check.Equal(t, check.Must(r.Load(named(c[0], []byte(c[1])))), any(c[2]))
	}
	_, err := registry.Load(named("x.tar", []byte("1")))
	check.Fails(t, err, codec.ErrUnknownFormat)

	folder := t.TempDir()
	check.OK(t, r.Save(filepath.Join(folder, "x.pth.tar"), weights))
	check.Fails(t, r.Save(filepath.Join(folder, "x.tar"), weights), errors.ErrUnsupported, "not written")
	report := filepath.Join(folder, "x.report")
	check.OK(t, r.Save(report, map[string]int{"b": 2, "a": 1}))
	check.Equal(t, string(check.Must(os.ReadFile(report))), "{'a': 1, 'b': 2}")
	_, err = r.Load(report)
	check.Fails(t, err, errors.ErrUnsupported, "not read")
}

func TestRefusedRegistrations(t *testing.T) {
	before := len(registry.Formats())
	for _, format := range []codec.Codec{
		nil, label{"inert", nil}, reader{label{"", nil}}, npy.Codec{}, reader{label{"new", []string{".new", "new"}}},
	} {
		check.Fails(t, registry.Register(format), nil, "cannot register")
	}
	check.Equal(t, len(registry.Formats()), before)
	_, err := registry.Load(named("x.new", []byte("1")))
	check.Fails(t, err, codec.ErrUnknownFormat)
}

func TestAnOwnFormatTakesOnlyWhatItNames(t *testing.T) {
	hdf5File := string(check.Must(os.ReadFile("../testdata/hdf5/model.weights.h5")))
	archive := string(zipped(files{"model.weights.h5": hdf5File, "config.json": "{}"}.fs(), zip.Store))
	pickled, npyFile := string(encoded(t, "pkl", weights)), string(encoded(t, "npy", weights["w"]))
	for _, c := range []struct{ name, extension, contents, other, otherContents, builtIn string }{
		{"mine", ".keras", archive, "x.h5", hdf5File, "hdf5"},
		{"HDF5", ".h5", hdf5File, "x.hdf5", hdf5File, "hdf5"},
		{"mine", ".pkl", pickled, "x.pickle", pickled, "pickle"},
		{"mine", ".NPY", npyFile, "x", npyFile, "npy"},
		{"mine", ".yaml", "a: 1", "x.yml", "a: 1", "yaml"},
	} {
		own := reader{label{c.name, []string{c.extension}}}
		after := check.Must(registry.New(append(registry.Formats(), own)...))
		before := check.Must(registry.New(append([]codec.Codec{own}, registry.Formats()...)...))
		for _, r := range []*registry.Registry{after, before, check.Must(registry.New(after.Formats()...))} {
			check.Equal(t, check.Must(r.Load(named("x"+c.extension, []byte(c.contents)))), any(c.name+":"+c.contents))
			check.Equal(t, check.Must(r.LoadBytes([]byte("1"), codec.Format(c.name))), any(c.name+":1"))
			f := check.Must(r.Open(named(c.other, []byte(c.otherContents))))
			check.Equal(t, f.Format(), c.builtIn)
			check.OK(t, f.Close())
			check.Fails(t, r.Register(reader{label{"second", []string{c.extension}}}), nil, "belongs to "+c.name)
			check.Fails(t, r.Register(reader{label{c.name, nil}}), nil, "taken")
		}
	}
}

func TestRegistersConcurrently(t *testing.T) {
	var r registry.Registry
	var group sync.WaitGroup
	for _, name := range strings.Fields("a b c d") {
		group.Go(func() {
			check.Equal(t, r.Register(reader{label{name, []string{"." + name}}}), nil)
			check.Equal(t, check.Must(r.Load(named("x."+name, []byte("1")))), any(name+":1"))
		})
	}
	group.Wait()
}
