package pandas

import (
	"fmt"
	"math/big"
	"strings"
	"time"

	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
)

// Labels returns the labels of an index's values, which are a tensor or a list. A date is its text.
func (b *Builder) Labels(values any) []any {
	if periods, ok := values.(*nested.Dict); ok {
		values, _ = periods.Get(ordinalsKey)
	}
	t, isTensor := values.(*tensor.Tensor)
	if !isTensor {
		items, ok := nested.Items(values)
		if !b.Expect(ok) || !b.work(len(items)) {
			return nil
		}
		return items
	}
	if !b.countItems(t.Len()) {
		return nil
	}
	switch t.DType().Kind() {
	case tensor.KindFloat:
		return convertAll(valuesOf[float64](b, t), func(x float64) any { return x })
	case tensor.KindBool:
		return convertAll(valuesOf[bool](b, t), func(x bool) any { return x })
	case tensor.KindUint:
		return convertAll(valuesOf[uint64](b, t), func(x uint64) any { return new(big.Int).SetUint64(x) })
	case tensor.KindDateTime:
		times, err := tensor.Times(t)
		b.Expect(err == nil)
		return convertAll(times, func(at time.Time) any { return spellTime(at, t.DType()) })
	case tensor.KindTimeDelta:
		spans, err := tensor.Durations(t)
		b.Expect(err == nil)
		return convertAll(spans, func(span time.Duration) any { return spellDuration(span) })
	}
	return convertAll(b.Integers(t), func(x int64) any { return x })
}

func convertAll[T any](values []T, convert func(T) any) []any {
	converted := make([]any, len(values))
	for i, v := range values {
		converted[i] = convert(v)
	}
	return converted
}

// AddLevel extends the labels of a MultiIndex, which are tuples, by the one of a level that each code picks.
func (b *Builder) AddLevel(labels, level []any, codes []int64) {
	if !b.Expect(len(codes) == len(labels)) || !b.countItems(int64(len(codes))) {
		return
	}
	for i, code := range codes {
		if !b.Expect(code >= 0 && code < int64(len(level))) {
			return
		}
		upper, _ := labels[i].(nested.Tuple)
		labels[i] = append(upper, level[code])
	}
}

// nameOf returns a label as a key, with dots between its levels, if it has a spelling.
func nameOf(label any) (name string, ok bool) {
	levels, isTuple := label.(nested.Tuple)
	if !isTuple {
		return spell(label)
	}
	var joined strings.Builder
	for _, level := range levels {
		part, ok := spell(level)
		if !ok || joined.Len() > maxName {
			return "", false
		}
		if part != "" && joined.Len() > 0 {
			joined.WriteByte('.')
		}
		joined.WriteString(part)
	}
	return joined.String(), true
}

// maxName bounds the work on a label whose many levels share one long string.
const maxName = 1 << 20

func spell(label any) (string, bool) {
	switch label := label.(type) {
	case string:
		return label, true
	case int64, *big.Int, float64, bool, nil:
		return nested.Repr(label), true
	case *nested.Object:
		return spellTimestamp(label)
	}
	return "", false
}

// spellTimestamp reads the call _unpickle_timestamp(ticks, freq, zone, unit). Before pandas 2 it has no unit.
func spellTimestamp(o *nested.Object) (string, bool) {
	if o.Class.Name != "_unpickle_timestamp" || len(o.Args) < 3 {
		return "", false
	}
	ticks, ok := o.Args[0].(int64)
	at := time.Unix(0, ticks)
	switch unit, _ := o.Args[len(o.Args)-1].(int64); unit { // as NumPy numbers them
	case 7:
		at = time.Unix(ticks, 0)
	case 8:
		at = time.UnixMilli(ticks)
	case 9:
		at = time.UnixMicro(ticks)
	}
	return spellTime(at.UTC(), ""), ok
}

const fraction = ".999999999" // of a second, if there is one

func spellTime(at time.Time, d tensor.DType) string {
	switch d {
	case "datetime64[Y]":
		return at.Format("2006")
	case "datetime64[3M]":
		return fmt.Sprintf("%dQ%d", at.Year(), (at.Month()+2)/3)
	case "datetime64[M]":
		return at.Format("2006-01")
	}
	return strings.TrimSuffix(at.Format(time.DateTime+fraction), " 00:00:00")
}

// spellDuration writes a span as pandas does.
func spellDuration(span time.Duration) string {
	const day = 24 * time.Hour
	days, rest, sign := span/day, span%day, ""
	if rest < 0 {
		days, rest = days-1, rest+day
	}
	if days < 0 {
		sign = "+"
	}
	return fmt.Sprintf("%d days %s%s", int64(days), sign, time.Time{}.Add(rest).Format(time.TimeOnly+fraction))
}
