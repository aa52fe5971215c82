package simd

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestAddProductRoundsEveryStep(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	floats := func(n int) []float32 {
		values := make([]float32, n)
		for i := range values {
			values[i] = float32(random.NormFloat64())
		}
		return values
	}
	const scale = float32(1.7)
	for _, columns := range []int{0, 1, 7, 63, 64, 65, 128, 199} {
		for _, rank := range []int{0, 1, 2, 17} {
			before, row, matrix := floats(columns+1), floats(rank), floats(rank*columns)
			got := slices.Clone(before)
			AddProduct(got[:columns], row, matrix, scale)
			for j, want := range before {
				if j < columns { // the last element must stay
					var sum float32
					for k := range row {
						sum += float32(row[k] * matrix[k*columns+j])
					}
					want += float32(sum * scale)
				}
				if math.Float32bits(got[j]) != math.Float32bits(want) {
					t.Fatalf("rank %d, column %d of %d: got %v, want %v", rank, j, columns, got[j], want)
				}
			}
		}
	}
}
