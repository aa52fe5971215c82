package prepare

import (
	"iter"
	"math/big"
	"reflect"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/tree/walk"
	"github.com/tensorio/tensorio/nested"
)

// The memory that a save takes for the copy of a tree, with the encoder's notes on it.
const (
	itemBytes      = 16
	entryBytes     = 80
	containerBytes = 256
	tensorBytes    = 1024
)

// copyBytes returns what the items and entries directly inside v take in its copy.
func copyBytes(v any) int64 {
	switch v := v.(type) {
	case *nested.Dict:
		return entryBytes * int64(v.Len())
	case *nested.Set:
		return entryBytes * int64(v.Len())
	case *nested.List:
		return itemBytes * int64(len(v.Items))
	case *nested.Object:
		return containerBytes + itemBytes*int64(len(v.Args)+len(v.ListItems))
	}
	switch value := reflect.ValueOf(v); value.Kind() {
	case reflect.Map:
		return 2 * entryBytes * int64(value.Len()) // it is sorted first
	case reflect.Slice, reflect.Array:
		if _, _, isNumber := DTypeOf(value.Type().Elem()); !isNumber {
			return 2 * itemBytes * int64(value.Len())
		}
	}
	return 0
}

// countInteger bounds the copies of big integers, which no format writes as references.
func (p *preparer) countInteger(n *big.Int) error {
	bytes := int64(n.BitLen() / 8)
	p.intBytes += bytes
	if at := seenAs(n); p.done[at] == nil {
		p.done[at] = n
		p.distinctIntBytes += bytes
	}
	return p.scope.Limits.CheckCopies(p.intBytes, p.distinctIntBytes)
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
