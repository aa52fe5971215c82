package tensortest_test

import (
	"fmt"
	"log"
	"math"
	"slices"
	"testing"

	"github.com/tensorio/tensorio/tensor"
	"github.com/tensorio/tensorio/tensortest"
)

// softmax is the code under test.
func softmax(x []float32, columns int) (y []float32) {
	for row := range slices.Chunk(x, columns) {
		sum := 0.0
		for _, v := range row {
			sum += math.Exp(float64(v))
		}
		for _, v := range row {
			y = append(y, float32(math.Exp(float64(v))/sum))
		}
	}
	return y
}

func TestSoftmax(t *testing.T) {
	const fixture = "../testdata/tensortest/softmax.npz"
	x := tensortest.Values[float32](t, fixture, "x")
	got := tensortest.New(t, softmax(x, 3), 2, 3)
	tensortest.AssertFile(t, got, fixture, "y")
}

// printer stands in for a *testing.T.
type printer struct{ testing.TB }

func (printer) Helper()                           {}
func (printer) Errorf(format string, args ...any) { fmt.Printf(format+"\n", args...) }

func ExampleAssertClose() {
	var t printer
	got := tensortest.New(t, []float32{1, 2, 3.5, 4}, 2, 2)
	want := tensortest.New(t, []float32{1, 2, 3, 4}, 2, 2)
	tensortest.AssertClose(t, got, want, tensortest.Tolerance(1e-3, 0))
	// Output:
	// 1 of 4 elements differ (25%) with rtol 0.001 and atol 0
	// largest absolute error 0.5 at [1, 0]: got 3.5, want 3
	// largest relative error 0.167 at [1, 0]: got 3.5, want 3
}

func ExampleAssertFile() {
	var t printer
	got := tensortest.New(t, []float32{1, 2, 3, 0, 0, -1})
	tensortest.AssertFile(t, got, "../testdata/tensortest/softmax.npz", "x")
	// Output:
	// ../testdata/tensortest/softmax.npz: "x": shapes differ: got [6], want [2, 3]
}

func ExampleCompare() {
	got, want := tensor.Scalar(float32(0.1)), tensor.Scalar(0.1)
	c, err := tensortest.Compare(got, want, tensortest.IgnoreDType())
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%t %.2g\n", c.OK(), c.Worst.Absolute)
	// Output: true 1.5e-09
}
