package registry_test

import (
	"errors"
	"io"
	"io/fs"
	"path/filepath"
	"testing"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/registry"
	"github.com/tensorio/tensorio/tensor"
)

func TestABadConfigFailsOnlyTheMetadata(t *testing.T) {
	for config, kind := range map[string]error{"{": codec.ErrTruncated, "[]": codec.ErrDamaged} {
		trees, errs := everyWay(t, files{"pytorch_model.bin": 1, "config.json": config})
		check.OK(t, errors.Join(errs...))
		for _, tree := range trees {
			check.Equal(t, tensorsOf(tree), map[string][]float32{"w": {1}})
			check.Fails(t, codec.MetadataErr(tree), kind, "config.json")
			check.OK(t, registry.Write(io.Discard, tree, codec.Format("pt")))
		}
	}
	folder := t.TempDir()
	check.OK(t, registry.Save(filepath.Join(folder, "model.safetensors"), version(1)))
	check.OK(t, codec.MetadataErr(check.Must(registry.Load(folder))))
	symlink(t, "gone", filepath.Join(folder, "config.json"))
	check.Fails(t, codec.MetadataErr(check.Must(registry.Load(folder))), fs.ErrNotExist, "config.json")
}

// refusing lists one file that it does not let be read.
type refusing struct {
	fs.FS
	name string
}

func (r refusing) Open(name string) (fs.File, error) {
	if name == r.name {
		return nil, fs.ErrPermission
	}
	return r.FS.Open(name)
}

func TestAListedFileThatIsRefusedIsNotMissing(t *testing.T) {
	fsys := refusing{files{"model.safetensors": 1, "pytorch_model.bin": 2}.fs(), "model.safetensors"}
	_, err := registry.Load(".", codec.FS(fsys))
	check.Fails(t, err, fs.ErrPermission, "model.safetensors")
}

func TestAFolderHasItsConfigWhateverItsRootIs(t *testing.T) {
	one := check.Must(tensor.New([]float32{1}, 1))
	for _, root := range []any{one, []any{one}, nested.Tuple{one}, version(1)} {
		folder := t.TempDir()
		check.OK(t, registry.Save(filepath.Join(folder, "pytorch_model.bin"), root, codec.NoSync()))
		putFile(t, filepath.Join(folder, "config.json"), []byte(`{"layers": 4}`))
		f := check.Must(registry.Open(folder))
		check.Equal(t, check.Must(f.Metadata()).String(), "{'layers': 4}")
		check.Equal(t, f.FormatMetadata("config").String(), "{'layers': 4}")
		check.OK(t, f.Close())

		putFile(t, filepath.Join(folder, "config.json"), []byte("{"))
		f = check.Must(registry.Open(folder))
		_, err := f.Metadata()
		check.Fails(t, err, codec.ErrTruncated, "config.json")
		check.OK(t, f.Close())
	}
}

// titled is a format whose root is always the same, and whose text is its metadata.
type titled struct {
	label
	root func() any
}

func (f titled) Decode(src *codec.Source) (any, error) {
	title, err := io.ReadAll(src.Reader())
	src.SetMetadata(f.Name(), nested.NewDict(nested.Entry{Key: "title", Value: string(title)}))
	return f.root(), err
}

func TestAFormatGivesMetadataToAnyRoot(t *testing.T) {
	for carried, root := range map[string]func() any{
		"{}":             func() any { return nested.NewList() },
		"{'title': 'x'}": func() any { return new(nested.Dict) },
	} {
		r := check.Must(registry.New(titled{label{"titled", []string{".titled"}}, root}))
		f := check.Must(r.Open(named("a.titled.gz", gzipOf([]byte("x")))))
		check.Equal(t, check.Must(f.Metadata()).String(), "{'title': 'x'}")
		check.Equal(t, codec.Metadata(f.Root()).String(), carried)
		check.OK(t, f.Close())
	}
}
