package filter

import (
	"math"

	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/engine/storage"
)

// delta is the filter for elements that are stored as differences from the one before.
type delta struct {
	decoded, stored         number
	decodedKind, storedKind dtype.Kind
}

// Delta returns the filter of that name in numcodecs.
func Delta(decoded, stored dtype.Type, decodedBig, storedBig bool) (storage.Filter, error) {
	integer := func(t dtype.Type) bool { return t.Kind() == dtype.Signed || t.Kind() == dtype.Unsigned }
	float := func(t dtype.Type) bool { return t == dtype.Float32 || t == dtype.Float64 }
	if integer(stored) && (integer(decoded) || float(decoded)) || float(stored) && float(decoded) {
		return delta{number{decoded.Size(), decodedBig}, number{stored.Size(), storedBig}, decoded.Kind(), stored.Kind()}, nil
	}
	return nil, fault.Unsupported("the codec delta is not supported for %s that is stored as %s", decoded, stored)
}

func (d delta) Decode(dst, src []byte) ([]byte, error) {
	if len(src)%d.stored.size != 0 {
		return nil, cutShort("delta")
	}
	count := len(src) / d.stored.size
	dst, err := fit(dst, uint64(count)*uint64(d.decoded.size))
	if err != nil {
		return nil, err
	}
	if d.decodedKind == dtype.Float {
		d.sumFloats(dst, src, count)
		return dst, nil
	}
	var sum uint64
	for i := range count {
		sum += d.integer(src, i)
		d.decoded.put(dst, i, sum)
	}
	return dst, nil
}

func (d delta) integer(src []byte, i int) uint64 {
	if d.storedKind == dtype.Signed {
		return extendSign(d.stored.at(src, i), 8*d.stored.size)
	}
	return d.stored.at(src, i)
}

// sumFloats rounds as NumPy does, which sums in the narrowest float that holds both types.
func (d delta) sumFloats(dst, src []byte, count int) {
	single := d.decoded.size == 4 && (d.stored.size < 4 || d.stored.size == 4 && d.storedKind == dtype.Float)
	sum := math.Copysign(0, -1) // the zero that keeps the sign of a first zero
	for i := range count {
		switch d.storedKind {
		case dtype.Float:
			sum += d.stored.toFloat(d.stored.at(src, i))
		case dtype.Signed:
			sum += float64(int64(d.integer(src, i)))
		default:
			sum += float64(d.integer(src, i))
		}
		if single {
			sum = float64(float32(sum))
		}
		d.decoded.put(dst, i, d.decoded.fromFloat(sum))
	}
}
