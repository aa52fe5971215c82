package registry

import (
	"cmp"
	"fmt"
	"io/fs"
	"path/filepath"

	"github.com/tensorio/tensorio/internal/convention/lora"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/options"
	"github.com/tensorio/tensorio/internal/file/checkpoint"
	"github.com/tensorio/tensorio/internal/file/source"
	"github.com/tensorio/tensorio/internal/tree/walk"
)

// decodeMerged decodes a model, and merges each adapter into it.
func (r *Registry) decodeMerged(in *source.Source, adapters options.Adapters) (any, error) {
	sc := in.Scope()
	if sc.Stored {
		return nil, fault.Unsupported("an adapter is merged into weights, and not into what a file stores; leave out %w", fault.Cure("codec.Stored"))
	}
	// The config may follow the merged weights, so they are needed for it too.
	options.Set(func(only *options.MetadataOnly) { *only = false })(&sc.Options)
	tree, err := r.decodeInput(in)
	if err != nil {
		return nil, err
	}
	base := lora.Tree{Root: tree, Config: in.Metadata().Get(configFormat)}
	arrays, _ := walk.Reachable([]any{tree})
	for _, a := range arrays {
		a.Untrack() // a load into memory reads only those that stay
	}
	for _, adapter := range adapters {
		if err := r.merge(in, base, adapter); err != nil {
			return nil, err
		}
	}
	arrays, _ = walk.Reachable([]any{tree})
	for _, a := range arrays {
		in.TrackTensor(a)
	}
	sc.Origin.PassOver("what it holds before the merge")
	return tree, nil
}

func (r *Registry) merge(model *source.Source, base lora.Tree, adapter options.Adapter) error {
	sc := (&folder{dir: model}).entryScope()
	if adapter.HasFS {
		sc.FS = adapter.FS
	}
	err := model.Another(r.input(adapter.Path), sc, func(in *source.Source) error {
		from, err := (&folder{Registry: r, dir: in}).decodeAdapter()
		if err != nil {
			return err
		}
		return lora.Merge(base, from, sc)
	})
	if err != nil {
		return fmt.Errorf("cannot merge the adapter %w", err)
	}
	return nil
}

// decodeAdapter reads an adapter from its folder, which may also hold a model, or from its file.
func (f *folder) decodeAdapter() (adapter lora.Tree, err error) {
	weights := f.dir
	if filepath.Base(weights.Name()) == checkpoint.AdapterConfig {
		return adapter, fault.Unsupported("this is only its config; name the folder that has it")
	}
	if f.dir.IsFolder() {
		if weights, err = f.findAdapter(); err != nil {
			return adapter, err
		}
	}
	if adapter.Config, err = f.object(checkpoint.AdapterConfig); err != nil {
		return adapter, err
	}
	if adapter.Config == nil {
		return adapter, fault.New(fs.ErrNotExist, "there is no %s beside its weights, so their scale is unknown", checkpoint.AdapterConfig)
	}
	if adapter.Root, err = f.decodeFile(weights); err != nil {
		return adapter, err
	}
	if s := surveyOf(f.dir); s != nil && f.dir.IsFolder() {
		f.visitFiles(s, nil, nil)
	}
	return adapter, nil
}

func (f *folder) findAdapter() (*source.Source, error) {
	if err := f.enterSnapshot(); err != nil {
		return nil, err
	}
	for _, model := range checkpoint.Models {
		if model.Config != checkpoint.AdapterConfig {
			continue
		}
		for _, name := range model.Files("") {
			if in, err := f.find(name); in != nil || err != nil {
				return in, err
			}
		}
	}
	return nil, cmp.Or(f.denied, fault.New(fs.ErrNotExist, "it has no adapter_model.safetensors or adapter_model.bin; name the adapter's file, or the folder that has it"))
}
