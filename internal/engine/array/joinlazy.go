package array

import (
	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/core/saturate"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/engine/storage"
)

// LazyPiece is a box of a joined array that costs something to open.
type LazyPiece struct {
	Start, Shape []int
	Stored       int64
	Held         int64 // the memory that a read of it keeps
	// Open returns an array of that shape. It is called at each read that touches the box, with that read's scope.
	Open func(*scope.Scope) (*Array, error)
}

// JoinLazily is Join for pieces that are opened only when they are read.
func JoinLazily(t dtype.Type, shape []int, pieces []LazyPiece, sc *scope.Scope) (*Array, error) {
	nothing := storage.InMemory(nil, sc)
	boxes := make([]Piece, len(pieces))
	stored, held := int64(0), int64(0)
	for i, p := range pieces {
		boxes[i] = Piece{ID: int64(i), Start: p.Start, Array: &Array{dtype: t, shape: p.Shape, store: nothing}}
		stored = saturate.Add(stored, p.Stored)
		held = saturate.Add(held, p.Held)
	}
	if err := checkPieces(t, shape, boxes); err != nil {
		return nil, err
	}
	return Tiled(t, shape, lazyPieces{boxes: newPieceList(boxes), pieces: pieces, held: held}, stored, sc)
}

type lazyPieces struct {
	boxes  *pieceList
	pieces []LazyPiece
	held   int64
}

func (l lazyPieces) Held() int64 { return l.held }

func (l lazyPieces) Each(sc *scope.Scope, from, to []int, visit func(Piece) error) error {
	return l.boxes.Each(sc, from, to, func(p Piece) error {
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
