package checkpoint

import (
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tensorio/tensorio/internal/core/fault"
)

// The manifests of pipelines, and the key with which a config.json names its weights.
const (
	ModelIndex = "model_index.json" // of diffusers
	Modules    = "modules.json"     // of sentence-transformers
	WeightsKey = "transformers_weights"
)

// checkNamed refuses a save of the folder's model if config.json names other weights than own, the save's single file or index.
func (n Names) checkNamed(own string) error {
	rank, _ := n.model()
	if rank < 0 && n.extension != ".safetensors" {
		return nil
	}
	var config map[string]any
	readJSON(n.Folder+"config.json", &config)
	named, _ := config[WeightsKey].(string)
	clean := path.Clean(named)
	if named == "" || clean == own || rank < 0 && clean != n.single && clean != n.Index {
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
		if _, isList := value.([]any); isList && filepath.IsLocal(part) && n.hasFile(part+"/config.json") {
			names = append(names, ModelIndex)
			break
		}
	}

	type module struct{ Path, Type string }
	var modules []module
	readJSON(n.Folder+Modules, &modules)
	isHere := func(m module) bool {
		return path.Clean(m.Path) == "." && !strings.HasSuffix(m.Type, ".Router") && !strings.HasSuffix(m.Type, ".Asym")
	}
	if len(modules) > 0 && modules[0].Type != "" && !slices.ContainsFunc(modules, isHere) {
		names = append(names, Modules)
	}
	return names
}
