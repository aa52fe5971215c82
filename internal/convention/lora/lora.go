// Package lora merges a LoRA or DoRA adapter of PEFT into a model's tree. It reads no element.
package lora

import (
	"slices"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
)

// Tree is the tensors of a model or an adapter, with its config. A model's may be nil.
type Tree struct {
	Root   any
	Config *nested.Dict
}

// Merge puts lazy merged tensors in the place of those of base. It edits the
// base's config only where that would no longer describe the weights.
func Merge(base, from Tree, sc *scope.Scope) error {
	ad, err := parse(from.Root, from.Config, sc)
	if err != nil {
		return err
	}
	m, err := newModel(base.Root, sc)
	if err != nil {
		return err
	}
	if err := m.align(ad.modules); err != nil {
		return err
	}
	if err := untie(m, ad, base.Config); err != nil {
		return err
	}
	resized := resizedRows(m, ad.replacements)
	for _, r := range ad.replacements {
		path := m.pathOf(r.name)
		if err := replace(m, path, r.value, resized, base.Config); err != nil {
			return fault.AtKey(err, path)
		}
	}
	fanInFanOut := isFanInFanOut(m, ad)
	for _, mod := range ad.modules {
		path := m.pathOf(mod.name)
		err := update(m, path+".weight", func(w *tensor.Tensor) (*tensor.Tensor, error) { return mod.addToWeight(w, fanInFanOut) })
		if err == nil && mod.bias != nil {
			err = update(m, path+".bias", mod.addToBias)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// isFanInFanOut reports whether the base's layers are transposed, as GPT-2's are. The shapes
// count too, since PEFT saves only the last layer's setting, which is false if that is the head.
func isFanInFanOut(m *model, ad *adapter) bool {
	return isSet(ad.config, "fan_in_fan_out") || slices.ContainsFunc(ad.modules, func(mod *module) bool {
		w := m.tensors[m.pathOf(mod.name)+".weight"]
		return w != nil && !mod.embedding && mod.fits(w, true) && !mod.fits(w, false)
	})
}

// update replaces a tensor with what merge makes of it, rounded to the tensor's dtype.
func update(m *model, path string, merge func(*tensor.Tensor) (*tensor.Tensor, error)) error {
	old, err := m.find(path)
	if err != nil {
		return fault.AtKey(err, path)
	}
	merged, err := merge(old)
	if err == nil {
		merged, err = merged.Convert(old.DType())
	}
	if err == nil {
		err = m.set(path, merged)
	}
	return fault.AtKey(err, path)
}

// resizedRows returns the rows, before and after, of each matrix that the adapter
// replaces. They differ if it has other words or classes than the base.
func resizedRows(m *model, replacements []replacement) map[[2]int]bool {
	resized := map[[2]int]bool{}
	for _, r := range replacements {
		if old := m.tensors[m.pathOf(r.name)]; old != nil && len(old.Shape()) > 1 && len(r.value.Shape()) > 1 {
			resized[[2]int{old.Shape()[0], r.value.Shape()[0]}] = true
		}
	}
	return resized
}

// replace gives the model a tensor that the adapter has whole. A vector may change its length only along with a matrix.
func replace(m *model, path string, t *tensor.Tensor, resized map[[2]int]bool, config *nested.Dict) error {
	old := m.tensors[path]
	switch {
	case old == nil && m.isNewModule(path):
		return m.set(path, t)
	case old != nil && old.DType() == t.DType() && slices.Equal(old.Shape(), t.Shape()) && t.DType().Size() > 1: // also a buffer of integers
		return m.set(path, t)
	}
	return update(m, path, func(old *tensor.Tensor) (*tensor.Tensor, error) {
		was, is := old.Shape(), t.Shape()
		isResized := len(was) > 0 && len(is) > 0 && slices.Equal(was[1:], is[1:]) && resized[[2]int{was[0], is[0]}]
		if !isResized && !slices.Equal(was, is) {
			return nil, fault.Shape("a tensor of the shape %v cannot replace one of the shape %v", is, was)
		}
		if len(is) == 2 && isWordTable(path) {
			follow(config, "vocab_size", int64(was[0]), int64(is[0]))
		}
		return t, checkFloats(t)
	})
}
