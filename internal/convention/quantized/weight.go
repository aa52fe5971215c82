package quantized

import (
	"cmp"
	"iter"
	"slices"
	"strings"

	"github.com/tensorio/tensorio/internal/convention/dequant"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/tree/stored"
	"github.com/tensorio/tensorio/tensor"
)

// The dtypes that parts may have.
var (
	floats   = []tensor.DType{tensor.Float16, tensor.BF16, tensor.Float32}
	float8s  = []tensor.DType{tensor.Float8E4M3FN, tensor.Float8E5M2, tensor.Float8E4M3FNUZ, tensor.Float8E5M2FNUZ}
	integers = []tensor.DType{tensor.Int32, tensor.Int64}
)

// weight collects the parts of one weight. It keeps the first error, so a method need not check each step.
type weight struct {
	tree     *stored.Tree
	foundKey string // the stored tensor that the method is asked about
	found    *tensor.Tensor

	key   string   // in the plain model
	stem  string   // how the keys of its parts begin
	parts []string // the keys taken so far
	label string   // what a listing shows
	err   error
}

func tensors(t *stored.Tree) iter.Seq2[string, *tensor.Tensor] {
	return func(yield func(string, *tensor.Tensor) bool) {
		for key, value := range t.Root.All() {
			name, isName := key.(string)
			found, isTensor := value.(*tensor.Tensor)
			if isName && isTensor && !yield(name, found) {
				return
			}
		}
	}
}

// foundBy reports whether the found tensor is a module's part of that name. If so, w is that module's weight.
func (w *weight) foundBy(part string) bool {
	module, last := splitKey(w.foundKey)
	if last == part {
		w.stem, w.key = module, module+"weight"
	}
	return last == part
}

// ok keeps err, and reports whether all is well so far.
func (w *weight) ok(err error) bool {
	w.err = cmp.Or(w.err, err)
	return w.err == nil
}

func (w *weight) has(part string) bool {
	_, ok := w.tree.Root.Get(w.stem + part)
	return ok
}

// part takes a part that the weight must have, of one of the dtypes if any are given.
func (w *weight) part(name string, dtypes ...tensor.DType) dequant.Numbers {
	value, _ := w.tree.Root.Get(w.stem + name)
	t, isTensor := value.(*tensor.Tensor)
	_, last := splitKey(w.stem + name)
	last = fault.Printable(last)
	switch {
	case !isTensor:
		w.ok(fault.Damaged("the weight is quantized, but its part %s is missing", last))
	case !w.ok(t.Err()):
	case len(dtypes) > 0 && !slices.Contains(dtypes, t.DType()):
		w.ok(fault.Unsupported("%s is a tensor of %s, but is known only as one of %v", last, t.DType(), dtypes))
	}
	w.parts = append(w.parts, w.stem+name)
	return dequant.Numbers{Name: last, Tensor: t}
}

// shape returns the shape of a part that must have from least to most axes. After an error it is zeros.
func (w *weight) shape(part dequant.Numbers, least, most int) []int {
	if w.err == nil {
		shape := part.Tensor.Shape()
		if len(shape) >= least && len(shape) <= most && !slices.Contains(shape, 0) {
			return slices.Clone(shape)
		}
		w.ok(fault.Shape("%s cannot have the shape %v", part.Name, shape))
	}
	return make([]int, least)
}

// maxAxes is the most that a weight has: those of a convolution in three dimensions.
const maxAxes = 5

// unpacked returns how many codes a run of a part's elements holds.
func (w *weight) unpacked(part dequant.Numbers, elements int) int {
	if w.err != nil {
		return 0
	}
	bits := int64(elements) * int64(8*part.Tensor.DType().Size())
	count := bits / int64(part.Bits)
	if bits%int64(part.Bits) != 0 || int64(int(count)) != count {
		w.ok(fault.Shape("%s has the shape %v, which does not hold whole codes of %d bits", part.Name, part.Tensor.Shape(), part.Bits))
	}
	return int(count)
}

// header reads a small part that describes the weight.
func header[T tensor.Element](w *weight, part dequant.Numbers, most int64) []T {
	if w.err == nil && part.Tensor.Len() > most {
		w.ok(fault.Shape("%s has %d elements, but should have at most %d", part.Name, part.Tensor.Len(), most))
	}
	if w.err != nil {
		return nil
	}
	values, err := tensor.Values[T](part.Tensor)
	w.ok(err)
	return values
}

// try runs a step that needs all earlier ones to have worked.
func (w *weight) try(step func() (*tensor.Tensor, error)) *tensor.Tensor {
	if w.err != nil {
		return nil
	}
	t, err := step()
	w.ok(err)
	return t
}

func (w *weight) decode(description dequant.Weight) *tensor.Tensor {
	return w.try(func() (*tensor.Tensor, error) { return dequant.New(description) })
}

// reinterpret returns a part that is stored as bytes under its real dtype.
func (w *weight) reinterpret(part dequant.Numbers, as tensor.DType) dequant.Numbers {
	part.Tensor = w.try(func() (*tensor.Tensor, error) { return part.Tensor.Reinterpret(as) })
	return part
}

// table returns the values that codes stand for.
func table(values ...float32) *tensor.Tensor {
	t, _ := tensor.New(values, len(values)) // the shape fits
	return t
}

// isConv1D says, by model_type, whether layers with GPT-2's names are its Conv1D layers or linear ones.
var isConv1D = map[string]bool{
	"gpt2": true, "openai-gpt": true, "imagegpt": true, "decision_transformer": true,
	"gpt_neo": false, "gpt_bigcode": false, "starcoder2": false, "qwen": false, "exaone": false,
}

// untransposed undoes what GPTQ and bitsandbytes do to a Conv1D layer: they transpose it, and no tensor records that.
func (w *weight) untransposed(value *tensor.Tensor) *tensor.Tensor {
	_, layer := splitKey(strings.TrimSuffix(w.key, ".weight"))
	if !slices.Contains([]string{"c_attn", "q_attn", "kv_attn", "c_proj", "c_fc"}, layer) {
		return value
	}
	model := settings{w.tree.Config}.text("model_type")
	transposed, known := isConv1D[model]
	if !known {
		w.ok(fault.Unsupported("it is not known whether the model_type %s has a Conv1D layer here, which is transposed when it is quantized", fault.Quote(model)))
	}
	if !transposed {
		return value
	}
	return w.try(func() (*tensor.Tensor, error) { return value.Permute(1, 0) })
}
