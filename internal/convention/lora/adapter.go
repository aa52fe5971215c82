package lora

import (
	"cmp"
	"strings"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/lazy"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/internal/tree/walk"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
)

// adapter is the tensors of a PEFT adapter, under the names of the model that it was trained on.
type adapter struct {
	config       *nested.Dict
	modules      []*module
	replacements []replacement
}

// module is what an adapter adds to one layer.
type module struct {
	name            string
	a, b            *tensor.Tensor
	magnitude, bias *tensor.Tensor // these may be nil
	embedding       bool
	scale           float32
}

// replacement is a tensor that was trained, or saved, whole.
type replacement struct {
	name  string
	value *tensor.Tensor
}

const keyPrefix = "base_model.model."

// wrapperKey matches the keys under which PEFT also saves a module of modules_to_save: before training, and after.
var wrapperKey = lazy.Regexp(`^(.*\.)(?:original_module|modules_to_save(?:\.default)?)\.(.*)$`)

func parse(tree any, config *nested.Dict, sc *scope.Scope) (*adapter, error) {
	if err := checkPlainSum(config); err != nil {
		return nil, err
	}
	ad := &adapter{config: config}
	byName := map[string]*module{}
	err := walk.Leaves(tree, false, sc, func(key string, leaf any, _ bool) error {
		t, isTensor := leaf.(*tensor.Tensor)
		name, hasPrefix := strings.CutPrefix(key, keyPrefix)
		switch {
		case !isTensor || !hasPrefix:
			return fault.AtKey(fault.Unsupported("a PEFT adapter has only tensors whose keys start with %q", keyPrefix), key)
		case t.Err() != nil:
			return fault.AtKey(t.Err(), key)
		}
		if match := wrapperKey().FindStringSubmatch(key); match != nil {
			if _, hasPlainKey := nested.Lookup(tree, match[1]+match[2]); hasPlainKey {
				return nil
			}
		}
		name, part, isPart := strings.Cut(name, ".lora_")
		if !isPart {
			ad.replacements = append(ad.replacements, replacement{strings.Replace(name, ".base_layer.", ".", 1), t})
			return nil
		}
		if byName[name] == nil {
			byName[name] = &module{name: name}
			ad.modules = append(ad.modules, byName[name])
		}
		return fault.AtKey(byName[name].setPart(part, t), key)
	})
	if err != nil {
		return nil, err
	}
	if len(ad.modules) == 0 {
		return nil, fault.New(fault.ErrNotFound, "it has no lora_A and lora_B, so it fits no weight")
	}
	for _, m := range ad.modules {
		err := m.checkParts(isSet(config, "use_dora"))
		if err == nil {
			err = cmp.Or(checkFactor(m.a, sc), checkFactor(m.b, sc))
		}
		if err != nil {
			return nil, fault.AtKey(err, m.name)
		}
	}
	return ad, setScales(config, ad.modules, sc)
}

func (m *module) setPart(part string, t *tensor.Tensor) error {
	var field **tensor.Tensor
	switch part {
	case "A.weight", "embedding_A":
		field = &m.a
		m.embedding = part == "embedding_A"
	case "B.weight", "embedding_B":
		field = &m.b
	case "B.bias":
		field = &m.bias
	case "magnitude_vector", "magnitude_vector.weight":
		field = &m.magnitude
	default:
		return fault.Unsupported("this is no part of a plain sum, so the adapter cannot be merged")
	}
	if *field != nil {
		return fault.Damaged("its module has this part twice")
	}
	*field = t
	return checkFloats(t)
}

func (m *module) checkParts(dora bool) error {
	switch {
	case m.a == nil || m.b == nil:
		return fault.Damaged("one of lora_A and lora_B is missing")
	case dora != (m.magnitude != nil):
		return fault.Damaged("use_dora is %t, which does not agree with whether there is a lora_magnitude_vector", dora)
	}
	a, b := m.a.Shape(), m.b.Shape()
	if len(a) < 2 || len(b) < 2 || a[0] != b[1] || m.b.Len() != int64(b[0])*int64(b[1]) {
		return fault.Damaged("B of the shape %v cannot be multiplied with A of the shape %v", b, a)
	}
	for _, each := range []*tensor.Tensor{m.magnitude, m.bias} {
		if each != nil && each.Len() != int64(b[0]) {
			return fault.Damaged("there are %d outputs, but a magnitude or a bias of the shape %v", b[0], each.Shape())
		}
	}
	return nil
}

// checkFactor wants each element of A or B to be stored. The memory and the time of a sum
// grow with their rank, and the limits on a read see only the size of the result.
func checkFactor(t *tensor.Tensor, sc *scope.Scope) error {
	a := (*array.Array)(t).ResolveDuring(sc)
	if from, to := a.Span(); a.Sparse() != nil || a.Count() > to-from {
		return fault.Unsupported("its lora_A or lora_B of the shape %v is sparse, or repeats its elements", t.Shape())
	}
	_, err := array.CheckTotal(&sc.Limits, 0, []*array.Array{a})
	return err
}

// checkFloats refuses integers and floats of one byte, which in a model are codes that need their scales.
func checkFloats(t *tensor.Tensor) error {
	if d := t.DType(); d.Kind() != tensor.KindFloat || d.Size() < 2 {
		return fault.Type("a sum needs floats of 16 bits or more, and not %s", d)
	}
	return nil
}
