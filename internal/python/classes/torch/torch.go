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

// classic are the types that have a storage class in Python, by that class's name less "Storage".
var classic = map[string]dtype.Type{
	"Double": dtype.Float64, "Float": dtype.Float32, "Half": dtype.Float16, "BFloat16": dtype.BFloat16,
	"Long": dtype.Int64, "Int": dtype.Int32, "Short": dtype.Int16, "Char": dtype.Int8, "Byte": dtype.Uint8, "Bool": dtype.Bool,
	"ComplexDouble": dtype.Complex128, "ComplexFloat": dtype.Complex64,
	"QInt8": dtype.QInt8, "QUInt8": dtype.QUint8, "QInt32": dtype.QInt32, "QUInt4x2": dtype.QUint4x2, "QUInt2x4": dtype.QUint2x4,
}

// newer are the types that Python saves as bytes. Only TorchScript has these names.
var newer = map[string]dtype.Type{
	"UInt16": dtype.Uint16, "UInt32": dtype.Uint32, "UInt64": dtype.Uint64, "ComplexHalf": dtype.Complex32,
	"Float8_e4m3fn": dtype.Float8E4M3FN, "Float8_e5m2": dtype.Float8E5M2, "Float8_e4m3fnuz": dtype.Float8E4M3FNUZ,
	"Float8_e5m2fnuz": dtype.Float8E5M2FNUZ, "Float8_e8m0fnu": dtype.Float8E8M0FNU, "Float4_e2m1fn_x2": dtype.Float4E2M1FNx2,
	"Bits8": dtype.Bits8, "Bits16": dtype.Bits16, "Bits1x8": dtype.Bits1x8, "Bits2x4": dtype.Bits2x4, "Bits4x2": dtype.Bits4x2,
}

// classNames has every type of PyTorch's, with its storage class if Python has one.
var classNames = func() map[dtype.Type]string {
	names := map[dtype.Type]string{}
	for name, t := range classic {
		names[t] = name + "Storage"
	}
	for _, t := range newer {
		names[t] = ""
	}
	return names
}()

// Holds reports whether PyTorch has the type t.
func Holds(t dtype.Type) bool {
	_, ok := classNames[t]
	return ok
}

// classType returns the elements of a class such as torch.FloatStorage, given the end of its name.
func classType(g nested.Global, suffix string) (dtype.Type, bool) {
	name, ok := strings.CutSuffix(g.Name, suffix)
	if !ok || g.Module != "torch" && g.Module != "torch.cuda" && g.Module != "torch.storage" {
		return "", false
	}
	if name == "Untyped" || name == "_Untyped" {
		return dtype.Uint8, true
	}
	if t, ok := classic[name]; ok {
		return t, true
	}
	t, ok := newer[name]
	return t, ok
}

// typeOf returns the type that a value such as torch.float32 names.
func typeOf(v any) (dtype.Type, bool) {
	g, _ := unpickle.NameOf(v)
	return dtype.Type(g.Name), g.Module == "torch" && Holds(dtype.Type(g.Name))
}

// packing returns how many values of t a stored byte holds.
func packing(t dtype.Type) int {
	switch t {
	case dtype.QUint4x2:
		return 2
	case dtype.QUint2x4:
		return 4
	}
	return 1
}

// origin notes what a tensor was in PyTorch.
type origin struct {
	checkpoint   bool // it came from torch.save, not from a plain pickle
	requiresGrad bool
	parameter    bool
	variable     bool         // it may still get its flags; see Build
	storage      bool         // it stood alone, with no tensor on it
	untyped      bool         // and had no element type
	axes         []int        // see axesOf
	coalesced    any          // a bool, if a sparse tensor said
	attributes   nested.Tuple // a parameter's state, alone
	subclass     nested.Tuple // a class and its state
}

var inCheckpoint, inPickle = &origin{checkpoint: true}, &origin{}

// usualOrigin returns the note that most tensors share.
func usualOrigin(checkpoint bool) *origin {
	if checkpoint {
		return inCheckpoint
	}
	return inPickle
}

// CameFrom reports whether a was PyTorch's in a checkpoint or, if that is not set, in a plain pickle.
func CameFrom(a *array.Array, checkpoint bool) bool {
	o, ok := a.Origin().(*origin)
	return ok && o.checkpoint == checkpoint
}

// Build takes the flags that the first releases gave a variable after making it.
func (o *origin) Build(state any) error {
	flags, _ := state.(nested.Tuple)
	if len(flags) != 3 || !o.variable {
		return errState
	}
	o.requiresGrad = unpickle.Truth(flags[0])
	return nil
}
