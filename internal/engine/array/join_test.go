package array

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/engine/mem"
	"github.com/tensorio/tensorio/internal/test/check"
)

// cutUp returns a's elements as a joined array, whose pieces have all kinds of backing.
func cutUp(r *rand.Rand, a *Array, backings []string) *Array {
	var pieces []Piece
	var cut func(a *Array, start []int)
	cut = func(a *Array, start []int) {
		k := r.IntN(len(start))
		if a.shape[k] < 2 || r.IntN(4) == 0 {
			data := check.Must(a.Bytes(dtype.BigEndian))
			s := store(backings[r.IntN(len(backings))], data, data, scope.Default.Fresh())
			piece := check.Must(New(s, Layout{DType: a.dtype, Order: dtype.BigEndian, Shape: a.shape}))
			if r.IntN(8) == 0 {
				piece = cutUp(r, piece, backings)
			}
			pieces = append(pieces, Piece{Start: start, Array: piece})
			return
		}
		at := 1 + r.IntN(a.shape[k]-1)
		later := slices.Clone(start)
		later[k] += at
		cut(check.Must(a.Slice(k, at, a.shape[k], 1)), later)
		cut(check.Must(a.Slice(k, 0, at, 1)), start)
	}
	cut(a, make([]int, len(a.shape)))
	return check.Must(Join(a.dtype, a.shape, pieces, scope.Default))
}

func ramp(shape ...int) *Array {
	values := make([]int32, check.Must(Count(dtype.Int32, shape)))
	for i := range values {
		values[i] = int32(i)
	}
	return check.Must(Wrap(mem.Bytes(values), dtype.Int32, dtype.Native, shape))
}

func TestViewsOfJoinedArraysReadAsThoseOfWholeOnes(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 600 {
		shape := make([]int, 1+r.IntN(4))
		for k := range shape {
			shape[k] = 1 + r.IntN(7)
		}
		whole := ramp(shape...)
		joined := cutUp(r, whole, backings)
		for range r.IntN(4) {
			k := r.IntN(len(whole.shape))
			from := r.IntN(whole.shape[k] + 1)
			to, step, axes := from+r.IntN(whole.shape[k]-from+1), 1+r.IntN(3), r.Perm(len(whole.shape))
			view := []func(*Array) (*Array, error){
				func(a *Array) (*Array, error) { return a.Slice(k, from, to, step) },
				func(a *Array) (*Array, error) { return a.Permute(axes) },
				func(a *Array) (*Array, error) { return a.Reshape([]int{1, int(a.count)}) },
				func(a *Array) (*Array, error) { return a.Convert(dtype.Float64) },
			}[r.IntN(4)]
			whole, joined = check.Must(view(whole)), check.Must(view(joined))
		}
		want := check.Must(whole.Bytes(dtype.LittleEndian))
		check.Equal(t, check.Must(joined.Bytes(dtype.LittleEndian)), want)
		streamed := []byte{}
		check.OK(t, joined.Stream(dtype.LittleEndian, func(piece []byte) error {
			streamed = append(streamed, piece...)
			return nil
		}))
		check.Equal(t, string(streamed), string(want))
	}
}

func TestOnlyTheTouchedPiecesAreReadAndVerified(t *testing.T) {
	for _, backing := range backings[1:] {
		var pieces []Piece
		for i, summed := range []string{"abcd", "what was saved"} {
			s := store(backing, []byte("abcd"), []byte(summed), scope.Default.Fresh())
			pieces = append(pieces, Piece{Start: []int{0, 2 * i}, Array: check.Must(New(s, Layout{DType: dtype.Uint8, Shape: []int{2, 2}}))})
		}
		a := check.Must(Join(dtype.Uint8, []int{2, 4}, pieces, scope.Default))
		check.Equal(t, string(check.Must(check.Must(a.Slice(1, 0, 2, 1)).Bytes(dtype.Native))), "abcd")
		_, err := a.Bytes(dtype.Native)
		check.Fails(t, err, fault.ErrDamaged, "checksum")
		check.Fails(t, a.Stream(dtype.Native, func([]byte) error { return nil }), fault.ErrDamaged, "checksum")
	}
}

func TestAMisfitInAPieceHasItsIndexInTheWhole(t *testing.T) {
	joined := cutUp(rand.New(rand.NewPCG(3, 4)), ramp(3, 43), backings)
	_, err := check.Must(joined.Convert(dtype.Int8)).Bytes(dtype.Native)
	check.Fails(t, err, fault.ErrType, "element [2 42] is 128")
}
