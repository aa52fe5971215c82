package tensortest_test

import (
	"fmt"
	"io/fs"
	"math"
	"testing"

	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/registry"
	"github.com/tensorio/tensorio/tensor"
	"github.com/tensorio/tensorio/tensortest"
)

func get[T any](tree any, path string) T {
	found, _ := nested.Lookup(tree, path)
	v, _ := found.(T)
	return v
}

func TestAgreesWithPyTorch(t *testing.T) {
	verdicts := check.Must(registry.Load("../testdata/tensortest/verdicts.pt")).(*nested.List)
	check.AtLeast(t, len(verdicts.Items), 31)
	for i, v := range verdicts.Items {
		got, want := get[*tensor.Tensor](v, "got"), get[*tensor.Tensor](v, "want")
		t.Run(fmt.Sprint(i, got), func(t *testing.T) {
			var opts []tensortest.Option
			rtol, atol := get[float64](v, "rtol"), get[float64](v, "atol")
			if get[bool](v, "tolerance") {
				opts = append(opts, tensortest.Tolerance(rtol, atol))
			}
			if get[bool](v, "equal_nan") {
				opts = append(opts, tensortest.EqualNaN())
			}
			if get[any](v, "check_dtype") == false {
				opts = append(opts, tensortest.IgnoreDType())
			}
			c := check.Must(tensortest.Compare(got, want, opts...))
			check.Equal(t, [2]float64{c.RTol, c.ATol}, [2]float64{rtol, atol})
			check.Equal(t, c.OK(), !get[bool](v, "fails"))
			check.Equal(t, c.Mismatched, get[int64](v, "mismatched"))
			if worst := get[*nested.List](v, "worst"); worst != nil {
				check.Equal(t, fmt.Sprint(c.Worst.Index), fmt.Sprint(worst.Items))
			}
		})
	}
}

func vector[T tensor.Element](values ...T) *tensor.Tensor { return check.Must(tensor.New(values)) }

func texts(values ...string) *tensor.Tensor { return check.Must(tensor.FromStrings(values)) }

func TestWhatPyTorchCannotCompare(t *testing.T) {
	const none = "1 of 2 elements differ (50%) with rtol 0 and atol 0\n"
	for _, c := range []struct {
		got, want *tensor.Tensor
		text      string
	}{
		{texts("a", "bc"), texts("a", "bc"), "equal"},
		{texts("a", "b"), texts("a", "b\x1bc"), none + `for one, at [1]: got 'b', want 'b\x1bc'`},
		{texts("1"), vector(1), "dtypes differ: got U1, want int64"},
		{vector[uint64](1, math.MaxUint64), vector(1, -1), none +
			"largest absolute error 1.84e+19 at [1]: got 18446744073709551615, want -1\n" +
			"largest relative error 1.84e+19 at [1]: got 18446744073709551615, want -1"},
	} {
		check.Equal(t, check.Must(tensortest.Compare(c.got, c.want, tensortest.IgnoreDType())).String(), c.text)
	}
}

// The two sides come in pieces of different lengths.
func TestLongTensors(t *testing.T) {
	const rows, columns = 700, 1001
	a, b := make([]float32, rows*columns), make([]float64, rows*columns)
	for i := range a {
		a[i] = float32(i)
		b[i%columns*rows+i/columns] = float64(i)
	}
	a[5]++
	a[698*columns+3] += 8
	want := check.Must(tensortest.New(t, b, columns, rows).Permute(1, 0))
	c := check.Must(tensortest.Compare(tensortest.New(t, a, rows, columns), want, tensortest.IgnoreDType()))
	check.Equal(t, c.Mismatched, 2)
	check.Equal(t, c.Worst.Index, []int{698, 3})
	check.Equal(t, c.WorstRelative.Index, []int{0, 5})
}

func TestErrors(t *testing.T) {
	_, err := tensortest.Compare(nil, vector(1))
	check.Fails(t, err, nil, "nil")
	_, err = tensortest.Compare(vector(1), vector(1), tensortest.Tolerance(math.NaN(), 0))
	check.Fails(t, err, nil, "0 or more")

	f := check.Must(registry.Open("../testdata/tensortest/softmax.npz"))
	closed := check.Must(f.Tensor("x"))
	open := tensortest.New(t, make([]float32, 6), 2, 3)
	check.OK(t, f.Close())
	_, err = tensortest.Compare(closed, open)
	check.Fails(t, err, fs.ErrClosed)
	_, err = tensortest.Compare(open, closed)
	check.Fails(t, err, fs.ErrClosed)
}
