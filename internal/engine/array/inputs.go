package array

import (
	"cmp"
	"slices"

	"github.com/tensorio/tensorio/internal/core/saturate"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/engine/mem"
	"github.com/tensorio/tensorio/internal/engine/storage"
)

// inputsOf returns the arrays that s is joined or computed from, as far as they are known without reading.
func inputsOf(s *storage.Storage) []*Array {
	switch backing := s.Backing().(type) {
	case *derived:
		if len(backing.inputs) > 0 {
			return backing.inputs
		}
	case *joined:
		if list, ok := backing.pieceSet.(*pieceList); ok {
			return list.arrays
		}
	}
	return nil
}

// Sources returns the storages that the arrays' elements come from, each once.
// It looks through joins and computed arrays.
func Sources(arrays ...*Array) []*storage.Storage { return sourcesBy(inputsOf, arrays) }

func sourcesBy(inputsOf func(*storage.Storage) []*Array, arrays []*Array) (sources []*storage.Storage) {
	seen := map[*storage.Storage]bool{nil: true}
	var visit func([]*Array)
	visit = func(arrays []*Array) {
		for _, a := range arrays {
			if seen[a.store] {
				continue
			}
			seen[a.store] = true
			if inputs := inputsOf(a.store); inputs != nil {
				visit(inputs)
			} else {
				sources = append(sources, a.store)
			}
		}
	}
	visit(arrays)
	return sources
}

// Stored returns the stored size of the arrays, for the limit on expansion.
// A shared storage counts once.
func Stored(arrays ...*Array) int64 { return storedIn(Sources(arrays...)) }

func storedIn(sources []*storage.Storage) (bytes int64) {
	for _, s := range sources {
		bytes = saturate.Add(bytes, s.Stored())
	}
	return bytes
}

// openedSources is Sources, but also looks through unmeasured joins, whose pieces it opens. It returns the first error of that.
func openedSources(arrays []*Array) (sources []*storage.Storage, failed error) {
	sources = sourcesBy(func(s *storage.Storage) []*Array {
		if j, ok := s.Backing().(*joined); ok {
			if pieces, ok := j.pieceSet.(unmeasuredPieces); ok {
				opened, err := pieces.openAll()
				failed = cmp.Or(failed, err)
				return opened
			}
		}
		return inputsOf(s)
	}, arrays)
	return sources, failed
}

// Overlaps reports whether a read of a could look at the memory of b.
func (a *Array) Overlaps(b []byte) bool {
	if a.store == nil {
		return false
	}
	if from, to := a.Span(); a.store.IsMemory() {
		return mem.Overlap(a.store.Memory()[from:to], b)
	}
	return slices.ContainsFunc(inputsOf(a.store), func(input *Array) bool { return input.Overlaps(b) })
}

// scopeOf returns the scope of the first array that has a file, or the error of the first that has no data.
func scopeOf(arrays []*Array) (*scope.Scope, error) {
	sc := scope.Default
	for _, a := range arrays {
		if err := a.Err(); err != nil {
			return nil, err
		}
		if sc == scope.Default {
			sc = a.store.Scope()
		}
	}
	return sc, nil
}
