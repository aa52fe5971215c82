package modelconfig

import (
	"slices"
	"strings"

	"github.com/tensorio/tensorio/internal/core/lazy"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
)

const tieKey = "tie_word_embeddings"

var embeddingPattern = lazy.Regexp(`(^|\.)(embed_tokens|wte|word_embeddings|embeddings?)\.weight$`)

// untie has the config say so if the head differs from the embeddings, as after an adapter is merged into
// one of them. Otherwise transformers 4 and vLLM would use the embeddings for both.
// Weights that are still equal are written under both names, and transformers ties them again.
func untie(config, weights *nested.Dict) error {
	tied, stated := config.Get(tieKey)
	_, isTransformers := config.Get("model_type")
	// In T5 the key also scales the output, and it ties the encoder's embeddings too.
	if both, _ := config.Get("is_encoder_decoder"); both == true || tied == false || !stated && !isTransformers {
		return nil
	}
	var head *tensor.Tensor
	var embeddings []*tensor.Tensor
	for key, v := range weights.All() {
		if name := key.(string); strings.HasSuffix("."+name, ".lm_head.weight") {
			head = v.(*tensor.Tensor)
		} else if embeddingPattern().MatchString(name) {
			embeddings = append(embeddings, v.(*tensor.Tensor))
		}
	}
	embeddings = slices.DeleteFunc(embeddings, func(t *tensor.Tensor) bool { return head == nil || !slices.Equal(t.Shape(), head.Shape()) })
	if len(embeddings) == 0 {
		return nil
	}
	for _, t := range embeddings {
		if same, err := equal(head, t); same || err != nil {
			return err
		}
	}
	config.Set(tieKey, false)
	each(config, func(d *nested.Dict) {
		if tied, _ := d.Get(tieKey); tied == true {
			d.Set(tieKey, false)
		}
	})
	return nil
}

// equal compares two tensors of one shape, some rows at a time.
func equal(a, b *tensor.Tensor) (bool, error) {
	if a.Len() == 0 || len(a.Shape()) == 0 || a.Identity() == b.Identity() {
		return true, nil
	}
	const batch = 1 << 20 // elements
	rows := a.Shape()[0]
	step := max(1, batch/int(a.Len()/int64(rows)))
	for first := 0; first < rows; first += step {
		var values [2][]float64
		for i, t := range []*tensor.Tensor{a, b} {
			slice, err := t.Slice(0, first, min(first+step, rows))
			if err == nil {
				values[i], err = tensor.Values[float64](slice)
			}
			if err != nil {
				return false, err
			}
		}
		if slices.Compare(values[0], values[1]) != 0 { // NaN equals NaN here
			return false, nil
		}
	}
	return true, nil
}
