package registry_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/gguf"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/npy"
	"github.com/tensorio/tensorio/npz"
	"github.com/tensorio/tensorio/pickle"
	"github.com/tensorio/tensorio/pth"
	"github.com/tensorio/tensorio/record"
	"github.com/tensorio/tensorio/registry"
	"github.com/tensorio/tensorio/safetensors"
	"github.com/tensorio/tensorio/tensor"
	"github.com/tensorio/tensorio/textfile"
)

// greeting is a user's format. Its tree has the value of its own option.
type greeting struct{}

type language string

func inLanguage(l language) codec.Option { return codec.NewOption(func(to *language) { *to = l }) }

func (greeting) Name() string         { return "greeting" }
func (greeting) Extensions() []string { return []string{".greeting"} }

func (greeting) Decode(src *codec.Source) (any, error) {
	l := codec.OptionValue[language](src.Options())
	return nested.NewDict(nested.Entry{Key: "w", Value: string(l)}), nil
}

func (greeting) Encode(dst *codec.Sink, _ any) error {
	_, err := fmt.Fprint(dst, codec.OptionValue[language](dst.Options()))
	return err
}

type optionCase struct {
	file    string
	option  codec.Option
	refused string // the option's name in the error, or empty if the call succeeds
}

func (c optionCase) check(t *testing.T, err error) {
	t.Helper()
	if c.refused == "" {
		check.OK(t, err)
	} else {
		check.Fails(t, err, errors.ErrUnsupported, c.refused)
	}
}

func valueFor(file string) any {
	switch filepath.Ext(file) {
	case ".npy", ".jsonl":
		return []float32{1}
	case ".txt":
		return "text"
	}
	return map[string][]float32{"w": {1}}
}

func TestASaveActsOnAnOptionOrFails(t *testing.T) {
	formats := check.Must(registry.New(append(registry.Formats(), greeting{})...))
	metadata := codec.WithMetadata(map[string]string{"a": "b"})
	for _, c := range []optionCase{
		{"x.npz", metadata, "codec.WithMetadata"},
		{"x.pt", metadata, "codec.WithMetadata"},
		{"x.pt.index.json", metadata, "codec.WithMetadata"},
		{"x.safetensors", codec.Compress(), "codec.Compress"},
		{"x.safetensors.index.json", codec.Compress(), "codec.Compress"},
		{"x.gguf", codec.Compress(), "codec.Compress"},
		{"x.pkl", codec.Compress(), "codec.Compress"},
		{"x.pt", codec.Compress(), "codec.Compress"},
		{"x.json", codec.Compress(), "codec.Compress"},
		{"x.txt", codec.Compress(), "codec.Compress"},
		{"x.safetensors", codec.Variant("fp16"), "codec.Variant"},
		{"x.npz", codec.Member("w"), "codec.Member"},
		{"x.json", codec.AllValues(), "codec.AllValues"},
		{"x.jsonl", textfile.Indent(2), "textfile.Indent"},
		{"x.txt", textfile.Indent(2), "textfile.Indent"},
		{"x.yaml", textfile.Indent(1), "textfile.Indent"},
		{"x.pkl", textfile.SortKeys(), "textfile.SortKeys"},
		{"x.pt", pickle.Protocol(5), "pickle.Protocol"},
		{"x.pt", codec.KnownGlobalsOnly(), "codec.KnownGlobalsOnly"},
		{"x.safetensors", gguf.ShardSize(1), "gguf."},
		{"x.npz", inLanguage("fr"), "language"},

		{"x.greeting", inLanguage("fr"), ""},
		{"x.npz", inLanguage(""), ""},
		{"x.safetensors.index.json", metadata, ""},
		{"x.npz", codec.WithMetadata(map[string]string{}), ""},
		{"x.safetensors.gz", codec.Compress(), ""},
		{"x.mat", codec.Compress(), ""},
		{"x.greeting", codec.Compress(), ""}, // it has read its options, and may have acted on it
		{"x.pt", pickle.Protocol(2), ""},
		{"x.npz", textfile.SortKeys(), ""},
		{"x.safetensors.index.json", textfile.SortKeys(), ""},
		{"x.jsonl", codec.AllValues(), ""},
		{"x.jsonl", textfile.SortKeys(), ""},
		{"x.gguf", registry.ShardSize(1), ""},
		{"x.dat", codec.Format("npz.gz"), ""},
		{"x.safetensors", codec.KnownGlobalsOnly(), ""},
		{"x.npz", codec.Mmap(), ""},
		{"x.npz", registry.AllShards(), ""},
		{"x.npz", npy.AllowConversion(), ""},
	} {
		t.Run(c.file+" "+c.refused, func(t *testing.T) {
			folder := t.TempDir()
			c.check(t, formats.Save(filepath.Join(folder, c.file), valueFor(c.file), c.option, codec.NoSync()))
			if c.refused != "" {
				check.Equal(t, len(check.Must(os.ReadDir(folder))), 0)
			}
		})
	}
}

func TestALoadActsOnAnOptionOrFails(t *testing.T) {
	formats := check.Must(registry.New(append(registry.Formats(), greeting{})...))
	fsys := codec.FS(files{
		"x.npz": 1, "x.gguf": 1, "x.pkl": 1, "x.json": 1, "x.jsonl": "1", "x.greeting": "?", "x.greeting.index.json": indexOf("x.greeting"),
		"m/model.safetensors": 1, "m/pytorch_model.bin": 2, "m/model.fp16.safetensors": 3,
	}.fs())
	for _, c := range []optionCase{
		{"m/model.safetensors", codec.Variant("fp16"), "codec.Variant"},
		{"x.npz", codec.Member("w.npy"), "codec.Member"},
		{"x.npz", codec.AllValues(), "codec.AllValues"},
		{"m", codec.AllValues(), "codec.AllValues"},
		{"m", codec.Format("pth"), "codec.Format"},
		{"x.npz", codec.CastFloats(tensor.Float16), "codec.CastFloats"},
		{"x.json", codec.TensorsOnly(), "codec.TensorsOnly"},
		{"m", codec.WithMetadata(map[string]string{"a": "b"}), "codec.WithMetadata"},
		{"x.npz", inLanguage("fr"), "language"},

		{"x.greeting", inLanguage("fr"), ""},
		{"x.greeting.index.json", inLanguage("fr"), ""},
		{"m/model.fp16.safetensors", codec.Variant("fp16"), ""},
		{"m", codec.Format("safetensors"), ""},
		{"x.pkl", codec.AllValues(), ""},
		{"x.jsonl", codec.AllValues(), ""},
		{"x.npz", codec.CastFloats(tensor.Float32), ""},
		{"x.npz", codec.TensorsOnly(), ""},
		{"x.npz", codec.Densify(), ""},
		{"x.npz", codec.Compress(), ""},
		{"x.json", textfile.Indent(2), ""},
		{"x.json", textfile.SortKeys(), ""},
		{"x.gguf", gguf.ShardSize(1), ""},
		{"x.npz", codec.KnownGlobalsOnly(), ""},
		{"x.npz", pickle.Class("a", "b", nil), ""},
		{"m", registry.AllShards(), ""},
		{"m", registry.ShardSize(1), ""},
	} {
		t.Run(c.file+" "+c.refused, func(t *testing.T) {
			_, err := formats.Load(c.file, fsys, c.option)
			c.check(t, err)
			f, err := formats.Open(c.file, fsys, c.option)
			c.check(t, err)
			if err == nil {
				check.OK(t, f.Close())
			}
		})
	}
}

func TestEveryEntryPointChecksItsOptions(t *testing.T) {
	path := filepath.Join(t.TempDir(), "x.npy")
	check.OK(t, npy.Save(path, []float32{1}, codec.Format("npy")))
	check.OK(t, npy.LoadInto(path, make([]float32, 1), nil, codec.Format("npy")))
	weights := nested.NewDict(nested.Entry{Key: "w", Value: check.Must(npy.Load(path))})
	half, metadata := codec.CastFloats(tensor.Float16), codec.WithMetadata(map[string]string{"a": "b"})
	var loaded struct{ W *tensor.Tensor }
	refuses := func(name string, err error) {
		t.Helper()
		check.Fails(t, err, errors.ErrUnsupported, name)
	}
	second := func(_ any, err error) error { return err }

	refuses("codec.Format", second(npy.Load(path, codec.Format("npz"))))
	refuses("codec.Format", npy.Save(path, []float32{1}, codec.Format("npy.gz")))
	refuses("codec.Compress", npy.Append(path, []float32{1}, codec.Compress()))
	refuses("codec.AllValues", npy.LoadInto(path, make([]float32, 1), nil, codec.AllValues()))
	refuses("registry.ShardSize", safetensors.Write(io.Discard, weights, registry.ShardSize(1)))
	refuses("codec.WithMetadata", npz.NewWriter(io.Discard, metadata).Close())
	refuses("codec.Densify", second(registry.Load("../testdata/pth/sparse_coo.pt", codec.Densify())))
	refuses("codec.CastFloats", record.Load(path, &loaded.W, record.With(half)))
	refuses("codec.CastFloats", record.Decode(weights, &loaded, record.With(half)))
	refuses("codec.KnownGlobalsOnly", record.Decode(weights, &loaded, record.With(codec.KnownGlobalsOnly())))
	refuses("codec.Variant", second(record.Select(weights, record.With(codec.Variant("fp16")))))
	refuses("codec.WithMetadata", second(record.Encode(weights, record.With(metadata))))
	for _, err := range textfile.Lines(path, codec.Member("a")) {
		refuses("codec.Member", err)
	}

	mixed := map[string]any{"w": []float32{1}, "name": "x"}
	tree := check.Must(record.Encode(mixed, record.With(codec.TensorsOnly())))
	check.Equal(t, tree.(*nested.Dict).Len(), 1)
}

func TestDecodeTakesTheOptionsOfItsOpen(t *testing.T) {
	opts := []codec.Option{codec.FS(files{"model.fp16.safetensors": 1}.fs()), codec.Variant("fp16"), codec.KnownGlobalsOnly()}
	f := check.Must(registry.Open(".", opts...))
	defer f.Close()
	var loaded struct{ W []float32 }
	check.OK(t, record.Decode(f, &loaded, record.With(opts...)))
	check.Fails(t, record.Decode(f, &loaded, record.With(codec.Variant("bf16"))), errors.ErrUnsupported, "codec.Variant")
}

func TestASaveRefusesAnOptionBeforeItWrites(t *testing.T) {
	large := make([]float32, 1<<16)
	for _, format := range []string{"npy", "npz", "mat", "pt", "pkl", "safetensors", "gguf", "json", "jsonl", "yaml"} {
		var v any = map[string]any{"w": large}
		if format == "npy" || format == "jsonl" {
			v = large
		}
		var out bytes.Buffer
		check.Fails(t, registry.Write(&out, v, codec.Format(format), inLanguage("fr")), errors.ErrUnsupported, "language")
		check.Equal(t, out.Len(), 0)
	}
	for _, e := range []codec.EntryEncoder{npz.Codec{}, pth.Codec{}, safetensors.Codec{}, gguf.Codec{}} {
		check.Fails(t, codec.NewWriter(e, io.Discard, inLanguage("fr")).Add("w", large), errors.ErrUnsupported, "language")
	}
}

// zippedGreeting has a compressor's extension as part of its own.
type zippedGreeting struct{ greeting }

func (zippedGreeting) Extensions() []string { return []string{".greeting.gz"} }

func TestAFormatsOwnSaveRefusesACompressedName(t *testing.T) {
	t.Chdir(t.TempDir())
	check.Fails(t, npy.Save("x.npy.gz", []float32{1}), errors.ErrUnsupported, "x.npy.gz", "registry.Save")
	check.Fails(t, safetensors.Save("x.ZST", valueFor("x")), errors.ErrUnsupported, "zstd")
	_, err := npz.Create("x.npz.xz")
	check.Fails(t, err, errors.ErrUnsupported, "x.npz.xz")
	check.Equal(t, listing("."), "")
	check.OK(t, codec.Save(zippedGreeting{}, "x.greeting.gz", nil))
}
