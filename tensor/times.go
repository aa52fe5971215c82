package tensor

import (
	"encoding/binary"
	"math"
	"math/big"
	"time"

	"github.com/tensorio/tensorio/internal/core/budget"
	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/core/fault"
)

// NaT is what [Durations] gives for NumPy's "not a time".
const NaT = time.Duration(math.MinInt64)

// Times returns the elements of a datetime64 tensor, in row-major order and in
// UTC. "Not a time" becomes the zero Time. An instant that a Time cannot hold
// exactly is an error; [Tensor.Reinterpret] as [Int64] gives the raw counts.
func Times(t *Tensor) ([]time.Time, error) {
	return fromTicks(t, dtype.DateTime, "dates", time.Time{}, tick.time)
}

// Durations returns the elements of a timedelta64 tensor, in row-major order.
// A span that a Duration cannot hold exactly, such as a month, is an error.
func Durations(t *Tensor) ([]time.Duration, error) {
	return fromTicks(t, dtype.TimeDelta, "time spans", NaT, tick.duration)
}

func fromTicks[T any](t *Tensor, kind dtype.Kind, what string, nat T, convert func(tick, int64) (T, bool)) ([]T, error) {
	a := t.array()
	data, err := readKind(a, budget.Time, what, kind)
	if err != nil {
		return nil, err
	}
	step := tickOf(a.DType())
	values := make([]T, a.Count())
	for i := range values {
		n := int64(binary.LittleEndian.Uint64(data[8*i:]))
		value, ok := nat, true
		if n != int64(NaT) {
			value, ok = convert(step, n)
		}
		if !ok {
			return nil, fault.Type("element %d is %d in %s, which a %T cannot hold exactly", i, n, a.DType(), nat)
		}
		values[i] = value
	}
	return values, nil
}

// tick is the length of one step: months, or a fraction of nanoseconds, or unknown.
type tick struct {
	months        int64
	nanos, divide *big.Int
}

var (
	nanosIn = map[string]time.Duration{
		"W": 7 * 24 * time.Hour, "D": 24 * time.Hour, "h": time.Hour, "m": time.Minute,
		"s": time.Second, "ms": time.Millisecond, "us": time.Microsecond, "ns": 1, "ps": 1, "fs": 1, "as": 1,
	}
	inNano   = map[string]int64{"ps": 1e3, "fs": 1e6, "as": 1e9}
	monthsIn = map[string]int64{"Y": 12, "M": 1}
)

func tickOf(t dtype.Type) tick {
	count, unit := t.Tick()
	nanos, ok := nanosIn[unit]
	if !ok {
		return tick{months: count * monthsIn[unit]}
	}
	return tick{nanos: new(big.Int).Mul(big.NewInt(count), big.NewInt(int64(nanos))), divide: big.NewInt(max(inNano[unit], 1))}
}

func (t tick) nanoseconds(n int64) (*big.Int, bool) {
	nanos := big.NewInt(n)
	if t.nanos == nil {
		return nanos, false
	}
	nanos, rest := nanos.QuoRem(nanos.Mul(nanos, t.nanos), t.divide, new(big.Int))
	return nanos, rest.Sign() == 0
}

func (t tick) duration(n int64) (time.Duration, bool) {
	nanos, ok := t.nanoseconds(n)
	return time.Duration(nanos.Int64()), ok && nanos.IsInt64() && nanos.Int64() != int64(NaT)
}

func (t tick) time(n int64) (time.Time, bool) {
	if t.months != 0 {
		most := math.MaxInt32 / 2 / t.months
		return time.Date(1970, time.January+time.Month(n*t.months), 1, 0, 0, 0, 0, time.UTC), -most <= n && n <= most
	}
	nanos, ok := t.nanoseconds(n)
	seconds, rest := nanos.QuoRem(nanos, big.NewInt(1e9), new(big.Int))
	const secondBits = 55 // a billion years
	return time.Unix(seconds.Int64(), rest.Int64()).UTC(), ok && seconds.BitLen() <= secondBits
}

// FromTimes returns a tensor of datetime64[ns], which spans the years 1678 to
// 2262. The zero Time becomes "not a time". No shape means a vector.
func FromTimes(values []time.Time, shape ...int) (*Tensor, error) {
	ticks := make([]int64, len(values))
	for i, v := range values {
		ticks[i] = v.UnixNano()
		if v.IsZero() {
			ticks[i] = int64(NaT)
		} else if !time.Unix(0, ticks[i]).Equal(v) || ticks[i] == int64(NaT) {
			return nil, fault.Type("element %d is %v, which datetime64[ns] cannot hold", i, v)
		}
	}
	t, err := New(ticks, shape...)
	if err != nil {
		return nil, err
	}
	return t.Reinterpret("datetime64[ns]")
}
