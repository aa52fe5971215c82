// Package torch reads and writes PyTorch's tensors inside pickles, and reads
// the legacy stream, which plain pickles embed.
package torch

import (
	"strings"

	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/internal/python/pickle/unpickle"
	"github.com/tensorio/tensorio/nested"
)

// The modules of the rebuilding functions.
const utils, tensorModule = "torch._utils", "torch._tensor"

var fromType = nested.Global{Module: tensorModule, Name: "_rebuild_from_type_v2"}

// storageTypes are the dtypes that have a storage class in Python, by that class's name without "Storage".
var storageTypes = map[string]dtype.Type{
	"Double": dtype.Float64, "Float": dtype.Float32, "Half": dtype.Float16, "BFloat16": dtype.BFloat16,
	"Long": dtype.Int64, "Int": dtype.Int32, "Short": dtype.Int16, "Char": dtype.Int8, "Byte": dtype.Uint8, "Bool": dtype.Bool,
	"ComplexDouble": dtype.Complex128, "ComplexFloat": dtype.Complex64,
	"QInt8": dtype.QInt8, "QUInt8": dtype.QUint8, "QInt32": dtype.QInt32, "QUInt4x2": dtype.QUint4x2, "QUInt2x4": dtype.QUint2x4,
}

// scriptStorageTypes are the dtypes that Python saves in untyped storages. Only TorchScript has these names.
var scriptStorageTypes = map[string]dtype.Type{
	"UInt16": dtype.Uint16, "UInt32": dtype.Uint32, "UInt64": dtype.Uint64, "ComplexHalf": dtype.Complex32,
	"Float8_e4m3fn": dtype.Float8E4M3FN, "Float8_e5m2": dtype.Float8E5M2, "Float8_e4m3fnuz": dtype.Float8E4M3FNUZ,
	"Float8_e5m2fnuz": dtype.Float8E5M2FNUZ, "Float8_e8m0fnu": dtype.Float8E8M0FNU, "Float4_e2m1fn_x2": dtype.Float4E2M1FNx2,
	"Bits8": dtype.Bits8, "Bits16": dtype.Bits16, "Bits1x8": dtype.Bits1x8, "Bits2x4": dtype.Bits2x4, "Bits4x2": dtype.Bits4x2,
}

// classNames maps every PyTorch dtype to its storage class, or to "" if Python has none.
var classNames = func() map[dtype.Type]string {
	names := map[dtype.Type]string{}
	for name, t := range storageTypes {
		names[t] = name + "Storage"
	}
	for _, t := range scriptStorageTypes {
		names[t] = ""
	}
	return names
}()

// HasDType reports whether PyTorch has the dtype t.
func HasDType(t dtype.Type) bool {
	_, ok := classNames[t]
	return ok
}

// classType returns the dtype of a class such as torch.FloatStorage, whose name must end in suffix.
func classType(g nested.Global, suffix string) (dtype.Type, bool) {
	name, ok := strings.CutSuffix(g.Name, suffix)
	if !ok || g.Module != "torch" && g.Module != "torch.cuda" && g.Module != "torch.storage" {
		return "", false
	}
	if name == "Untyped" || name == "_Untyped" {
		return dtype.Uint8, true
	}
	if t, ok := storageTypes[name]; ok {
		return t, true
	}
	t, ok := scriptStorageTypes[name]
	return t, ok
}

// typeOf returns the type that a value such as torch.float32 names.
func typeOf(v any) (dtype.Type, bool) {
	g, _ := unpickle.NameOf(v)
	return dtype.Type(g.Name), g.Module == "torch" && HasDType(dtype.Type(g.Name))
}

// valuesPerByte returns how many values of t a stored byte holds.
func valuesPerByte(t dtype.Type) int {
	switch t {
	case dtype.QUint4x2:
		return 2
	case dtype.QUint2x4:
		return 4
	}
	return 1
}

// origin records what a tensor was in PyTorch, so that a save can restore it.
type origin struct {
	checkpoint   bool // it came from torch.save, not from a plain pickle
	requiresGrad bool
	parameter    bool
	variable     bool         // an old Variable, whose flags come later; see Build
	storage      bool         // it was a bare storage, not a tensor
	untyped      bool         // that storage had no dtype
	axes         []int        // see strideOrder
	coalesced    any          // a sparse tensor's is_coalesced, or nil
	attributes   nested.Tuple // one item, a parameter's state
	subclass     nested.Tuple // a class and its state
	wrapper      wrapper
}

var inCheckpoint, inPickle = &origin{checkpoint: true}, &origin{}

// defaultOrigin returns the origin that most tensors share.
func defaultOrigin(checkpoint bool) *origin {
	if checkpoint {
		return inCheckpoint
	}
	return inPickle
}

// CameFrom reports whether a was loaded as a PyTorch tensor from the given kind
// of file: a checkpoint or a plain pickle.
func CameFrom(a *array.Array, checkpoint bool) bool {
	o, ok := a.Origin().(*origin)
	return ok && o.checkpoint == checkpoint
}

// Build takes the state of a Variable, in which PyTorch's first releases pickled its flags.
func (o *origin) Build(state any) error {
	flags, _ := state.(nested.Tuple)
	if len(flags) != 3 || !o.variable {
		return errState
	}
	o.requiresGrad = unpickle.Truth(flags[0])
	return nil
}
