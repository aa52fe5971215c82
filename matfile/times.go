package matfile

import (
	"encoding/binary"
	"math"
	"time"

	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/internal/engine/mem"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
)

const (
	datetimeType dtype.Type = "datetime64[us]"
	durationType dtype.Type = "timedelta64[us]"

	notATime  = math.MinInt64
	maxMicros = 1<<63 - 1<<20 // leaves room for a fraction of a millisecond
)

// datetime is in UTC if it has a zone, and otherwise in no zone.
func (r *resolver) datetime(properties *nested.Dict) (any, bool) {
	times, ok := r.times(field(properties, "data"), datetimeType, datetimeMicros)
	if zone, _ := field(properties, "tz").(string); ok && zone != "" {
		r.zones[times] = zone
	}
	return times, ok
}

// datetimeMicros adds the imaginary part, which has the digits that the real one has no room for.
// It rounds to nanoseconds, and then drops those as NumPy does.
func datetimeMicros(millis complex128) int64 {
	whole, fraction := math.Modf(real(millis))
	rest := math.Floor(math.Round((fraction+imag(millis))*1e6) / 1e3)
	if !fitsMicros(math.Abs(whole*1e3) + math.Abs(rest)) {
		return notATime
	}
	return int64(whole)*1e3 + int64(rest)
}

func durationMicros(millis complex128) int64 { return offsetBy(0, real(millis)*1e3) }

// offsetBy returns start plus micros, rounded.
func offsetBy(start int64, micros float64) int64 {
	if start == notATime || !fitsMicros(micros) || !fitsMicros(float64(start)+micros) {
		return notATime
	}
	return start + int64(math.RoundToEven(micros))
}

// fitsMicros is false for NaN, and for the infinities, which NumPy's dates do not have.
func fitsMicros(x float64) bool { return math.Abs(x) < maxMicros }

// times returns a tensor that converts milliseconds when it is read.
func (r *values) times(millis any, t dtype.Type, micros func(complex128) int64) (*tensor.Tensor, bool) {
	if arrayOf(millis) == nil {
		return nil, false
	}
	in, err := arrayOf(millis).Convert(dtype.Complex128)
	if r.Fail(fault.AsDamaged(err)) {
		return nil, false
	}
	return r.computed(t, in.Shape(), []*array.Array{in}, func(p *array.Pass) (func([]byte, int64) error, error) {
		read, err := p.Open(in, dtype.Native)
		return func(dst []byte, first int64) error {
			stored := make([]complex128, len(dst)/8)
			err := read(mem.Bytes(stored), first)
			fillTimes(dst, func(i int) int64 { return micros(stored[i]) })
			return err
		}, err
	}), true
}

func (r *values) computed(t dtype.Type, shape []int, inputs []*array.Array, start func(*array.Pass) (func([]byte, int64) error, error)) *tensor.Tensor {
	a, err := array.Computed(array.Computation{DType: t, Order: dtype.Native, Shape: shape, Unit: 1, Inputs: inputs, Start: start})
	r.Fail(err)
	return tensorOf(a)
}

func fillTimes(dst []byte, at func(i int) int64) {
	for i := range len(dst) / 8 {
		binary.NativeEndian.PutUint64(dst[8*i:], uint64(at(i)))
	}
}

// rowTimes returns the time of each row of a timetable, which stores regular ones as a
// struct of a start and a step. That struct is the result if the times cannot be worked out.
func (r *resolver) rowTimes(stored, count any) any {
	t, _ := field(stored, "origin").(*tensor.Tensor)
	origin := (*array.Array)(t)
	if origin == nil || origin.Count() != 1 || origin.DType() != datetimeType && origin.DType() != durationType {
		return stored
	}
	rows, err := array.Dim(scalar[int64](&r.values, count, dtype.Int64))
	r.Fail(err)
	b, err := origin.Bytes(dtype.Native)
	if r.Fail(err) {
		return nil
	}
	at := r.progression(int64(binary.NativeEndian.Uint64(b)), stored, r.zones[t])
	if at == nil || r.Failed() {
		return stored
	}
	return r.computed(origin.DType(), []int{rows, 1}, []*array.Array{origin}, func(*array.Pass) (func([]byte, int64) error, error) {
		return func(dst []byte, first int64) error {
			fillTimes(dst, func(i int) int64 { return at(first + int64(i)) })
			return nil
		}, nil
	})
}

// progression returns a function that gives the time of a row, or nil if the zone is needed and unknown.
func (r *values) progression(start int64, regular any, zoneName string) func(row int64) int64 {
	step, isCalendar := field(regular, "stepSize").(*nested.Object)
	if !isCalendar || start == notATime { // by the rate, since the step has been rounded
		rate := scalar[float64](r, field(regular, "sampleRate"), dtype.Float64)
		return func(row int64) int64 { return offsetBy(start, float64(row)*1e6/rate) }
	}
	zone, err := time.LoadLocation(zoneName)
	if err != nil {
		return nil
	}
	parts := field(step.State, "components")
	months := scalar[float64](r, field(parts, "months"), dtype.Float64)
	days := scalar[float64](r, field(parts, "days"), dtype.Float64)
	millis := scalar[float64](r, field(parts, "millis"), dtype.Float64)
	return func(row int64) int64 {
		const maxSteps = 1 << 20 // months or days; more could overflow
		n := float64(row)
		if math.Abs(n*months)+math.Abs(n*days) < maxSteps {
			return offsetBy(addDate(time.UnixMicro(start).In(zone), int(n*months), int(n*days)).UnixMicro(), n*millis*1e3)
		}
		return notATime
	}
}

// addDate stops at the end of a shorter month, as MATLAB does. AddDate alone would go on into the next.
func addDate(t time.Time, months, days int) time.Time {
	lastDay := time.Date(t.Year(), t.Month()+time.Month(months)+1, 0, 0, 0, 0, 0, time.UTC).Day()
	return t.AddDate(0, months, days-max(0, t.Day()-lastDay))
}
