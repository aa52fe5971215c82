package array

import (
	"slices"

	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/engine/mem"
	"github.com/tensorio/tensorio/internal/engine/storage"
)

// Load brings arrays, and their sparse and quantized parts, into memory that
// they own. It changes them in place, so nothing else may be using them.
//
// An array that has a storage to itself becomes row-major, in native byte order.
// Any other storage is read unchanged, so that its arrays still share it.
// Blocks are not decoded.
//
// The reads in others run in the same batch. The caller must have called CheckAlloc for them.
func Load(arrays []*Array, others ...Read) error {
	l := loader{viewers: make([]viewers, 0, len(arrays)), index: make(map[*storage.Storage]int32, len(arrays))}
	for _, a := range arrays {
		l.add(a)
	}
	sources, err := l.sources()
	if err != nil {
		return err
	}
	all := slices.Clip(sources)
	for _, r := range others {
		all = append(all, r.Array)
	}
	if len(sources) > 0 {
		if err := CheckAlloc(0, all...); err != nil {
			return err
		}
	}
	reads := mem.Prefaulted[Read](len(all))[:len(sources)]
	for i, a := range sources {
		reads[i] = Read{Array: a, Dst: mem.Unzeroed(int(a.Size()))}
	}
	if err := ReadAll(append(reads, others...), dtype.Native); err != nil {
		return err
	}
	for _, r := range reads {
		r.Array.adopt(r.Dst)
	}
	return nil
}

// adopt replaces the data of a with elements, the result of reading it.
func (a *Array) adopt(elements []byte) {
	old := a.store
	if a.storedAs(dtype.Native) {
		old.MoveToMemory(elements)
		return
	}
	a.store = storage.InMemory(elements, old.Scope())
	if old.Shared() {
		a.store.Share()
	}
	a.strides = packedStrides(a.shape, a.dtype.Size(), false)
	a.stored = a.dtype
	a.order = dtype.Native
	a.steps = nil
}

type loader struct {
	viewers []viewers // one for each storage, in file order
	index   map[*storage.Storage]int32
}

// staysLazy marks, in loader.index, the dense form of a sparse array. It is not loaded.
const staysLazy = -1

// viewers is the arrays that view one storage.
type viewers struct {
	first  *Array
	shared bool
}

// alone reports whether one array views each byte of the storage exactly once.
func (v viewers) alone() bool {
	a := v.first
	return !v.shared && !a.dtype.IsBlock() && (a.whole || a.viewedSize() == a.store.Size() && a.Covers())
}

func (l *loader) add(a *Array) {
	if a == nil || a.store == nil {
		return
	}
	a.form = nil // the caller may change the elements
	if blocks := a.storedBlocks(); blocks != nil {
		l.add(blocks)
		return
	}
	if a.quant != nil {
		l.add(a.quant.Scales)
		l.add(a.quant.ZeroPoints)
	}
	if s := a.sparse; s != nil {
		l.index[a.store] = staysLazy
		l.add(s.Pointers)
		l.add(s.Indices)
		l.add(s.Values)
		return
	}
	switch i, seen := l.index[a.store]; {
	case !seen:
		l.index[a.store] = int32(len(l.viewers))
		l.viewers = append(l.viewers, viewers{first: a})
	case i != staysLazy && l.viewers[i].first != a:
		l.viewers[i].shared = true
	}
}

// sources returns the arrays to read: each one that is alone, and the raw bytes of the other storages.
func (l *loader) sources() ([]*Array, error) {
	sources := make([]*Array, 0, len(l.viewers))
	for _, v := range l.viewers {
		s := v.first.store
		if v.shared {
			s.Share()
		}
		switch {
		case v.alone() && (!s.IsMemory() || !v.first.storedAs(dtype.Native)):
			sources = append(sources, v.first)
		case !s.IsMemory():
			whole, err := BytesOf(s)
			if err != nil {
				return nil, s.WrapErr(err)
			}
			sources = append(sources, whole)
		}
	}
	return sources, nil
}
