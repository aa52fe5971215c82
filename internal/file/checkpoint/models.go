package checkpoint

import (
	"slices"
	"strings"
)

// Model is a usual name of a model's weights, and that of its configuration.
type Model struct{ Stem, Extension, Config string }

// Models is in the order in which a folder is searched, as Hugging Face's libraries do.
var Models = []Model{
	{"model", ".safetensors", "config.json"},
	{"pytorch_model", ".bin", "config.json"},
	{"adapter_model", ".safetensors", "adapter_config.json"},
	{"adapter_model", ".bin", "adapter_config.json"},
	{diffusers, ".safetensors", "config.json"},
	{diffusers, ".bin", "config.json"},
}

// diffusers is the only stem that the library of that name looks for.
const diffusers = "diffusion_pytorch_model"

// Files returns the names that the model may have, in the order of a search. The variant may be empty.
func (m Model) Files(variant string) []string {
	if variant != "" {
		variant = "." + variant
	}
	return slices.Insert(indexNames(m.Stem, variant, m.Extension), 0, m.Stem+variant+m.Extension)
}

// model returns the checkpoint's place in Models, or -1, and its variant.
func (n Names) model() (rank int, variant string) {
	stem, variant := n.cutVariant()
	return slices.IndexFunc(Models, func(m Model) bool { return m.Stem == stem && m.Extension == n.extension }), strings.TrimPrefix(variant, ".")
}

// rivals returns the files of other checkpoints that a load of the folder would take in place of this one.
func (n Names) rivals() []string {
	rank, variant := n.model()
	if rank < 0 {
		return nil
	}
	names := []string{"refs/main"} // an entry of Hugging Face's cache opens as a snapshot
	if variant == "" {
		names = append(names, ".metadata", "__0.metadata") // a distributed checkpoint
	}
	for i, m := range Models {
		if i < rank || m.Stem == diffusers && Models[rank].Stem != diffusers && m.Config == Models[rank].Config {
			names = append(names, m.Files(variant)...)
		}
	}
	return slices.DeleteFunc(names, func(name string) bool { return !n.hasFile(name) })
}
