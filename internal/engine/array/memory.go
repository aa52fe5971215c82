package array

import (
	"cmp"

	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/limit"
	"github.com/tensorio/tensorio/internal/core/saturate"
	"github.com/tensorio/tensorio/internal/engine/mem"
	"github.com/tensorio/tensorio/internal/engine/storage"
)

// CheckExpansion fails if a has no data, or is too many times larger than its stored bytes.
func (a *Array) CheckExpansion() error {
	if err := a.Err(); err != nil {
		return err
	}
	return a.wrapErr(checkExpansion(&a.store.Scope().Limits, a.expanded(), a.store.Stored(), a))
}

// CheckAlloc checks that new memory may be allocated for all the arrays at once,
// and extra bytes besides.
func CheckAlloc(extra int64, arrays ...*Array) error {
	for _, a := range arrays {
		if err := a.Err(); err != nil {
			return err
		}
		if err := limit.CheckAddressable(saturate.Add(a.Size(), extra)); err != nil {
			return cmp.Or(a.CheckExpansion(), a.wrapErr(err)) // prefer the error that names a limit
		}
	}
	if len(arrays) == 0 {
		return nil
	}
	sc := arrays[0].store.Scope()
	made, err := CheckTotal(&sc.Limits, extra, arrays)
	if err == nil {
		err = sc.CheckAlloc(made)
	}
	return arrays[0].wrapErr(err)
}

// CheckTotal returns the size of the arrays plus extra, and checks it against the
// limit on expansion. Arrays with no data are not counted.
func CheckTotal(limits *limit.Limits, extra int64, arrays []*Array) (int64, error) {
	made, expanded := extra, extra
	for _, a := range arrays {
		if a.store != nil {
			made = saturate.Add(made, a.Size())
			expanded = saturate.Add(expanded, a.expanded())
		}
	}
	if expanded <= limits.ExpandedBytes {
		return made, nil
	}
	return made, checkExpansion(limits, expanded, Stored(arrays...), arrays...)
}

// Bytes returns a's elements in new memory, which is aligned for any type.
func (a *Array) Bytes(order dtype.Order) ([]byte, error) {
	if err := CheckAlloc(0, a); err != nil {
		return nil, err
	}
	dst := mem.Unzeroed(int(a.Size()))
	if err := ReadAll([]Read{{Array: a, Dst: dst}}, order); err != nil {
		return nil, err
	}
	return dst, nil
}

// Contents returns all the bytes of s, verified, and counts them in its budget.
func Contents(s *storage.Storage) ([]byte, error) {
	a, err := BytesOf(s)
	if err == nil {
		err = a.CheckExpansion()
	}
	if err == nil {
		err = s.Scope().Reserve(s.Size())
	}
	if err != nil {
		return nil, s.WrapErr(err)
	}
	dst := mem.Unzeroed(int(s.Size()))
	if err := newScheduler(s.Scope(), nil, dtype.Native, 0).run([]Read{{Array: a, Dst: dst}}); err != nil {
		return nil, err
	}
	return dst, nil
}

// BytesOf returns s as a vector of uint8.
func BytesOf(s *storage.Storage) (*Array, error) {
	n, err := Dim(s.Size())
	if err != nil {
		return nil, err
	}
	return New(s, Layout{DType: dtype.Uint8, Shape: []int{n}})
}

// Direct returns a's elements without copying them. They must be in memory or
// mapped, row-major and in native byte order; the error says which is not so.
func (a *Array) Direct() ([]byte, error) {
	if err := a.Err(); err != nil {
		return nil, err
	}
	switch {
	case !a.AsStored():
		return nil, fault.Unsupported("its elements are converted when they are read")
	case !a.Contiguous():
		return nil, fault.Unsupported("its elements are not stored in row-major order without gaps")
	case a.stored.Swaps(a.order, dtype.Native) != nil:
		return nil, fault.Unsupported("its elements are not stored in this machine's byte order")
	}
	all, err := a.store.Direct()
	if err != nil {
		return nil, err
	}
	from, to := a.Span()
	return all[from:to:to], nil
}
