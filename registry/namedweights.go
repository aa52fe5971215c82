package registry

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/file/checkpoint"
	"github.com/tensorio/tensorio/internal/file/source"
	"github.com/tensorio/tensorio/nested"
)

// namedWeights returns the file that the folder's config.json tells transformers to load, or nil if it names none.
func namedWeights(f *folder) (*source.Source, error) {
	config, _ := f.object(modelConfig) // its error is the metadata's
	value, _ := config.Get(checkpoint.WeightsKey)
	name, isText := value.(string)
	if value == nil || f.metadataOnly() || isText && f.variant() != "" && !isOfVariant(name, f.variant()) {
		return nil, nil
	}
	if !strings.HasSuffix(strings.TrimSuffix(name, indexExtension), ".safetensors") && name != "adapter_model.bin" {
		return nil, fault.Damaged("%s in %s must name a safetensors file or its index, and is %.200s", checkpoint.WeightsKey, modelConfig, nested.Repr(value))
	}
	in, err := f.dir.Child(name)
	if err == nil && in.IsFolder() {
		err = fault.InFile(errors.Join(errors.New("it is a folder"), fs.ErrNotExist), in.Name())
	}
	if err != nil {
		return nil, fmt.Errorf("%s in %s: %w", checkpoint.WeightsKey, modelConfig, err)
	}
	return in, nil
}
