package checkpoint

import (
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tensorio/tensorio/internal/core/fault"
)

// What sends a load of a folder past the weights that have a usual name.
const (
	CacheRef   = "refs/main"            // in an entry of Hugging Face's cache
	ModelIndex = "model_index.json"     // the manifest of diffusers
	Modules    = "modules.json"         // the manifest of sentence-transformers
	WeightsKey = "transformers_weights" // in config.json
)

// Manifests are the files that make a folder a pipeline, in the order of a search.
var Manifests = []string{ModelIndex, Modules}

// IsRouter reports whether a class of sentence-transformers has its modules in subfolders.
func IsRouter(class string) bool {
	return strings.HasSuffix(class, ".Router") || strings.HasSuffix(class, ".Asym")
}

// MayBeNamed reports whether transformers takes name as the value of WeightsKey.
func MayBeNamed(name string) bool {
	return strings.HasSuffix(strings.TrimSuffix(name, ".index.json"), ".safetensors") || name == AdapterStem+".bin"
}

// namedWeights returns the file that the folder's config names, or "".
func (n Names) namedWeights() string {
	var config map[string]any
	readJSON(n.Folder+ModelConfig, &config)
	if named, _ := config[WeightsKey].(string); named != "" {
		return path.Clean(named)
	}
	return ""
}

// checkNamed refuses a save of the folder's model if config.json names other weights than own, the save's single file or index.
func (n Names) checkNamed(own string) error {
	rank, _ := n.model()
	if rank < 0 && n.extension != ".safetensors" {
		return nil
	}
	named := n.namedWeights()
	if named == "" || named == own || rank < 0 && named != n.single && named != n.Index {
		return nil
	}
	return fault.New(fs.ErrExist, "a load of the folder would take %s instead, which config.json names; remove its key %s, or save to another folder",
		fault.Quote(named), WeightsKey)
}

// manifests returns those of the folder that send a load to subfolders, past the weights beside them.
func (n Names) manifests() (names []string) {
	var index map[string]any
	readJSON(n.Folder+ModelIndex, &index)
	for part, value := range index {
		if _, isList := value.([]any); isList && filepath.IsLocal(part) && n.hasFile(part+"/"+ModelConfig) {
			names = append(names, ModelIndex)
			break
		}
	}

	type module struct{ Path, Type string }
	var modules []module
	readJSON(n.Folder+Modules, &modules)
	isHere := func(m module) bool { return path.Clean(m.Path) == "." && !IsRouter(m.Type) }
	if len(modules) > 0 && modules[0].Type != "" && !slices.ContainsFunc(modules, isHere) {
		names = append(names, Modules)
	}
	return names
}
