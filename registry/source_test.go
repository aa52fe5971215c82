package registry_test

import (
	"archive/zip"
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/pth"
	"github.com/tensorio/tensorio/record"
	"github.com/tensorio/tensorio/registry"
	"github.com/tensorio/tensorio/tensor"
)

func inFormat(format string, v any, opts ...codec.Option) []byte {
	var file bytes.Buffer
	if err := registry.Write(&file, v, append(opts, codec.Format(format))...); err != nil {
		panic(err)
	}
	return file.Bytes()
}

// withMember returns a zip archive with one more member.
func withMember(archive []byte, name string) []byte {
	var file bytes.Buffer
	w := zip.NewWriter(&file)
	for _, member := range check.Must(zip.NewReader(bytes.NewReader(archive), int64(len(archive)))).File {
		_ = w.Copy(member) // Close fails too
	}
	check.Must(check.Must(w.Create(name)).Write([]byte("notes")))
	_ = w.Close() // the load fails too
	return file.Bytes()
}

func TestASaveOverItsSourceLosesNothing(t *testing.T) {
	array := inFormat("npy", []float32{1})
	for _, c := range []struct {
		name string
		data []byte
		lost string
	}{
		{"a.pt", fixture("../pth/script.pt"), "TorchScript code"},
		{"a.pt", fixture("../folders/net.pt2"), "graph"},
		{"a.pt", withMember(inFormat("pt", version(1)), "archive/extra/notes.txt"), "notes.txt"},
		{"a.pt", bytes.Repeat(fixture("../pth/legacy_views.pt"), 2), "what follows"},
		{"a.pt", fixture("../onnx/raw.onnx"), "onnx"},
		{"a.pt", fixture("../hdf5/model.weights.h5"), "hdf5"},
		{"a.pt", fixture("../folders/gnu.tar.gz"), "archive"},
		{"a.bin", inFormat("safetensors", version(1), codec.WithMetadata(map[string]string{"by": "me"})), "safetensors metadata"},
		{"a.mat", fixture("../matfile/twin_v73.mat"), "7.3"},
		{"a.npy", slices.Concat(array, array), "what follows"},
		{"a.npy", slices.Concat(array, []byte(`{"rate": 1}`)), "what follows"},
		{"a.pkl", bytes.Repeat(inFormat("pkl", version(1)), 2), "what follows"},
		{"a.npz", withMember(inFormat("npz", version(1)), "README.txt"), "README.txt"},
		{"a.gguf", slices.Concat(inFormat("gguf", version(1)), []byte("signature")), "after its last tensor"},
	} {
		t.Run(c.name+" "+c.lost, func(t *testing.T) {
			t.Chdir(t.TempDir())
			putFile(t, c.name, c.data)
			tree := check.Must(registry.Load(c.name))
			refused(t, func() error { return registry.Save(c.name, tree) }, c.name, c.lost)
		})
	}
}

func TestASourceIsKnownByAnyPathAndAnySave(t *testing.T) {
	script := fixture("../pth/script.pt")
	t.Chdir(t.TempDir())
	putFile(t, "a.pt", script)
	symlink(t, "a.pt", "link.pt")
	symlink(t, ".", "here")
	f := check.Must(registry.Open("link.pt"))
	defer f.Close()
	var tensors map[string]*tensor.Tensor
	check.OK(t, record.Load("a.pt", &tensors, record.Keep("weight")))
	for _, save := range []func() error{
		func() error { return registry.Save(check.Must(filepath.Abs("a.pt")), f.Root()) },
		func() error { return registry.Save("here/link.pt", f.Root(), codec.CastFloats(tensor.Float16)) },
		func() error { return saveShards("a.pt", f.Root(), codec.TensorsOnly()) },
		func() error { return pth.Save("a.pt", check.Must(pth.Load("a.pt", codec.FS(os.DirFS("."))))) },
		func() error { return record.Save("a.pt", tensors) },
		func() error { return check.Must(pth.Create("a.pt")).Add("model", f.Root()) },
	} {
		refused(t, save, "TorchScript code")
	}
	check.OK(t, registry.Save("b.pt", f.Root()))
	check.OK(t, registry.Save("a.pt", version(1))) // which is not made from it
}

func TestShardsOfAModuleDoNotReplaceIt(t *testing.T) {
	module := fixture("../pth/module.pt")
	t.Chdir(t.TempDir())
	putFile(t, "a.pt", module)
	refused(t, func() error { return saveShards("a.pt", check.Must(registry.Load("a.pt"))) }, "state_dict")
}

func TestAWholeFileMayBeSavedOverItself(t *testing.T) {
	skipOnWindows(t)
	for _, name := range []string{
		"pth/checkpoint.ckpt", "pth/legacy_views.pt", "pth/earliest.pth.tar", "pth/macos.pt", "pth/windows.pt", "pth/no_folder.pt",
		"matfile/twin_v7.mat", "gguf/plain.gguf", "gguf/blocks.gguf", "registry/range.npy.gz", "registry/" + firstShard,
	} {
		path := filepath.Join(t.TempDir(), filepath.Base(name))
		putFile(t, path, fixture("../"+name))
		check.OK(t, registry.Save(path, check.Must(registry.Load(path))))
	}
}

func TestASaveOverShardsNeedsAllOfThem(t *testing.T) {
	t.Chdir(t.TempDir())
	check.OK(t, saveShards("model.safetensors", version(1)))
	refused(t, func() error { return registry.Save("model.safetensors", check.Must(registry.Load(firstShard))) }, secondShard)

	check.OK(t, registry.Save(firstShard, map[string][]float32{"a": {1}, "unlisted": {1}}))
	f := check.Must(registry.Open(indexName))
	defer f.Close()
	refused(t, func() error { return saveShards(indexName, f.Root()) }, "index omits")
	check.OK(t, registry.Save("model.safetensors", check.Must(registry.Load(indexName))))
}
