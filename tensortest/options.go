package tensortest

import (
	"cmp"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/core/options"
	"github.com/tensorio/tensorio/tensor"
)

// Option changes a comparison.
type Option func(*settings)

type settings struct {
	rtol, atol     *float64 // nil for the default
	ignoreMetadata bool
	equalNaN       bool
	ignoreDType    bool
	update         bool
	codec          []codec.Option
}

func newSettings(opts []Option) (s settings) {
	for _, opt := range opts {
		opt(&s)
	}
	s.codec = append(s.codec, func(o *options.Options) { o.LoadAndSave = true })
	return s
}

// orTolerance fills in the tolerances that were not given.
func (s settings) orTolerance(rtol, atol float64) settings {
	s.rtol = cmp.Or(s.rtol, &rtol)
	s.atol = cmp.Or(s.atol, &atol)
	return s
}

// Tolerance replaces the relative and the absolute tolerance, for integers too.
func Tolerance(rtol, atol float64) Option {
	return func(s *settings) {
		s.rtol = &rtol
		s.atol = &atol
	}
}

// RTol replaces only the relative tolerance.
func RTol(rtol float64) Option { return func(s *settings) { s.rtol = &rtol } }

// ATol replaces only the absolute tolerance.
func ATol(atol float64) Option { return func(s *settings) { s.atol = &atol } }

// IgnoreMetadata has [AssertFiles] and [Match] leave out the files' metadata.
func IgnoreMetadata() Option { return func(s *settings) { s.ignoreMetadata = true } }

// EqualNaN lets a NaN match a NaN.
func EqualNaN() Option { return func(s *settings) { s.equalNaN = true } }

// IgnoreDType lets the dtypes differ. The looser of their tolerances then holds.
func IgnoreDType() Option { return func(s *settings) { s.ignoreDType = true } }

// Update makes [AssertFile] and [AssertTreeFile] first save got as the fixture, if
// update is true. Pass it a flag of your own.
//
// The file keeps its version, compression, metadata and other values, also when
// parallel tests update it, and a tensor keeps its dtype. If any of that would be
// lost, as with MAT 7.3 or YAML with comments, the test fails and the file is untouched.
func Update(update bool) Option { return func(s *settings) { s.update = update } }

// With passes options to the reading and the writing of fixtures.
func With(opts ...codec.Option) Option {
	return func(s *settings) { s.codec = append(s.codec, opts...) }
}

func looserTolerance(a, b *tensor.Tensor) (rtol, atol float64) {
	rtolA, atolA := DefaultTolerance(a.DType())
	rtolB, atolB := DefaultTolerance(b.DType())
	return max(rtolA, rtolB), max(atolA, atolB)
}

// DefaultTolerance returns the tolerances that PyTorch uses for a dtype. They
// are 0 for all but the floats of 16 to 64 bits, the complex dtypes made of
// them, and the quantized and block dtypes.
func DefaultTolerance(d tensor.DType) (rtol, atol float64) {
	switch {
	case d == tensor.BF16:
		return 1.6e-2, 1e-5
	case d == tensor.Float16, d == tensor.Complex32:
		return 1e-3, 1e-5
	case d == tensor.Float32, d == tensor.Complex64, d.Kind() == tensor.KindQuantized, d.Kind() == tensor.KindBlock:
		return 1.3e-6, 1e-5
	case d == tensor.Float64, d == tensor.Complex128:
		return 1e-7, 1e-7
	}
	return 0, 0
}
