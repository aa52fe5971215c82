package nested

import (
	"crypto/sha256"
	"fmt"
	"math"
	"math/big"
	"reflect"
	"slices"
	"strings"

	"github.com/tensorio/tensorio/internal/tree/walk"
)

// widen converts a Go number to the tree's type for it: int64, *big.Int, float64 or complex128.
func widen(v any) any {
	switch n := v.(type) {
	case int, int8, int16, int32:
		return reflect.ValueOf(v).Int()
	case uint, uint8, uint16, uint32, uint64:
		return widen(new(big.Int).SetUint64(reflect.ValueOf(v).Uint()))
	case *big.Int:
		if n != nil && n.IsInt64() {
			return n.Int64()
		}
	case float32:
		return float64(n)
	case complex64:
		return complex128(n)
	}
	return v
}

// encodedKey is the comparable form of a key that Go cannot compare.
type encodedKey struct {
	kind byte
	text string
}

// hashable returns a value that is == for keys that are equal in Python.
// Objects and tensors are equal only to themselves.
func hashable(key any) any { return new(hasher).hashable(key) }

// hasher caches the digests of the tuples and sets in one key, because they may be shared or contain themselves.
type hasher struct {
	depth   int
	digests map[walk.ID]string // empty while the digest is being computed
}

func (h *hasher) hashable(key any) any {
	switch k := widen(key).(type) {
	case nil, int64, string:
		return k
	case bool:
		if k {
			return int64(1)
		}
		return int64(0)
	case float64:
		if k != math.Trunc(k) || math.IsInf(k, 0) {
			return k
		}
		whole, _ := big.NewFloat(k).Int(nil)
		return hashable(whole)
	case complex128:
		if imag(k) == 0 {
			return hashable(real(k))
		}
		return k
	case *big.Int:
		if k != nil {
			return bytesKey("-0+"[k.Sign()+1], k.Bytes())
		}
	case []byte:
		return bytesKey('b', k)
	case Tuple:
		return encodedKey{'t', h.digest(key, k, false)}
	case *Set:
		if k != nil && k.Frozen {
			return encodedKey{'s', h.digest(key, slices.Collect(k.All()), true)}
		}
	}
	if reflect.ValueOf(key).Comparable() {
		return key
	}
	return encodedKey{'g', fmt.Sprintf("%T %v", key, key)}
}

// bytesKey hashes long data instead of copying it, because many dicts may share one key.
func bytesKey(kind byte, data []byte) encodedKey {
	if len(data) < sha256.Size {
		return encodedKey{kind, string(data)}
	}
	sum := sha256.Sum256(data)
	return encodedKey{kind, string(sum[:])}
}

func (h *hasher) digest(container any, items []any, unordered bool) string {
	const uncachedLevels = 2 // most keys are no deeper, so they need no map
	h.depth++
	defer func() { h.depth-- }()
	if h.depth <= uncachedLevels {
		return h.sum(items, unordered)
	}
	id := walk.IDOf(container)
	if known, ok := h.digests[id]; ok {
		return known
	}
	if h.digests == nil {
		h.digests = map[walk.ID]string{}
	}
	h.digests[id] = ""
	h.digests[id] = h.sum(items, unordered)
	return h.digests[id]
}

func (h *hasher) sum(items []any, unordered bool) string {
	parts := make([]string, len(items))
	for i, item := range items {
		item = h.hashable(item)
		if v := reflect.ValueOf(item); v.Kind() == reflect.Pointer {
			item = v.Pointer()
		}
		parts[i] = fmt.Sprintf("%T %#v", item, item)
	}
	if unordered {
		slices.Sort(parts)
	}
	sum := sha256.Sum256([]byte(strings.Join(parts, "\n")))
	return string(sum[:])
}
