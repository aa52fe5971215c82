package torch

import (
	"strconv"
	"strings"

	"github.com/tensorio/tensorio/internal/python/pickle/unpickle"
	"github.com/tensorio/tensorio/nested"
)

// Quantized layers pickle their weights by position. They get the names of the state_dict as extras.

func isQuantizedConv(g nested.Global) bool {
	return strings.Contains(g.Module, ".quantized.") && strings.HasPrefix(g.Name, "Conv")
}

// quantizedConv takes a state that ends in (weight, bias, scale, zero_point, training).
func (r reader) quantizedConv(o *nested.Object, state any) (any, error) {
	const settings = 10 // in_channels and so on
	names := []string{"weight", "bias", "scale", "zero_point"}
	if parts, _ := state.(nested.Tuple); len(parts) == settings+len(names)+1 {
		o.Extras = new(nested.Dict)
		for i, name := range names {
			if part := parts[settings+i]; part != nil {
				o.Extras.Set(name, part)
			}
		}
		r.HoldExtras(o)
	}
	return nil, unpickle.ErrInert
}

// scriptObject takes the state (parts, class name). The parts of a linear layer are (weight, bias).
func (r reader) scriptObject(o *nested.Object, state any) (any, error) {
	pair, _ := state.(nested.Tuple)
	if len(pair) != 2 || pair[1] != "__torch__.torch.classes.quantized.LinearPackedParamsBase" {
		return nil, unpickle.ErrInert
	}
	if parts, _ := pair[0].(nested.Tuple); len(parts) == 2 {
		o.Extras = new(nested.Dict)
		for i, part := range parts {
			o.Extras.Set(strconv.Itoa(i), part)
		}
		r.HoldExtras(o)
	}
	return nil, unpickle.ErrInert
}
