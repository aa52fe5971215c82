package budget

import (
	"math"
	"sync"
	"testing"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/limit"
	"github.com/tensorio/tensorio/internal/test/check"
)

func within(given limit.Limits) *Budget {
	limits := limit.Default
	limits.Override(given)
	return new(New(&limits))
}

func TestReserveAddsUpAndReleaseUndoes(t *testing.T) {
	b := within(limit.Limits{Memory: 100})
	check.OK(t, b.Reserve(60))
	b.Release(20)
	check.OK(t, b.Reserve(60))
	check.Equal(t, b.Used(), 100)
	check.Fails(t, b.Reserve(1), fault.ErrLimit, "101 bytes", "codec.Limits.Memory")
}

func TestCheckAllocRecordsNothing(t *testing.T) {
	b := within(limit.Limits{Memory: 100})
	check.OK(t, b.Reserve(60))
	check.OK(t, b.CheckAlloc(40))
	check.Fails(t, b.CheckAlloc(41), fault.ErrLimit)
	check.Equal(t, b.Used(), 60)
}

func TestValuesCountAgainstBothLimits(t *testing.T) {
	b := within(limit.Limits{Values: 3})
	check.OK(t, b.CountValues(3))
	check.Equal(t, b.Used(), 3*Value)
	check.Fails(t, b.CountValues(1), fault.ErrLimit, "codec.Limits.Values")
	check.Fails(t, within(limit.Limits{Memory: Value}).CountValues(2), fault.ErrLimit, "codec.Limits.Memory")
}

func TestNoCountWrapsAround(t *testing.T) {
	b := within(limit.Limits{Memory: 100, Values: 10})
	check.OK(t, b.CountValues(1))
	check.Fails(t, b.CountValues(-1), fault.ErrDamaged, "negative")
	check.Fails(t, b.Reserve(-1), fault.ErrLimit)
	check.Fails(t, b.CheckAlloc(math.MaxInt64), fault.ErrLimit)
	check.Equal(t, b.Used(), Value)
	for range 3 {
		check.Fails(t, b.CountValues(math.MaxInt64), fault.ErrLimit)
	}
}

func TestInnerBudgetsShareTheOuterCounts(t *testing.T) {
	const workers, steps = 4, 1000
	outer, middle := within(limit.Limits{}), within(limit.Limits{})
	middle.CountIn(outer)
	var running sync.WaitGroup
	for range workers {
		inner := within(limit.Limits{})
		inner.CountIn(middle)
		running.Go(func() {
			for range steps {
				check.Equal(t, inner.Reserve(1), nil)
			}
		})
	}
	running.Wait()
	check.Equal(t, outer.Used(), workers*steps)
}

func TestClaimsMustFitTheCompressedFile(t *testing.T) {
	b := within(limit.Limits{})
	check.OK(t, b.CheckClaim(math.MaxInt64))
	b.InflatedFrom(10, &limit.Limits{ExpandedBytes: 50, ExpansionRatio: 10})
	check.OK(t, b.CheckClaim(100))
	check.Fails(t, b.CheckClaim(101), fault.ErrLimit, "codec.Limits.ExpandedBytes")
}
