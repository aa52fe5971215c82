package array

import (
	"slices"

	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/engine/mem"
	"github.com/tensorio/tensorio/internal/engine/storage"
)

// Load brings arrays, and their sparse and quantized parts, into memory that
// they own. It changes them in place, so nothing else may be using them.
//
// An array that is alone in its storage becomes row-major and native. Any
// other storage is read as it is, so that its arrays go on sharing it.
//
// The other reads, which the caller has afforded, are done in the same batch.
func Load(arrays []*Array, sc *scope.Scope, others ...Read) error {
	l := loader{viewers: make([]viewers, 0, len(arrays)), index: make(map[*storage.Storage]int32, len(arrays)), detached: sc.Detached()}
	for _, a := range arrays {
		l.add(a)
	}
	sources := make([]*Array, 0, len(l.viewers))
	for _, v := range l.viewers {
		s := v.first.store
		if v.shared {
			s.Share()
		}
		switch {
		case v.alone() && !v.first.settled():
			sources = append(sources, v.first)
		case s.IsMemory():
			s.Replace(s.Memory(), l.detached)
		default:
			whole, err := BytesOf(s)
			if err != nil {
				return s.Locate(err)
			}
			sources = append(sources, whole)
		}
	}
	all := slices.Clip(sources)
	for _, r := range others {
		all = append(all, r.Array)
	}
	if err := CheckAlloc(0, all...); len(sources) > 0 && err != nil {
		return err
	}
	reads := mem.Touched[Read](len(all))[:len(sources)]
	for i, a := range sources {
		reads[i] = Read{Array: a, Dst: mem.Unzeroed(int(a.Size()))}
	}
	if err := ReadAll(append(reads, others...), dtype.Native); err != nil {
		return err
	}
	for _, r := range reads {
		a := r.Array
		a.store.Replace(r.Dst, l.detached)
		if !a.settled() {
			a.strides = packedStrides(a.shape, a.dtype.Size(), false)
			a.stored, a.order, a.steps = a.dtype, dtype.Native, nil
		}
	}
	for _, s := range l.dense {
		s.Govern(l.detached)
	}
	return nil
}

type loader struct {
	viewers  []viewers // of each storage, in file order
	index    map[*storage.Storage]int32
	dense    []*storage.Storage // the dense forms of sparse arrays, which stay lazy
	detached *scope.Scope
}

type viewers struct {
	first  *Array
	shared bool
}

// alone reports whether one array views each byte of the storage exactly once.
func (v viewers) alone() bool {
	a := v.first
	return !v.shared && (a.whole || a.count*int64(a.stored.Size()) == a.store.Size() && a.Covers())
}

// settled reports whether a is in memory just as a read would give it.
func (a *Array) settled() bool {
	return a.store.IsMemory() && a.AsStored() && a.Contiguous() && a.stored.Swaps(a.order, dtype.Native) == nil
}

func (l *loader) add(a *Array) {
	if a == nil || a.store == nil {
		return
	}
	if a.quant != nil {
		l.add(a.quant.Scales)
		l.add(a.quant.ZeroPoints)
	}
	if s := a.sparse; s != nil {
		l.dense = append(l.dense, a.store)
		l.add(s.Pointers)
		l.add(s.Indices)
		l.add(s.Values)
		return
	}
	switch i, seen := l.index[a.store]; {
	case !seen:
		l.viewers, l.index[a.store] = append(l.viewers, viewers{first: a}), int32(len(l.viewers))
	case l.viewers[i].first != a:
		l.viewers[i].shared = true
	}
}
