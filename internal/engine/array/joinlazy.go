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
	set, err := newLazyPieces(t, shape, pieces, sc)
	if err != nil {
		return nil, err
	}
	return tiled(t, shape, set, sc)
}

// JoinUnmeasured is JoinLazily for pieces whose stored size is known only once they are open.
// Open must return the same array each time. wrapErr adds the joined array's name and file to an error.
func JoinUnmeasured(t dtype.Type, shape []int, pieces []LazyPiece, remote bool, wrapErr func(error) error, sc *scope.Scope) (*Array, error) {
	set, err := newLazyPieces(t, shape, pieces, sc)
	if err != nil {
		return nil, err
	}
	set.traits.Remote = remote
	return tiled(t, shape, unmeasuredPieces{set, wrapErr}, sc)
}

func newLazyPieces(t dtype.Type, shape []int, pieces []LazyPiece, sc *scope.Scope) (lazyPieces, error) {
	nothing := storage.InMemory(nil, sc)
	boxes := make([]Piece, len(pieces))
	traits := storage.Traits{Remote: sc.FS != nil}
	for i, p := range pieces {
		boxes[i] = Piece{Start: p.Start, Array: &Array{dtype: t, shape: p.Shape, store: nothing}}
		traits.Stored = saturate.Add(traits.Stored, p.Stored)
	}
	if err := checkPieces(t, shape, boxes); err != nil {
		return lazyPieces{}, err
	}
	list := newPieceList(boxes)
	list.traits = traits
	return lazyPieces{list, pieces}, nil
}

type lazyPieces struct {
	*pieceList // has only their positions and shapes
	pieces     []LazyPiece
}

type unmeasuredPieces struct {
	lazyPieces
	wrapErr func(error) error
}

func (u unmeasuredPieces) WrapErr(err error) error { return u.wrapErr(err) }

// openAll returns the pieces up to the first that fails to open.
func (u unmeasuredPieces) openAll() (arrays []*Array, err error) {
	for _, p := range u.pieces {
		a, err := p.Open(nil)
		if err != nil {
			return arrays, u.wrapErr(err)
		}
		arrays = append(arrays, a)
	}
	return arrays, nil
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
