package hdf5

import (
	"bytes"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/internal/engine/storage"
	"github.com/tensorio/tensorio/internal/file/source"
	"github.com/tensorio/tensorio/internal/file/zipfile"
	"github.com/tensorio/tensorio/internal/python/pyjson"
	"github.com/tensorio/tensorio/nested"
)

// The members of a .keras archive.
const (
	kerasWeights = "model.weights.h5"
	kerasConfig  = "config.json"
)

func decodeKeras(in *source.Source) (any, error) {
	archive, err := zipfile.Read(in)
	if err != nil {
		return nil, err
	}
	weights, config := archive.Find(kerasWeights), archive.Find(kerasConfig)
	if weights == nil || config == nil {
		return nil, fault.Unsupported("this zip archive is no Keras model with HDF5 weights, which has %s and %s", kerasWeights, kerasConfig)
	}
	root, err := decodeMember(in, archive, weights)
	if err != nil {
		return nil, err
	}
	metadata, err := readConfig(in, archive, config)
	if err != nil {
		return nil, fault.AtKey(err, kerasConfig)
	}
	codec.SetMetadata(root, "keras", metadata)
	return root, nil
}

// decodeMember leaves the tensors of a stored member in the archive. A compressed one it inflates into memory.
func decodeMember(in *source.Source, archive *zipfile.Archive, e *zipfile.Entry) (*nested.Dict, error) {
	member, err := archive.Storage(e)
	if err != nil {
		return nil, err
	}
	if member.Access() == storage.Sequential {
		data, err := array.Contents(member)
		if err != nil {
			return nil, err
		}
		return decode(in, storage.NewFile(in.Name(), bytes.NewReader(data), e.Size, in.Scope()), 0, e.Size)
	}
	file, err := member.AsFile(in.Name())
	if err != nil {
		return nil, err
	}
	member.NoteRead(in.Scope())
	return decode(in, file, 0, e.Size)
}

func readConfig(in *source.Source, archive *zipfile.Archive, e *zipfile.Entry) (*nested.Dict, error) {
	if err := in.Scope().Limits.CheckHeader(e.Size); err != nil {
		return nil, err
	}
	member, err := archive.Storage(e)
	if err != nil {
		return nil, err
	}
	text, err := array.Contents(member)
	if err != nil {
		return nil, err
	}
	parsed, err := pyjson.Parse(text, in.Scope())
	config, ok := parsed.(*nested.Dict)
	if err == nil && !ok {
		err = fault.Damaged("expected an object, found %s", nested.Describe(parsed))
	}
	return config, err
}
