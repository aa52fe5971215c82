package arrayprint

import (
	"fmt"
	"math"
	"math/big"
	"strconv"
	"strings"
	"time"

	"github.com/tensorio/tensorio/tensor"
)

// unit is one of NumPy's units of time.
type unit struct {
	name    string
	seconds int64  // 0 for years and months
	digits  int    // of a fraction of a second
	layout  string // of what follows the year
}

const toSeconds = "-01-02T15:04:05"

var units = map[string]unit{
	"Y":  {"years", 0, 0, ""},
	"M":  {"months", 0, 0, "-01"},
	"W":  {"weeks", 7 * 86400, 0, "-01-02"},
	"D":  {"days", 86400, 0, "-01-02"},
	"h":  {"hours", 3600, 0, "-01-02T15"},
	"m":  {"minutes", 60, 0, "-01-02T15:04"},
	"s":  {"seconds", 1, 0, toSeconds},
	"ms": {"milliseconds", 1, 3, toSeconds},
	"us": {"microseconds", 1, 6, toSeconds},
	"ns": {"nanoseconds", 1, 9, toSeconds},
	"ps": {"picoseconds", 1, 12, toSeconds},
	"fs": {"femtoseconds", 1, 15, toSeconds},
	"as": {"attoseconds", 1, 18, toSeconds},
	"":   {"generic time units", 1, 0, toSeconds},
}

// unitOf takes apart a dtype such as "timedelta64[10ms]".
func unitOf(d tensor.DType) (u unit, multiple *big.Int) {
	_, text, _ := strings.Cut(strings.TrimSuffix(d.String(), "]"), "[")
	name := strings.TrimLeft(text, "0123456789")
	n, _ := strconv.ParseInt(strings.TrimSuffix(text, name), 10, 64)
	return units[name], big.NewInt(max(n, 1))
}

func times(t *tensor.Tensor) ([]string, error) {
	raw, err := t.Reinterpret(tensor.Int64)
	if err != nil {
		return nil, err
	}
	counts, err := tensor.Values[int64](raw)
	u, multiple := unitOf(t.DType())
	return alignRight(each(counts, func(count int64) string {
		switch {
		case count == math.MinInt64:
			return "'NaT'"
		case t.DType().Kind() == tensor.KindTimeDelta:
			return fmt.Sprint(count)
		}
		return "'" + u.date(new(big.Int).Mul(big.NewInt(count), multiple)) + "'"
	})), err
}

// date works in the calendar's cycles of 400 years, since NumPy's range is wider than Go's.
func (u unit) date(count *big.Int) string {
	divide := func(by int64) int64 {
		_, rest := count.DivMod(count, big.NewInt(by), new(big.Int))
		return rest.Int64()
	}
	at := time.Unix(0, 0).UTC()
	fraction := ""
	if u.digits > 0 {
		fraction = fmt.Sprintf(".%0*d", u.digits, divide(int64(math.Pow10(u.digits))))
	}
	switch u.name {
	case "years":
		at = at.AddDate(int(divide(400)), 0, 0)
	case "months":
		at = at.AddDate(0, int(divide(400*12)), 0)
	default:
		const cycle = 146097 * 86400
		at = time.Unix(divide(cycle/u.seconds)*u.seconds, 0).UTC()
	}
	year := count.Add(count.Mul(count, big.NewInt(400)), big.NewInt(int64(at.Year())))
	return fmt.Sprintf("%04d%s%s", year, at.Format(u.layout), fraction)
}

// timeScalar appends the unit to a timedelta.
func timeScalar(word string, d tensor.DType) string {
	count, ok := new(big.Int).SetString(word, 10)
	if !ok || d.Kind() == tensor.KindDateTime {
		return word
	}
	u, multiple := unitOf(d)
	return fmt.Sprint(count.Mul(count, multiple), " ", u.name)
}
