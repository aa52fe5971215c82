package array

import (
	"github.com/tensorio/tensorio/internal/core/saturate"
	"github.com/tensorio/tensorio/internal/engine/storage"
)

// Sources returns the storages that the arrays' elements come from, each once.
// It looks through joins and computed arrays.
func Sources(arrays ...*Array) (sources []*storage.Storage) {
	seen := map[*storage.Storage]bool{nil: true}
	var visit func(*storage.Storage)
	visit = func(s *storage.Storage) {
		if seen[s] {
			return
		}
		seen[s] = true
		switch backing := s.Backing().(type) {
		case *joined:
			if list, ok := backing.Pieces.(*pieceList); ok {
				for _, p := range list.pieces {
					visit(p.Array.store)
				}
				return
			}
		case *derived:
			if len(backing.inputs) > 0 {
				for _, input := range backing.inputs {
					visit(input.store)
				}
				return
			}
		}
		sources = append(sources, s)
	}
	for _, a := range arrays {
		visit(a.store)
	}
	return sources
}

// Stored returns the bytes that the arrays are made from, for the limit on
// expansion. What several of them share counts once.
func Stored(arrays ...*Array) (bytes int64) {
	for _, s := range Sources(arrays...) {
		bytes = saturate.Add(bytes, s.Stored())
	}
	return bytes
}
