package unpickle

import (
	"math/big"

	"github.com/tensorio/tensorio/internal/core/budget"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/nested"
)

// shortKey is the length up to which a key is too cheap to hash to be counted.
const shortKey = 128

func (m *machine) key(v any) any {
	if m.in.err != nil {
		return nil
	}
	key, err := m.loader.Key(v)
	m.in.fail(err)
	return key
}

// Key returns v ready for use in a dict or a set, and counts the work of hashing it.
// With an error it returns nil.
func (l *Loader) Key(v any) (any, error) { return l.key(v, 0) }

func (l *Loader) key(v any, depth int) (any, error) {
	if s, ok := v.(Placeholder); ok {
		var err error
		v, err = s.Finalize()
		if err != nil {
			return nil, err
		}
	}
	cost := int64(min(depth, 1) * budget.ItemWork)
	err := l.scope.Limits.CheckDepth(depth)
	switch k := v.(type) {
	case string:
		cost += int64(len(k) / budget.HashedBytesPerUnit * (1 + min(depth, 1)*budget.ItemWork))
	case []byte:
		cost += int64(len(k))
	case *big.Int:
		cost += int64(k.BitLen() / 8)
	case *nested.List, *nested.Dict:
		err = unhashable(v)
	case *nested.Object:
		// A later BUILD may still replace it, even by the key itself.
		if class := l.classOf(k); class != nil && class.Build != nil && k.Construction != nested.Named && k.State == nil {
			err = unhashable(v)
		}
	case nested.Tuple:
		items := make(nested.Tuple, 0, min(len(k), small)) // not in a slab
		for i := 0; i < len(k) && err == nil; i++ {
			v, err = l.key(k[i], depth+1)
			items = append(items, v)
		}
		v = items
		if err == nil {
			err = l.scope.Reserve(budget.Item * int64(len(items)))
		}
	case *nested.Set:
		if !k.Frozen {
			err = unhashable(v)
		}
		for member := range k.All() {
			if err == nil {
				_, err = l.key(member, depth+1)
			}
		}
	}
	if err == nil {
		err = l.CountWork(cost)
	}
	if err != nil {
		return nil, err
	}
	return v, nil
}

func unhashable(v any) error { return fault.Damaged("%s cannot be a key", brief(v)) }
