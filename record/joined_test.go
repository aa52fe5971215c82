package record_test

import (
	"testing"

	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/pickle"
	"github.com/tensorio/tensorio/record"
	"github.com/tensorio/tensorio/registry"
	"github.com/tensorio/tensorio/tensor"
)

// joiner is a class whose result holds joined and derived tensors where no walk can find them.
type joiner struct{}

func (joiner) Call(args ...any) (any, error) {
	t := args[0].(*tensor.Tensor)
	made := []*tensor.Tensor{
		check.Must(tensor.Concat(1, t, t)),
		check.Must(check.Must(tensor.Stack(0, t, t)).Slice(1, 1, 2)),
		check.Must(t.Take(1, []int{1})),
		check.Must(check.Must(t.Permute(1, 0)).Reshape(4)),
	}
	return func() []*tensor.Tensor { return made }, nil
}

func TestJoinsMadeDuringALoadStayReadable(t *testing.T) {
	path := saved(t, "m.pt", dict("made", &nested.Object{Class: nested.Global{Module: "m", Name: "Joiner"}, Args: nested.Tuple{ramp(2, 2)}}))
	class := pickle.Class("m", "Joiner", joiner{})
	fromTree, _ := check.Must(registry.Load(path, class)).(*nested.Dict).Get("made")
	for _, v := range []any{fromTree, loaded[struct{ Made any }](t, path, record.With(class)).Made} {
		var got [][]float32
		for _, made := range v.(func() []*tensor.Tensor)() {
			got = append(got, floats(made))
		}
		check.Equal(t, got, [][]float32{{0, 1, 0, 1, 2, 3, 2, 3}, {2, 3, 2, 3}, {1, 3}, {0, 2, 1, 3}})
	}
}
