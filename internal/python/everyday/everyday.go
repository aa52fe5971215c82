// Package everyday reads the inert objects that stand for simple values, such as
// a Path or an Enum. The tree keeps the objects, so that a save writes them back.
package everyday

import (
	"fmt"
	"math/big"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/python/classes/numpy"
	"github.com/tensorio/tensorio/internal/python/classes/torch"
	"github.com/tensorio/tensorio/internal/python/pytime"
	"github.com/tensorio/tensorio/nested"
)

// Value returns the tree value that v stands for, if v is such an object:
//
//	Path, Decimal, UUID, device, dtype   its text
//	date, datetime                       ISO 8601 text
//	timedelta                            text that time.ParseDuration reads
//	Enum                                 its value
//	namedtuple                           a tuple
//	array.array                          a list or a tensor
//
// The result may share memory with v.
func Value(v any) (any, bool) {
	o, _ := v.(*nested.Object)
	if o == nil || o.Callee != nil || o.Keywords.Len() > 0 || o.DictItems.Len() > 0 || len(o.ListItems) > 0 {
		return nil, false
	}
	switch o.Class.Module {
	case "pathlib", "pathlib._local":
		return pathText(o)
	case "uuid":
		return uuidText(o)
	case "datetime":
		return timeText(o)
	case "array":
		return arrayItems(o)
	case "torch":
		return torchText(o)
	case "numpy", "ml_dtypes", "jax.numpy":
		t, ok := numpy.DTypeOf(o)
		return string(t), ok
	}
	// With one item, it could as well be a subclass of str or of a number.
	if items, ok := Tuple(o); ok && len(items) > 1 {
		return items, true
	}
	return onlyArgument(o)
}

// Tuple returns the items of a namedtuple, or of one of torch.return_types.
func Tuple(o *nested.Object) (nested.Tuple, bool) {
	switch {
	case o == nil || o.State != nil || len(o.Args) == 0 || o.Keywords.Len() > 0 || o.DictItems.Len() > 0 || len(o.ListItems) > 0:
	case o.Construction == nested.Allocated:
		return o.Args, true
	case o.Class.Module == "torch.return_types":
		items, ok := o.Args[0].(nested.Tuple)
		return items, ok
	case o.Class.Name == "_reconstructor" && len(o.Args) == 3: // protocols 0 and 1
		items, ok := o.Args[2].(nested.Tuple)
		return items, ok
	}
	return nil, false
}

// Float returns the number nearest to a Decimal.
func Float(o *nested.Object) (float64, bool) {
	v, _ := onlyArgument(o)
	text, _ := v.(string)
	f, err := strconv.ParseFloat(text, 64)
	return f, err == nil && o.Class.Name == "Decimal"
}

// onlyArgument reads an Enum or a Decimal. A pickle does not say which classes
// are Enums: it only calls the class with the member's value.
func onlyArgument(o *nested.Object) (any, bool) {
	name := o.Class.Name[strings.LastIndexByte(o.Class.Name, '.')+1:]
	first, _ := utf8.DecodeRuneInString(strings.TrimLeft(name, "_"))
	if o.Construction != nested.Called || len(o.Args) != 1 || o.State != nil || !unicode.IsUpper(first) {
		return nil, false
	}
	switch v := o.Args[0].(type) {
	case bool, int64, *big.Int, float64, string, nested.Tuple:
		return v, true
	}
	return nil, false
}

func pathText(o *nested.Object) (string, bool) {
	const longest = 4096 // as on Linux; parts that are one shared string could make any length
	if o.Construction != nested.Called || !strings.HasSuffix(o.Class.Name, "Path") || len(o.Args) > longest {
		return "", false
	}
	separator := "/"
	if strings.Contains(o.Class.Name, "Windows") {
		separator = `\`
	}
	var text strings.Builder
	for i, arg := range o.Args {
		part, ok := arg.(string)
		if !ok || text.Len()+len(part) > longest {
			return "", false
		}
		part = strings.ReplaceAll(part, "/", separator)
		if strings.HasPrefix(part, separator) && separator == "/" {
			text.Reset() // an absolute part starts again
		}
		before := text.String()
		afterDrive := i == 1 && separator != "/" && strings.HasSuffix(before, ":")
		if before != "" && part != "" && !afterDrive && !strings.HasSuffix(before, separator) {
			text.WriteString(separator)
		}
		text.WriteString(part)
	}
	if text.Len() == 0 {
		return ".", true
	}
	return text.String(), true
}

func uuidText(o *nested.Object) (string, bool) {
	state, _ := o.State.(*nested.Dict)
	v, _ := state.Get("int")
	if small, ok := v.(int64); ok {
		v = big.NewInt(small)
	}
	n, _ := v.(*big.Int)
	if o.Class.Name != "UUID" || n == nil || n.Sign() < 0 || n.BitLen() > 128 {
		return "", false
	}
	b := n.FillBytes(make([]byte, 16))
	return fmt.Sprintf("%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:]), true
}

func timeText(o *nested.Object) (string, bool) {
	if t, kind, ok := pytime.Time(o); ok {
		return pytime.Format(t, kind), true
	}
	span, ok := pytime.Duration(o)
	return span.String(), ok
}

// torchText gives a dtype or a device as Python's str does.
func torchText(o *nested.Object) (string, bool) {
	if o.Construction == nested.Named {
		return o.Class.String(), torch.HasDType(dtype.Type(o.Class.Name))
	}
	if o.Class.Name != "device" || len(o.Args) == 0 {
		return "", false
	}
	const longest = 64
	kind, ok := o.Args[0].(string)
	if len(o.Args) == 1 || len(kind) > longest {
		return kind, ok && len(o.Args) == 1
	}
	index, indexed := o.Args[1].(int64)
	return fmt.Sprintf("%s:%d", kind, index), ok && indexed
}
