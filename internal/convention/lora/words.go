package lora

import (
	"slices"

	"github.com/tensorio/tensorio/internal/core/lazy"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
)

// transformers' usual names for the two tables that have a row for each word.
const head = "lm_head.weight"

var (
	embeddings  = lazy.Regexp(`(^|\.)(embed_tokens|wte|word_embeddings|embed_in)\.weight$`)
	classOfHead = lazy.Regexp(`(ForCausalLM|LMHeadModel)$`)
)

func isWordTable(path string) bool { return path == head || embeddings().MatchString(path) }

// untie gives a model whose head is its embeddings a head of its own, if the adapter
// changes either. It was trained with the change in only one of the two places.
func untie(m *model, ad *adapter, config *nested.Dict) error {
	var changed []string
	for _, mod := range ad.modules {
		changed = append(changed, m.pathOf(mod.name)+".weight")
	}
	for _, r := range ad.replacements {
		changed = append(changed, m.pathOf(r.name))
	}
	changesHead := slices.Contains(changed, head)
	if !changesHead && (!slices.ContainsFunc(changed, isWordTable) || isSet(ad.config, "ensure_weight_tying") || !hasHead(config)) {
		return nil
	}
	const tied = "tie_word_embeddings"
	if config == nil || setting(config, tied) == false || isSet(config, "is_encoder_decoder") { // in T5 the setting also scales the output
		return nil
	}
	follow(config, tied, true, false)
	config.Set(tied, false) // if it is absent, it is true
	var tables []*tensor.Tensor
	for path, t := range m.tensors {
		if embeddings().MatchString(path) {
			tables = append(tables, t)
		}
	}
	if m.tensors[head] != nil || len(tables) != 1 {
		return nil
	}
	return m.set(head, tables[0])
}

func hasHead(config *nested.Dict) bool {
	class, _ := nested.Lookup(config, "architectures.0")
	name, _ := class.(string)
	return classOfHead().MatchString(name)
}

// follow changes a setting of the language model, wherever it has the old value.
func follow(config *nested.Dict, name string, old, value any) {
	text, _ := setting(config, "text_config").(*nested.Dict)
	for _, d := range []*nested.Dict{config, text} {
		if setting(d, name) == old {
			d.Set(name, value)
		}
	}
}
