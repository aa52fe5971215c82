package checkpoint

import (
	"slices"
	"strings"
)

// Model is a usual name of a model's weights, and that of its configuration.
type Model struct{ Stem, Extension, Config string }

// Models is in the order in which a folder is searched, as Hugging Face's libraries do.
var Models = []Model{
	{ModelStem, ".safetensors", ModelConfig},
	{"pytorch_model", ".bin", ModelConfig},
	{AdapterStem, ".safetensors", AdapterConfig},
	{AdapterStem, ".bin", AdapterConfig},
	{DiffusersStem, ".safetensors", ModelConfig},
	{DiffusersStem, ".bin", ModelConfig},
}

// The stems of the weights that transformers, PEFT and diffusers save.
const (
	ModelStem     = "model"
	AdapterStem   = "adapter_model"
	DiffusersStem = "diffusion_pytorch_model"
)

// The configs of a model and of an adapter.
const (
	ModelConfig   = "config.json"
	AdapterConfig = "adapter_config.json"
)

// unreadModels are the other weights that those libraries load.
var unreadModels = []Model{
	{"tf_model", ".h5", ModelConfig},
	{"flax_model", ".msgpack", ModelConfig},
	{"diffusion_flax_model", ".msgpack", ModelConfig},
}

// Files returns the names that the model may have, in the order of a search. The variant may be empty.
func (m Model) Files(variant string) []string {
	if variant != "" {
		variant = "." + variant
	}
	indexes := indexNames(m.Stem, variant, m.Extension)
	at := 0
	if m.Stem == DiffusersStem { // it prefers each index that it knows, and does not know the last name of a variant's
		at = max(1, len(indexes)-1)
	}
	return slices.Insert(indexes, at, m.Stem+variant+m.Extension)
}

// model returns the checkpoint's place in Models, or -1, and its variant.
func (n Names) model() (rank int, variant string) {
	stem, variant := n.cutVariant()
	return slices.IndexFunc(Models, func(m Model) bool { return m.Stem == stem && m.Extension == n.extension }), strings.TrimPrefix(variant, ".")
}

// prefersIndex reports whether a load of the folder takes the checkpoint's index before its single file.
func (n Names) prefersIndex() bool {
	rank, variant := n.model()
	if rank < 0 {
		return n.byIndex
	}
	files := Models[rank].Files(variant)
	return slices.Contains(files[:slices.Index(files, n.single)], n.Index)
}

// rivals returns the files of other checkpoints that a load of the folder would take in place of this one.
// own is the single file or the index that the save writes.
func (n Names) rivals(own string) []string {
	rank, variant := n.model()
	if rank < 0 {
		return nil
	}
	names := opensFirst(variant)
	for i, m := range Models {
		if i < rank || m.Stem == DiffusersStem && Models[rank].Stem != DiffusersStem && m.Config == Models[rank].Config {
			names = append(names, m.Files(variant)...)
		}
	}
	if Models[rank].Stem == DiffusersStem { // an index that it prefers is a rival, unless the save removes or rewrites that
		files, twins := Models[rank].Files(variant), n.Twins()
		for _, name := range files[:max(0, slices.Index(files, own))] {
			if name != n.single && !slices.Contains(twins, name) && (name != n.Index || len(n.listedBy(name)) == 0) {
				names = append(names, name)
			}
		}
	}
	return append(slices.DeleteFunc(names, func(name string) bool { return !n.hasFile(name) }), n.manifests()...)
}

// opensFirst returns the files that make a folder something other than a model.
func opensFirst(variant string) []string {
	if variant != "" {
		return []string{CacheRef}
	}
	return []string{CacheRef, ".metadata", "__0.metadata"} // of a distributed checkpoint
}
