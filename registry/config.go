package registry

import (
	"errors"
	"io/fs"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/options"
	"github.com/tensorio/tensorio/internal/file/source"
	"github.com/tensorio/tensorio/internal/tree/metadata"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/textfile"
)

// configFormat is the name under which a folder's root has its configuration as metadata.
const configFormat = "config"

const (
	modelConfig   = "config.json"
	adapterConfig = "adapter_config.json"
)

// withConfig decodes in, and gives its root the named file as metadata, if the
// folder has that. An error of that file waits until the metadata is asked for.
func (f *folder) withConfig(decode source.Decode, in *source.Source, name string) (any, error) {
	config, configErr := f.object(name)
	if config != nil && f.metadataOnly() {
		return rootWith(config), nil
	}
	tree, err := decode(in)
	if err != nil {
		return nil, err
	}
	root, isDict := tree.(*nested.Dict)
	switch {
	case isDict && config != nil:
		codec.SetMetadata(root, configFormat, config)
	case isDict && configErr != nil:
		metadata.Set(root, configFormat, metadata.Failure{Err: configErr})
	case configErr != nil && f.metadataOnly():
		return nil, configErr
	}
	return tree, f.dir.Scope().Canceled()
}

// configAlone is for a folder with no weights to open, which is an error unless only its configuration is wanted.
func (f *folder) configAlone(noWeights error) (any, error) {
	if !f.metadataOnly() {
		return nil, noWeights
	}
	for _, name := range []string{modelConfig, adapterConfig} {
		switch config, err := f.object(name); {
		case config != nil:
			return rootWith(config), nil
		case err != nil && !f.mayHideAbsence(err, name):
			return nil, err
		}
	}
	return nil, noWeights
}

func (f *folder) metadataOnly() bool {
	return bool(options.Get[options.MetadataOnly](&f.dir.Scope().Options))
}

func rootWith(config *nested.Dict) *nested.Dict {
	root := new(nested.Dict)
	codec.SetMetadata(root, configFormat, config)
	return root
}

// object reads the named JSON file. It returns neither a dict nor an error only if that is surely missing.
func (f *folder) object(name string) (*nested.Dict, error) {
	file, err := f.dir.Siblings()(name)
	if errors.Is(err, fs.ErrNotExist) && !f.lists(name) { // or else it is a link to nothing
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	parsed, err := textfile.JSON{}.Decode((*codec.Source)(file))
	object, isDict := parsed.(*nested.Dict)
	if err == nil && !isDict {
		err = fault.Damaged("expected a JSON object, found %s", nested.Describe(parsed))
	}
	if err != nil {
		return nil, fault.InFile(file.Explain(err, nil), file.Name())
	}
	return object, nil
}
