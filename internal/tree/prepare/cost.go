package prepare

import (
	"iter"
	"math/big"
	"reflect"

	"github.com/tensorio/tensorio/internal/core/budget"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/tree/walk"
	"github.com/tensorio/tensorio/nested"
)

// copyBytes returns the memory for copying the items and entries directly inside v.
func copyBytes(v any) int64 {
	switch v := v.(type) {
	case *nested.Dict:
		return budget.Entry * int64(v.Len())
	case *nested.Set:
		return budget.Entry * int64(v.Len())
	case *nested.List:
		return budget.Item * int64(len(v.Items))
	case *nested.Object:
		return budget.SavedContainer + budget.Item*int64(len(v.Args)+len(v.ListItems))
	}
	switch value := reflect.ValueOf(v); value.Kind() {
	case reflect.Map:
		return 2 * budget.Entry * int64(value.Len()) // it is sorted first
	case reflect.Slice, reflect.Array:
		if _, _, isNumber := DTypeOf(value.Type().Elem()); !isNumber {
			return 2 * budget.Item * int64(value.Len())
		}
	}
	return 0
}

// checkKey refuses a tuple or a set that contains itself, which Python cannot hash.
func checkKey(key any, sc *scope.Scope) error {
	if _, ok := hashedParts(key); !ok {
		return nil
	}
	size, err := walk.Measure(key, hashedParts, sc)
	if size.Cyclic {
		return fault.Type("a key contains itself")
	}
	return err
}

func hashedParts(v any) (iter.Seq2[string, any], bool) {
	switch v.(type) {
	case nested.Tuple, *nested.Set:
		return nested.Children(v)
	}
	return nil, false
}

// integer narrows n if it fits an int64. Otherwise it limits how often n is repeated,
// because most formats write a big integer in full each time.
func (p *preparer) integer(n *big.Int) any {
	if n == nil {
		return nil
	}
	if n.IsInt64() {
		return n.Int64()
	}
	bytes := int64(n.BitLen() / 8)
	p.intBytes += bytes
	if at := seenAs(n); p.done[at] == nil {
		p.done[at] = n
		p.distinctIntBytes += bytes
	}
	p.Fail(p.scope.Limits.CheckCopies(p.intBytes, p.distinctIntBytes))
	return n
}
