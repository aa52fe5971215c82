package array

import (
	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/core/saturate"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/engine/storage"
)

// LazyPiece is a piece of a joined array that is expensive to open.
type LazyPiece struct {
	Start, Shape []int
	Stored       int64
	// Open returns an array of that shape. It is called at each read that touches the box, with that read's scope.
	Open func(*scope.Scope) (*Array, error)
}

// JoinLazily is Join for pieces that are opened only when they are read.
func JoinLazily(t dtype.Type, shape []int, pieces []LazyPiece, sc *scope.Scope) (*Array, error) {
	nothing := storage.InMemory(nil, sc)
	boxes := make([]Piece, len(pieces))
	traits := storage.Traits{Remote: sc.FS != nil}
	for i, p := range pieces {
		boxes[i] = Piece{Start: p.Start, Array: &Array{dtype: t, shape: p.Shape, store: nothing}}
		traits.Stored = saturate.Add(traits.Stored, p.Stored)
	}
	if err := checkPieces(t, shape, boxes); err != nil {
		return nil, err
	}
	list := newPieceList(boxes)
	list.traits = traits
	return tiled(t, shape, lazyPieces{list, pieces}, sc)
}

type lazyPieces struct {
	*pieceList // has only their positions and shapes
	pieces     []LazyPiece
}

func (l lazyPieces) Each(sc *scope.Scope, from, to []int, visit func(Piece) error) error {
	return l.pieceList.Each(sc, from, to, func(p Piece) error {
		for k, start := range p.Start {
			if start >= to[k] || start+p.Array.shape[k] <= from[k] {
				return nil
			}
		}
		var err error
		p.Array, err = l.pieces[p.ID].Open(sc)
		if err != nil {
			return err
		}
		return visit(p)
	})
}
