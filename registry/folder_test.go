package registry_test

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/registry"
	"github.com/tensorio/tensorio/safetensors"
	"github.com/tensorio/tensorio/tensor"
)

const folders = "../testdata/folders/"

// files maps names to contents. A number stands for a file, in the format of its name, whose tensor w is that number.
type files map[string]any

func (f files) fs() fstest.MapFS {
	fsys := fstest.MapFS{}
	for name, contents := range f {
		var data bytes.Buffer
		if n, ok := contents.(int); ok {
			check.Must(0, registry.Write(&data, map[string][]float32{"w": {float32(n)}}, codec.Format(filepath.Ext(name)[1:])))
		} else {
			data.WriteString(contents.(string))
		}
		fsys[name] = &fstest.MapFile{Data: data.Bytes()}
	}
	return fsys
}

func zipped(fsys fstest.MapFS, method uint16) []byte {
	var b bytes.Buffer
	w := zip.NewWriter(&b)
	for _, name := range slices.Sorted(maps.Keys(fsys)) {
		check.Must(check.Must(w.CreateHeader(&zip.FileHeader{Name: "wrapper/" + name, Method: method})).Write(fsys[name].Data))
	}
	check.Must(check.Must(w.Create("__MACOSX/wrapper/._model.safetensors")).Write([]byte("litter")))
	check.Must(0, w.Close())
	return b.Bytes()
}

// everyWay loads the files as a folder on disk, in an fs.FS, and in each kind of archive.
func everyWay(t *testing.T, f files, opts ...codec.Option) (trees []any, errs []error) {
	fsys, folder := f.fs(), t.TempDir()
	check.OK(t, os.CopyFS(folder, fsys))
	var tarred bytes.Buffer
	w := tar.NewWriter(&tarred)
	check.OK(t, errors.Join(w.AddFS(fsys), w.Close()))
	add := func(tree any, err error) {
		trees = append(trees, tree)
		errs = append(errs, err)
	}
	add(registry.Load(folder, opts...))
	add(registry.Load(".", append(opts, codec.FS(fsys))...))
	add(registry.LoadBytes(zipped(fsys, zip.Store), opts...))
	add(registry.LoadBytes(zipped(fsys, zip.Deflate), opts...))
	add(registry.Read(&tarred, opts...))
	return trees, errs
}

func indexOf(shard string) string { return `{"weight_map": {"w": "` + shard + `"}}` }

func TestWhichFileAFolderOpensAs(t *testing.T) {
	for name, c := range map[string]struct {
		files  files
		option codec.Option
		config string
	}{
		"safetensors first": {files: files{"model.safetensors": 1, indexName: indexOf("a.safetensors"), "a.safetensors": 2, "pytorch_model.bin": 3}},
		"then its index":    {files: files{indexName: indexOf("a.safetensors"), "a.safetensors": 1, "pytorch_model.bin": 3}},
		"a training run":    {files: files{"pytorch_model.bin": 1, "optimizer.pt": 2, "config.json": `{"n": 4}`}, config: "{'n': 4}"},
		"an adapter":        {files: files{"adapter_model.bin": 1, "adapter_config.json": `{"r": 2}`, "config.json": "{}"}, config: "{'r': 2}"},
		"one file":          {files: files{"model_weights.ckpt": 1, "model_config.yaml": "a: 1", "tokenizer.model": "?"}},
		"one checkpoint":    {files: files{"x.pt.index.json": indexOf("x-1-of-1.pt"), "x-1-of-1.pt": 1}},
		"a renamed index":   {files: files{"best.pt.index.json": indexOf("x-1-of-1.pt"), "x-1-of-1.pt": 1, "x-1-of-2.2.pt": 2}},
		"a cache entry":     {files: files{"refs/main": "b\n", "snapshots/a/model.safetensors": 2, "snapshots/b/model.safetensors": 1}},
		"a member":          {files: files{"model.safetensors": 2, "sub/policy.pth": 1}, option: codec.Member("sub/policy.pth")},
		"a variant": {
			files:  files{"model.safetensors": 2, "model.safetensors.index.fp16.json": indexOf("a.safetensors"), "a.safetensors": 1},
			option: codec.Variant("fp16"),
		},
		"a subfolder of a cache entry": {
			files:  files{"refs/main": "a", "snapshots/a/unet/diffusion_pytorch_model.bin": 1, "snapshots/a/unet/config.json": `{"n": 5}`},
			option: codec.Member("unet"), config: "{'n': 5}",
		},
	} {
		t.Run(name, func(t *testing.T) {
			trees, errs := everyWay(t, c.files, c.option)
			check.OK(t, errors.Join(errs...))
			for _, tree := range trees {
				check.Equal(t, tensorsOf(tree), map[string][]float32{"w": {1}})
				check.Equal(t, strings.TrimSuffix(codec.Metadata(tree).String(), "{}"), c.config)
			}
		})
	}
}

func TestFoldersThatDoNotOpen(t *testing.T) {
	for _, c := range []struct {
		files  files
		option codec.Option
		kind   error
		text   string
	}{
		{files{"config.json": "{}", "checkpoint-5/model.safetensors": 1}, nil, codec.ErrUnknownFormat, `"checkpoint-5/"`},
		{files{"policy.pth": 1, "policy.optimizer.pth": 2}, nil, codec.ErrAmbiguous, `"policy.optimizer.pth", "policy.pth"`},
		{files{"a.pt": 1}, codec.Member("b.pt"), codec.ErrNotFound, `only "a.pt"`},
		{files{"a.pt": 1}, codec.Member("../a.pt"), codec.ErrDamaged, "outside"},
		{files{"model.safetensors": 1}, codec.Variant("fp16"), codec.ErrNotFound, "variant"},
		{files{"refs/main": "../..", "a": ""}, nil, codec.ErrDamaged, "outside"},
		{files{"x.pt.index.json": indexOf("x-1-of-1.pt"), "x-1-of-1.pt": 1, "y-1-of-1.pt": 2}, nil, codec.ErrAmbiguous, `"y-1-of-1.pt"`},
		{files{"x.gguf": 1, "y-00002-of-00002.gguf": 2}, nil, codec.ErrAmbiguous, `"y-00002-of-00002.gguf"`},
		{files{"flax_model.msgpack": "?"}, nil, errors.ErrUnsupported, "Flax"},
		{files{"zarr.json": "{}"}, nil, codec.ErrDamaged, "zarr_format"},
		{files{"_METADATA": "{}"}, nil, errors.ErrUnsupported, "Orbax"},
		{files{"saved_model.pb": "?"}, nil, errors.ErrUnsupported, "TensorFlow"},
		{files{"model.bin": "\x1c\x00\x00\x00TFL3" + strings.Repeat("?", 40)}, nil, errors.ErrUnsupported, "TFLite"},
	} {
		_, errs := everyWay(t, c.files, c.option)
		for _, err := range errs {
			check.Fails(t, err, c.kind, c.text)
		}
	}
	_, err := safetensors.Load(t.TempDir())
	check.Fails(t, err, nil, "folder", "registry")
	_, err = registry.Load(folders + "package.pt")
	check.Fails(t, err, errors.ErrUnsupported, "torch.package")
}

// namesOnly has no folders, as an object store has none.
type namesOnly struct{ files fstest.MapFS }

func (n namesOnly) Open(name string) (fs.File, error) {
	if n.files[name] == nil {
		return nil, fs.ErrNotExist
	}
	return n.files.Open(name)
}

func TestAModelNeedsNoListing(t *testing.T) {
	fsys := codec.FS(namesOnly{files{"org/bert/pytorch_model.bin": 1}.fs()})
	check.Equal(t, tensorsOf(check.Must(registry.Load("org/bert", fsys))), map[string][]float32{"w": {1}})
	check.Equal(t, tensorsOf(check.Must(registry.Load("org", fsys, codec.Member("bert")))), map[string][]float32{"w": {1}})
	_, err := registry.Load("org/gpt", fsys)
	check.Fails(t, err, fs.ErrNotExist, "org/gpt")
}

func TestStoredMembersStayLazy(t *testing.T) {
	var large bytes.Buffer
	check.OK(t, safetensors.Write(&large, map[string][]uint8{"w": bytes.Repeat([]byte{7}, 1<<20)}))
	data := zipped(fstest.MapFS{"model.safetensors": {Data: large.Bytes()}}, zip.Store)
	r := &check.CountingReader{ReaderAt: bytes.NewReader(data)}
	f := check.Must(registry.OpenReaderAt(r, int64(len(data))))
	check.Equal(t, r.Bytes() < 1<<17, true)
	check.OK(t, f.Close())

	path := filepath.Join(t.TempDir(), "model.zip")
	check.OK(t, os.WriteFile(path, data, 0o600))
	f = check.Must(registry.Open(path, codec.Mmap()))
	w := check.Must(f.Tensor("w"))
	check.Equal(t, check.Must(tensor.View[uint8](w))[1<<20-1], 7)
	check.OK(t, f.Close())
	_, err := tensor.View[uint8](w)
	check.Fails(t, err, fs.ErrClosed)
}

func TestTarsWithLongNamesAndLinks(t *testing.T) {
	for _, name := range []string{"ustar", "gnu", "pax"} {
		check.Equal(t, tensorsOf(check.Must(registry.Load(folders+name+".tar.gz"))), map[string][]float32{"w": {0, 1}})
	}
}

func TestTensorsThatTheIndexOmits(t *testing.T) {
	fsys := codec.FS(fstest.MapFS{indexName: {Data: []byte(`{"weight_map": {"norm.bias": "a"}}`)}, "a": {Data: fixture(firstShard)}})
	want := map[string][]float32{"embed.weight": checkpoint["embed.weight"], "norm.bias": {1, 1}}
	check.Equal(t, tensorsOf(check.Must(registry.Load(indexName, fsys))), want)
	check.Equal(t, tensorsOf(check.Must(registry.Open(indexName, fsys, registry.AllShards())).Root()), want)
	check.Equal(t, tensorsOf(check.Must(registry.Open(".", fsys)).Root()), want)
}

func TestSavesAVariantsIndex(t *testing.T) {
	folder := t.TempDir()
	check.OK(t, registry.Save(filepath.Join(folder, "model.safetensors.index.fp16.json"), checkpoint))
	check.Equal(t, listing(folder), "model.fp16-00001-of-00001.safetensors model.safetensors.index.fp16.json")
	check.Equal(t, tensorsOf(check.Must(registry.Load(folder, codec.Variant("fp16")))), checkpoint)
}

func TestDistributedCheckpoints(t *testing.T) {
	for _, name := range []string{"ranks", "uncoordinated"} {
		tree := check.Must(registry.Load(folders + name))
		model := check.Must(nested.Find(tree, "model"))
		check.Equal(t, tensorsOf(model), map[string][]float32{"rows": {0, 1, 2, 3, 4, 5, 6, 7, 8, 9}, "columns": {0, 1, 2, 3, 4, 5, 6, 7}, "scalar": {7}})
		check.Equal(t, fmt.Sprint(nested.Lookup(tree, "model.columns")), "bfloat16[2 4] true")
		check.Equal(t, check.Must(nested.Find(tree, "groups.0.lr")), any(0.5))
	}
	check.Equal(t, tensorsOf(check.Must(registry.Load(folders+"zstd"))), map[string][]float32{"w": {0, 3, 1, 4, 2, 5}})

	_, err := registry.Load(folders + "ranks/__0_0.distcp")
	check.Fails(t, err, errors.ErrUnsupported, `open its folder, "ranks"`)
	_, err = registry.LoadBytes(check.Must(os.ReadFile(folders + "ranks/__0_0.distcp")))
	check.Fails(t, err, codec.ErrDamaged, "more bytes follow")
}

func TestASliceReadsOnlyItsChunks(t *testing.T) {
	folder := t.TempDir()
	check.OK(t, os.CopyFS(folder, os.DirFS(folders+"ranks")))
	damaged := filepath.Join(folder, "__0_0.distcp") // the floats 2 and 3, in the first two rows
	data := bytes.ReplaceAll(check.Must(os.ReadFile(damaged)), []byte("\x00\x00\x00\x40\x00\x00\x40\x40"), make([]byte, 8))
	check.OK(t, os.WriteFile(damaged, data, 0o600))
	f := check.Must(registry.Open(folder))
	defer f.Close()
	rows := check.Must(f.Tensor("model.rows"))
	check.Equal(t, check.Must(tensor.Values[int](check.Must(rows.Slice(0, 3, 5)))), []int{6, 7, 8, 9})
	_, err := tensor.Values[int](rows)
	check.Fails(t, err, codec.ErrDamaged, "__0_0.distcp", "checksum")
}

func TestExportedPrograms(t *testing.T) {
	tree := check.Must(registry.Load(folders + "net.pt2"))
	ramp := []float32{0, 1, 2, 3, 4, 5}
	check.Equal(t, tensorsOf(tree), map[string][]float32{"weight": ramp, "tied": ramp, "transposed": {0, 2, 4, 1, 3, 5}, "mask": {0, 1, 2}})
	identity := func(path string) tensor.Identity {
		return check.Must(nested.Find(tree, path)).(*tensor.Tensor).Identity()
	}
	check.Equal(t, identity("tied"), identity("weight"))
}

func TestAPartOfAModelIsNotTakenForIt(t *testing.T) {
	for want, f := range map[string]files{
		"one of 3 shards":    {"model-00002-of-00003.safetensors": 1, "config.json": "{}"},
		"no file of tensors": {"training_args.bin": 1, "config.json": "{}"},
	} {
		_, errs := everyWay(t, f)
		for _, err := range errs {
			if !strings.Contains(fmt.Sprint(err), want) {
				t.Errorf("got %v, want %q", err, want)
			}
		}
	}
	if _, err := registry.Load(folders+"ranks", codec.Variant("fp16")); !errors.Is(err, codec.ErrNotFound) {
		t.Errorf("a variant of a distributed checkpoint: got %v", err)
	}
	folder := t.TempDir()
	check.OK(t, os.CopyFS(folder, os.DirFS(folders+"uncoordinated")))
	check.OK(t, os.Remove(filepath.Join(folder, "__2.metadata")))
	if _, err := registry.Open(folder); !strings.Contains(fmt.Sprint(err), `"__2.metadata" is missing`) {
		t.Errorf("without a rank's metadata: got %v", err)
	}
}

func TestAZippedModelIsNotHiddenByItsNeighbours(t *testing.T) {
	for _, neighbour := range []files{{"mean.npy": "\x93NUMPY"}, {"eval/data.pkl": 2}} {
		neighbour["model.safetensors"] = 1
		store := fstest.MapFS{"m.zip": {Data: zipped(neighbour.fs(), zip.Store)}}
		w := check.Must(registry.Load("m.zip", codec.FS(store)))
		got, _ := nested.Lookup(w, "w")
		check.Equal(t, check.Must(tensor.Values[float32](got.(*tensor.Tensor))), []float32{1})
		check.Equal(t, tensorsOf(check.Must(registry.LoadBytes(store["m.zip"].Data))), map[string][]float32{"w": {1}})
	}
}

func TestAVariantOfAMember(t *testing.T) {
	fsys := codec.FS(files{"a.pt": 2, "a.fp16.pt": 1}.fs())
	_, err := registry.Load(".", fsys, codec.Variant("fp16"), codec.Member("a.pt"))
	check.Fails(t, err, codec.ErrNotFound, "a.pt", "fp16")
	check.Must(registry.Load(".", fsys, codec.Variant("fp16"), codec.Member("a.fp16.pt")))
}

func TestATensorFlowPrefixIsNamed(t *testing.T) {
	folder := t.TempDir()
	check.OK(t, os.CopyFS(folder, files{"model.ckpt.index": "?", "weights.data-00000-of-00001": "?"}.fs()))
	for _, prefix := range []string{"model.ckpt", "weights"} {
		_, err := registry.Load(filepath.Join(folder, prefix))
		check.Fails(t, err, fs.ErrNotExist, "TensorFlow")
	}
}

func TestACompressedChunkReportsItsGlobalsAtOpen(t *testing.T) {
	globals := check.Must(registry.Globals(folders + "zstd"))
	check.Contains(t, fmt.Sprint(globals), "_rebuild_tensor_v2")
}
