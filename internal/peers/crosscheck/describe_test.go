package crosscheck

import (
	"crypto/sha256"
	"fmt"
	"math"
	"math/big"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
)

// describe returns a line for each value of tree, in the words of describe.py.
func describe(tree any, p profile) []string {
	var lines []string
	firstPaths := map[any]string{}
	var visit func(v any, path string)
	visit = func(v any, path string) {
		if identity := identify(v); identity != nil && p.KeepsSharing {
			if first, seen := firstPaths[identity]; seen {
				lines = append(lines, path+": same as "+first)
				return
			}
			firstPaths[identity] = path
		}
		sequence := func(kind string, items []any) {
			lines = append(lines, path+": "+kind)
			for i, item := range items {
				visit(item, fmt.Sprint(path, "/", i))
			}
		}
		switch v := v.(type) {
		case *nested.Dict:
			lines = append(lines, path+": dict")
			for key, child := range v.All() {
				visit(child, path+"/"+leaf(key))
			}
		case *nested.List:
			sequence("list", v.Items)
		case nested.Tuple:
			sequence("tuple", v)
		default:
			lines = append(lines, path+": "+leaf(v))
		}
	}
	visit(tree, "")
	if p.Unordered {
		slices.Sort(lines)
	}
	return lines
}

// identify returns what two references to one container or dense tensor have in common, or nil.
func identify(v any) any {
	switch v := v.(type) {
	case *nested.Dict, *nested.List:
		return v
	case *tensor.Tensor:
		if _, sparse := v.Sparse(); !sparse && v.Len() > 0 && v.DType().Kind() != tensor.KindQuantized {
			return v.Identity()
		}
	}
	return nil
}

func leaf(v any) string {
	switch v := v.(type) {
	case nil, bool, int64, *big.Int:
		return nested.Repr(v)
	case float64:
		if math.IsNaN(v) {
			return "float(nan)"
		}
		return fmt.Sprintf("float(%016x)", math.Float64bits(v))
	case complex128:
		return "complex(" + leaf(real(v)) + "," + leaf(imag(v)) + ")"
	case string:
		return "str(" + url.QueryEscape(v) + ")"
	case []byte:
		return fmt.Sprintf("bytes(%x)", v)
	case nested.Tuple:
		return "tuple(" + strings.Join(leaves(v), ",") + ")"
	case *nested.Set:
		members := leaves(slices.Collect(v.All()))
		slices.Sort(members)
		return map[bool]string{false: "set(", true: "frozenset("}[v.Frozen] + strings.Join(members, ",") + ")"
	case *tensor.Tensor:
		return describeTensor(v)
	}
	return fmt.Sprintf("unexpected %T: %v", v, v)
}

func leaves[T any](values []T) (out []string) {
	for _, v := range values {
		out = append(out, leaf(v))
	}
	return out
}

func describeTensor(t *tensor.Tensor) string {
	if parts, ok := t.Sparse(); ok {
		return strings.TrimPrefix(string(parts.Layout), "sparse_") + " " + describeTensor(t.Dense())
	}
	if parts, ok := t.Quantized(); ok {
		scales, zeros := check.Must(tensor.Values[float64](parts.Scales)), check.Must(tensor.Values[int64](parts.ZeroPoints))
		return fmt.Sprintf("%v %d tuple(%s) tuple(%s) %s", t.DType(), parts.Axis,
			strings.Join(leaves(scales), ","), strings.Join(leaves(zeros), ","), describeTensor(check.Must(t.Dequantize())))
	}
	sum := sha256.Sum256(check.Must(tensor.Bytes(t)))
	return fmt.Sprintf("%s%v %x", describeDType(t.DType()), t.Shape(), sum[:8])
}

func describeDType(d tensor.DType) string {
	if d.Kind() != tensor.KindRecord {
		return d.String()
	}
	var fields []string
	for _, field := range d.Fields() {
		fields = append(fields, field.Name+":"+describeDType(field.DType))
	}
	return "record(" + strings.Join(fields, ",") + ")"
}

// sameLines reports the first line at which two descriptions differ.
func sameLines(t *testing.T, reader string, got, want []string) {
	t.Helper()
	for i := range min(len(got), len(want)) {
		if got[i] != want[i] {
			t.Fatalf("%s reads\n%s\nwant\n%s", reader, got[i], want[i])
		}
	}
	if len(got) != len(want) {
		t.Fatalf("%s reads %d values, want %d", reader, len(got), len(want))
	}
}
