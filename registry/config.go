package registry

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/convention"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/options"
	"github.com/tensorio/tensorio/internal/file/checkpoint"
	"github.com/tensorio/tensorio/internal/file/source"
	"github.com/tensorio/tensorio/internal/tree/metadata"
	"github.com/tensorio/tensorio/internal/tree/stored"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/textfile"
)

// configFormat is the name under which a folder has its configuration as metadata.
const configFormat = "config"

// withConfig decodes in, and makes the named file the metadata, if the folder
// has it. An error of that file is kept until the metadata is asked for.
func (f *folder) withConfig(decode source.Decode, in *source.Source, name string) (tree any, err error) {
	config, configErr := f.object(name)
	tree = new(nested.Dict)
	if config == nil || !f.metadataOnly() {
		tree, err = decode(in)
	}
	if root, ok := tree.(*nested.Dict); ok && err == nil && !f.metadataOnly() {
		tree, err = f.meaning(root, config, configErr)
	}
	if config != nil {
		f.dir.Metadata().Set(configFormat, config)
	} else if configErr != nil {
		f.dir.Metadata().Set(configFormat, metadata.Failure{Err: configErr})
	}
	return tree, cmp.Or(err, f.dir.Scope().Canceled())
}

// meaning applies the conventions to a model's weights.
func (f *folder) meaning(root, config *nested.Dict, configErr error) (any, error) {
	if configErr != nil && !f.dir.Scope().Stored {
		if key := stored.FindCodes(root); key != "" {
			return nil, fmt.Errorf("%s looks like a quantized weight's codes, and the config that would decode them cannot be read (%w gives them as they are): %w",
				fault.Quote(key), fault.Cure("codec.Stored"), configErr)
		}
	}
	return convention.Apply(f.dir, &stored.Tree{Root: root, Config: config, Neighbour: f.object})
}

// configAlone is for a folder with no weights, which is an error unless only its configuration is wanted.
func (f *folder) configAlone(noWeights error) (any, error) {
	if !f.metadataOnly() {
		return nil, noWeights
	}
	for _, name := range []string{checkpoint.ModelConfig, checkpoint.AdapterConfig} {
		switch config, err := f.object(name); {
		case config != nil:
			f.dir.Metadata().Set(configFormat, config)
			return new(nested.Dict), nil
		case err != nil && !f.mayHideAbsence(err, name):
			return nil, err
		}
	}
	return nil, noWeights
}

func (f *folder) metadataOnly() bool {
	return bool(options.Get[options.MetadataOnly](&f.dir.Scope().Options))
}

type parsedObject struct {
	object *nested.Dict
	err    error
}

// object reads the named JSON file, once. It returns nil, nil if the file is certainly missing.
func (f *folder) object(name string) (*nested.Dict, error) {
	parsed, known := f.objects[name]
	if !known {
		parsed.object, parsed.err = readObject(f, name)
		if f.objects == nil {
			f.objects = map[string]parsedObject{}
		}
		f.objects[name] = parsed
	}
	return parsed.object, parsed.err
}

func readObject(f *folder, name string) (*nested.Dict, error) {
	file, err := f.dir.Child(name)
	if errors.Is(err, fs.ErrNotExist) && !f.lists(name) { // a listed file that is missing is a broken link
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
		return nil, explained(file, err)
	}
	return object, nil
}
