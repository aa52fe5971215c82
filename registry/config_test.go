package registry_test

import (
	"errors"
	"io"
	"io/fs"
	"path/filepath"
	"testing"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/registry"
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
