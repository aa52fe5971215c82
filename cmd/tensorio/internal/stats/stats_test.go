package stats

import (
	"math"
	"testing"

	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/tensor"
)

func summary[T tensor.Element](values ...T) Summary {
	return check.Must(Summarize(check.Must(tensor.New(values)), func() {}))
}

func TestExtremes(t *testing.T) {
	const most = math.MaxFloat64
	s := summary(most, most, -most, -most)
	check.Equal(t, []float64{s.Mean, s.Std}, []float64{0, most})
	check.Equal(t, s.Histogram.Counts, []int64{2, 0, 0, 0, 0, 0, 0, 0, 0, 2})
	check.Equal(t, summary[uint64](math.MaxUint64, 1<<63+1).Least, any(uint64(1<<63+1)))
	check.Equal(t, summary(math.NaN(), math.Inf(1)), Summary{NaN: 1, Inf: 1})
	check.Equal(t, summary(3+4i, 0).Max, 5)
	for _, s := range []Summary{s, summary(0, math.SmallestNonzeroFloat64), summary(1, 1+0x1p-52)} {
		check.AtMost(t, len(s.Histogram.String()), 999)
	}
}

func TestSmallIntegersGetABinEach(t *testing.T) {
	check.Equal(t, summary(-1, 1, 1, 2).Histogram.Counts, []int64{1, 0, 2, 1})
}
