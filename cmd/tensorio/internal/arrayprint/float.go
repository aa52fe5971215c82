package arrayprint

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/x448/float16"

	"github.com/tensorio/tensorio/tensor"
)

// decimals is the most digits after the point in an array.
const decimals = 8

// precision is a floating type, by its bits.
type precision int

func precisionOf(d tensor.DType) precision {
	switch {
	case d == tensor.Float16:
		return 16
	case d.Size() <= 4 && d.Kind() != tensor.KindInt && d.Kind() != tensor.KindUint, d == tensor.Complex64:
		return 32
	}
	return 64
}

// round gives the result that arithmetic in this precision would.
func (p precision) round(v float64) float64 {
	switch p {
	case 16:
		return float64(float16.Fromfloat32(float32(v)).Float32())
	case 32:
		return float64(float32(v))
	}
	return v
}

// exponentFrom returns the magnitude from which NumPy prints an exponent. For float64 the caller gives it.
func (p precision) exponentFrom(forFloat64 float64) float64 {
	switch p {
	case 16:
		return 1e3
	case 32:
		return 1e6
	}
	return forFloat64
}

// shortest is strconv.FormatFloat with the fewest digits that tell v from its neighbours.
func (p precision) shortest(v float64, verb byte) string {
	if p != 16 {
		return strconv.FormatFloat(v, verb, -1, int(p))
	}
	for digits := 0; ; digits++ {
		// Above a power of two the gap is wider, so the decimal on that side may do when the nearest does not.
		for _, near := range []float64{v, v * (1 + 1.0/4096)} {
			short, _ := strconv.ParseFloat(strconv.FormatFloat(near, 'e', digits, 64), 64)
			if p.round(short) == v {
				return strconv.FormatFloat(short, verb, -1, 64)
			}
		}
	}
}

// parts is a finite number's text.
type parts struct{ whole, fraction, exponent string }

func split(text string) (n parts) {
	text, n.exponent, _ = strings.Cut(text, "e")
	n.whole, n.fraction, _ = strings.Cut(text, ".")
	return n
}

func isFinite(v float64) bool { return !math.IsNaN(v) && !math.IsInf(v, 0) }

// signed puts plus before a text that has no minus.
func signed(text, plus string) string {
	if text[0] == '-' {
		return text
	}
	return plus + text
}

func nonFinite(v float64) string {
	return strings.ToLower(strings.TrimPrefix(fmt.Sprint(v), "+"))
}

func (p precision) needsExponents(values []float64) bool {
	least, most := math.Inf(1), 0.0
	for _, v := range values {
		if v != 0 && isFinite(v) {
			least, most = min(least, math.Abs(v)), max(most, math.Abs(v))
		}
	}
	return most >= p.exponentFrom(1e8) || least < p.round(1e-4) || p.round(most/least) > 1000
}

// column formats values with their decimal points aligned.
func (p precision) column(values []float64, plus string) []string {
	verb := byte('f')
	if p.needsExponents(values) {
		verb = 'e'
	}
	numbers := make([]parts, len(values))
	var whole, fraction, exponent int // widths
	for i, v := range values {
		if !isFinite(v) {
			continue
		}
		n := split(p.shortest(v, verb))
		if len(n.fraction) > decimals {
			n = split(strconv.FormatFloat(v, verb, decimals, 64))
			n.fraction = strings.TrimRight(n.fraction, "0")
		}
		numbers[i] = n
		whole = max(whole, len(signed(n.whole, plus)))
		fraction = max(fraction, len(n.fraction))
		exponent = max(exponent, len(n.exponent))
	}
	width := whole + 1 + fraction
	if verb == 'e' {
		width += 1 + exponent
	}
	if slices.ContainsFunc(values, func(v float64) bool { return !isFinite(v) }) {
		width = max(width, len(plus+"nan"))
	}
	if slices.Contains(values, math.Inf(-1)) {
		width = max(width, len("-inf"))
	}
	formatted := make([]string, len(values))
	for i, n := range numbers {
		text := fmt.Sprintf("%s.%-*s", n.whole, fraction, n.fraction)
		if v := values[i]; !isFinite(v) {
			text = nonFinite(v)
		} else if verb == 'e' {
			if len(n.fraction) < fraction {
				n = split(strconv.FormatFloat(v, 'e', fraction, 64)) // true digits fill the column, not zeros
			}
			text = fmt.Sprintf("%s.%se%c%0*s", n.whole, n.fraction, n.exponent[0], exponent-1, n.exponent[1:])
		}
		formatted[i] = fmt.Sprintf("%*s", width, signed(text, plus))
	}
	return formatted
}

func (p precision) complexColumn(values []complex128) []string {
	formatted := p.column(each(values, func(z complex128) float64 { return real(z) }), "")
	for i, word := range p.column(each(values, func(z complex128) float64 { return imag(z) }), "+") {
		end := len(strings.TrimRight(word, " "))
		formatted[i] += word[:end] + "j" + word[end:]
	}
	return formatted
}

// Float formats a scalar, with no more digits than its dtype has.
func Float(v float64, d tensor.DType) string {
	text := precisionOf(d).scalar(v)
	if !strings.ContainsAny(text, ".en") {
		text += ".0"
	}
	return text
}

func (p precision) scalar(v float64) string {
	switch size := math.Abs(v); {
	case !isFinite(v):
		return nonFinite(v)
	case size == 0 || size >= 1e-4 && size < p.exponentFrom(1e16):
		return p.shortest(v, 'f')
	}
	return p.shortest(v, 'e')
}

func (p precision) complexScalar(z complex128) string {
	if real(z) == 0 && !math.Signbit(real(z)) {
		return p.scalar(imag(z)) + "j"
	}
	return "(" + p.scalar(real(z)) + signed(p.scalar(imag(z)), "+") + "j)"
}
