package torch

import (
	"slices"
	"strings"

	"github.com/tensorio/tensorio/internal/python/pickle/unpickle"
	"github.com/tensorio/tensorio/nested"
)

// reader turns the PyTorch calls of one file into tree values.
type reader struct{ *unpickle.Loader }

// function stands in for one of PyTorch's functions.
type function struct {
	name             string
	call             func(reader, nested.Tuple) (any, error)
	minArgs, maxArgs int
}

// functions is not a map, whose initializer would link this code into every program that imports the package.
var functions = []function{
	{"torch._utils._rebuild_tensor", reader.tensorV1, 4, 4},
	{"torch._utils._rebuild_tensor_v2", reader.tensorV2, 6, 7},
	{"torch._utils._rebuild_tensor_v3", reader.tensorV3, 7, 8},
	{"torch._utils._rebuild_parameter", reader.parameter, 3, 3},
	{"torch._utils._rebuild_parameter_with_state", reader.parameter, 4, 4},
	{"torch._utils._rebuild_qtensor", reader.quantized, 7, 8},
	{"torch._utils._rebuild_sparse_tensor", reader.sparse, 2, 7},
	{"torch._utils._rebuild_sparse_csr_tensor", reader.sparse, 2, 2},
	{"torch._utils._rebuild_nested_tensor", reader.stridedNested, 4, 4},
	{"torch._utils._rebuild_meta_tensor_no_storage", reader.meta, 4, 4},
	{"torch._utils._rebuild_device_tensor_from_cpu_tensor", reader.onDevice, 4, 4},
	{"torch._utils._rebuild_device_tensor_from_numpy", reader.onDevice, 4, 4},
	{"torch._utils._rebuild_xla_tensor", reader.onDevice, 4, 4},
	{"torch._utils._rebuild_mlc_tensor", reader.onDevice, 4, 4},
	{"torch._tensor._rebuild_from_type", reader.subclass, 4, 4},
	{"torch._tensor._rebuild_from_type_v2", reader.subclass, 4, 4},
	{"torch.tensor._rebuild_from_type", reader.subclass, 4, 4},
	{"torch.nested._internal.nested_tensor._rebuild_njt", reader.jaggedNested, 1, 1},
	{"torch.storage._load_from_bytes", reader.embedded, 1, 1},
	{"torch.Size", reader.size, 0, 1},
	{"torch.jit._pickle.build_intlist", reader.firstArg, 1, 1},
	{"torch.jit._pickle.build_doublelist", reader.firstArg, 1, 1},
	{"torch.jit._pickle.build_boollist", reader.firstArg, 1, 1},
	{"torch.jit._pickle.build_tensorlist", reader.firstArg, 1, 1},
	{"torch.jit._pickle.restore_type_tag", reader.firstArg, 2, 2},
}

// functionNamed returns nil for a name that is not in the table.
func functionNamed(name string) *function {
	if i := slices.IndexFunc(functions, func(f function) bool { return f.name == name }); i >= 0 {
		return &functions[i]
	}
	return nil
}

// constants stay inert objects, but count as understood, since they are only data.
var constants = []string{
	"torch.device", "torch.Tensor", "torch.serialization._get_layout", "torch.nn.parameter.Buffer",
	"torch.nested._internal.nested_tensor.NestedTensor",
	"torch.per_tensor_affine", "torch.per_tensor_symmetric", "torch.per_channel_affine",
	"torch.per_channel_symmetric", "torch.per_channel_affine_float_qparams",
}

// Resolver returns PyTorch's classes for the pickles of l.
func Resolver(l *unpickle.Loader) unpickle.Resolver {
	r := reader{l}
	return func(g nested.Global) *unpickle.Class {
		switch {
		case isScripted(g):
			return &unpickle.Class{Build: r.scripted, Foreign: true}
		case g.Module == "fastai.torch_core" || g.Module == "fastai2.torch_core":
			return r.fastai(g)
		case !strings.HasPrefix(g.Module, "torch"):
			return nil
		}
		name := g.String()
		if f := functionNamed(name); f != nil {
			return &unpickle.Class{Call: func(args nested.Tuple) (any, error) {
				if len(args) < f.minArgs || len(args) > f.maxArgs {
					return nil, unpickle.ErrArguments
				}
				return f.call(r, args)
			}}
		}
		if _, ok := classType(g, "Tensor"); ok {
			return &unpickle.Class{Build: r.oldTensor}
		}
		if isQuantizedConv(g) {
			return &unpickle.Class{Build: r.quantizedConv, Foreign: true}
		}
		switch name {
		case "torch.ScriptObject":
			return &unpickle.Class{Build: r.scriptObject, Foreign: true}
		case "torch.nn.parameter.Parameter", "torch.autograd.variable.Variable":
			return r.variable(g.Name == "Parameter")
		}
		_, isStorage := classType(g, "Storage")
		_, isType := typeOf(&nested.Object{Class: g, Construction: nested.Named})
		if isStorage || isType || slices.Contains(constants, name) {
			return new(unpickle.Class)
		}
		return nil
	}
}

// isScripted reports whether g is a class from the code of a TorchScript archive.
func isScripted(g nested.Global) bool {
	return g.Module == "__torch__" || strings.HasPrefix(g.Module, "__torch__.")
}

// scripted turns a TorchScript object's tuple state into list items, since quantized layers keep their weights there.
func (r reader) scripted(o *nested.Object, state any) (any, error) {
	if _, named := state.(*nested.Dict); named {
		return nil, unpickle.ErrInert
	}
	parts, ok := nested.Items(state)
	if !ok {
		parts = []any{state}
	}
	o.ListItems = slices.Clone(parts)
	return o, r.CountWork(int64(len(parts)))
}

func (reader) firstArg(args nested.Tuple) (any, error) { return args[0], nil }

func (r reader) size(args nested.Tuple) (any, error) {
	if len(args) == 0 {
		return args, nil
	}
	dims, ok := nested.Items(args[0])
	if !ok {
		return nil, unpickle.ErrArguments
	}
	return nested.Tuple(slices.Clone(dims)), r.CountWork(int64(len(dims)))
}
