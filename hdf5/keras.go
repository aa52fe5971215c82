package hdf5

import (
	"bytes"
	"errors"
	"io/fs"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/nested"
)

// The members of a .keras archive.
const (
	kerasWeights = "model.weights.h5"
	kerasConfig  = "config.json"
)

func isZip(head []byte) bool {
	return bytes.HasPrefix(head, []byte("PK\x03\x04")) || bytes.HasPrefix(head, []byte("PK\x05\x06"))
}

func kerasMembers(src *codec.Source) (weights, config *codec.Source, err error) {
	weights, err = src.ZipMember(kerasWeights)
	if err == nil {
		config, err = src.ZipMember(kerasConfig)
	}
	if errors.Is(err, fs.ErrNotExist) {
		err = codec.Errorf(errors.ErrUnsupported, "this zip archive is not a Keras model with HDF5 weights, which has %s and %s", kerasWeights, kerasConfig)
	}
	return weights, config, err
}

func decodeKeras(src *codec.Source) (any, error) {
	weights, config, err := kerasMembers(src)
	if err != nil {
		return nil, err
	}
	root, err := weights.DecodeWith(plain{})
	if err != nil {
		return nil, err
	}
	parsed, err := config.ReadJSON()
	metadata, ok := parsed.(*nested.Dict)
	if err == nil && !ok {
		err = codec.Errorf(codec.ErrDamaged, "expected an object, found %s", nested.Describe(parsed))
	}
	if err != nil {
		return nil, codec.AtKey(err, kerasConfig)
	}
	codec.SetMetadata(root.(*nested.Dict), "keras", metadata)
	return root, nil
}
