package lora

import (
	"math"
	"slices"
	"sync"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/engine/simd"
	"github.com/tensorio/tensorio/tensor"
)

// fits reports whether B @ A, or its transpose, has the shape of w.
func (m *module) fits(w *tensor.Tensor, transposed bool) bool {
	shape := slices.Concat(m.b.Shape()[:1], m.a.Shape()[1:])
	if transposed {
		slices.Reverse(shape)
	}
	return slices.Equal(w.Shape(), shape) && (!transposed || len(shape) == 2 && len(m.b.Shape()) == 2)
}

// addToWeight returns the merged weight. fanInFanOut matters only for a square one, since any other shows its layout.
func (m *module) addToWeight(w *tensor.Tensor, fanInFanOut bool) (*tensor.Tensor, error) {
	transposed := m.embedding || m.fits(w, true) && (fanInFanOut || !m.fits(w, false))
	if !m.fits(w, transposed) {
		return nil, fault.Shape("B of the shape %v and A of the shape %v do not fit a weight of the shape %v", m.b.Shape(), m.a.Shape(), w.Shape())
	}
	s := &sum{base: w, left: m.b, right: m.a, rank: m.a.Shape()[0], scale: m.scale, magnitude: m.magnitude, transposed: transposed}
	if transposed {
		var err error
		if s.left, err = m.a.Permute(1, 0); err != nil {
			return nil, err
		}
		if s.right, err = m.b.Permute(1, 0); err != nil {
			return nil, err
		}
	}
	return s.tensor()
}

func (m *module) addToBias(bias *tensor.Tensor) (*tensor.Tensor, error) {
	if !slices.Equal(bias.Shape(), m.b.Shape()[:1]) {
		return nil, fault.Shape("lora_B's bias of the shape %v does not fit a bias of the shape %v", m.bias.Shape(), bias.Shape())
	}
	return (&sum{base: bias, left: m.bias, right: tensor.Scalar[float32](1), rank: 1, scale: m.scale}).tensor()
}

// sum is base + (left @ right) * scale, where a row of base is all but its first axis.
// With a magnitude, each output is then scaled to have that norm.
type sum struct {
	base, left, right *tensor.Tensor
	magnitude         *tensor.Tensor // may be nil
	rank, columns     int
	scale             float32
	transposed        bool // the outputs are the columns

	mu    sync.Mutex
	norms []float32 // of the columns; they need all rows, so they are kept
}

func (s *sum) tensor() (*tensor.Tensor, error) {
	s.columns = int(s.right.Len() / int64(s.rank))
	inputs := []*tensor.Tensor{s.base, s.left, s.right}
	if s.magnitude != nil {
		inputs = append(inputs, s.magnitude)
	}
	return tensor.Compute(s.base.Shape(), s.columns, s.start, inputs...)
}

func (s *sum) start(p *tensor.Pass) (tensor.Fill[float32], error) {
	fill, err := s.startSum(p)
	if err != nil || s.magnitude == nil || s.base.Len() == 0 {
		return fill, err
	}
	magnitudes, err := readAll(p, s.magnitude)
	if err != nil {
		return nil, err
	}
	if !s.transposed {
		return s.eachRow(fill, func(row []float32, i int64) {
			var squares float64
			for _, x := range row {
				squares += square(x)
			}
			factor := magnitudes[i] / float32(math.Sqrt(squares))
			for j := range row {
				row[j] *= factor
			}
		}), nil
	}
	norms, err := s.columnNorms(p, fill)
	if err != nil {
		return nil, err
	}
	for j, norm := range norms {
		magnitudes[j] /= norm
	}
	return s.eachRow(fill, func(row []float32, _ int64) {
		for j, factor := range magnitudes {
			row[j] *= factor
		}
	}), nil
}

// square is exact, so it does not matter whether a machine fuses it with an addition.
func square(x float32) float64 { return float64(x) * float64(x) }

// startSum returns the Fill of the sum, with no magnitude applied.
func (s *sum) startSum(p *tensor.Pass) (tensor.Fill[float32], error) {
	readBase, err := tensor.Reader[float32](p, s.base)
	if err != nil {
		return nil, err
	}
	readLeft, err := tensor.Reader[float32](p, s.left)
	if err != nil {
		return nil, err
	}
	right, err := readAll(p, s.right)
	if err != nil {
		return nil, err
	}
	return func(dst []float32, first int64) error {
		rows := len(dst) / s.columns
		if err := p.CheckAlloc(4 * int64(rows) * int64(s.rank)); err != nil {
			return err
		}
		left := make([]float32, rows*s.rank)
		if err := readLeft(left, first/int64(s.columns)*int64(s.rank)); err != nil {
			return err
		}
		if err := readBase(dst, first); err != nil {
			return err
		}
		for i := range rows {
			simd.AddProduct(dst[i*s.columns:][:s.columns], left[i*s.rank:][:s.rank], right, s.scale)
		}
		return nil
	}, nil
}

// eachRow returns a Fill that calls visit with each row that fill has made, and its number.
func (s *sum) eachRow(fill tensor.Fill[float32], visit func(row []float32, i int64)) tensor.Fill[float32] {
	return func(dst []float32, first int64) error {
		if err := fill(dst, first); err != nil {
			return err
		}
		for i := range len(dst) / s.columns {
			visit(dst[i*s.columns:][:s.columns], first/int64(s.columns)+int64(i))
		}
		return nil
	}
}

// columnNorms goes through the rows in order, so that the result does not depend on the number of cores.
func (s *sum) columnNorms(p *tensor.Pass, fill tensor.Fill[float32]) ([]float32, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.norms != nil {
		return s.norms, nil
	}
	const tileElements = 1 << 18
	total := s.base.Len()
	step := min(int64(max(tileElements/s.columns, 1)*s.columns), total)
	if err := p.CheckAlloc(4*step + 12*int64(s.columns)); err != nil {
		return nil, err
	}
	tile, squares := make([]float32, step), make([]float64, s.columns)
	add := s.eachRow(fill, func(row []float32, _ int64) {
		for j, x := range row {
			squares[j] += square(x)
		}
	})
	for first := int64(0); first < total; first += step {
		if err := p.Context().Err(); err != nil {
			return nil, err
		}
		if err := add(tile[:min(step, total-first)], first); err != nil {
			return nil, err
		}
	}
	s.norms = make([]float32, s.columns)
	for j := range squares {
		s.norms[j] = float32(math.Sqrt(squares[j]))
	}
	return s.norms, nil
}

func readAll(p *tensor.Pass, t *tensor.Tensor) ([]float32, error) {
	if err := p.CheckAlloc(4 * t.Len()); err != nil {
		return nil, err
	}
	read, err := tensor.Reader[float32](p, t)
	if err != nil {
		return nil, err
	}
	values := make([]float32, t.Len())
	return values, read(values, 0)
}
