package pyjson

import (
	"bytes"
	"math"
	"math/big"
	"strings"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/limit"
	"github.com/tensorio/tensorio/internal/core/saturate"
	"github.com/tensorio/tensorio/internal/core/scope"
)

// Integer returns the int64 or *big.Int of well-formed digits in a base up to 62.
func Integer(digits string, base int, negative bool, sc *scope.Scope) (any, error) {
	if err := CheckDigits(len(digits), &sc.Limits); err != nil {
		return nil, err
	}
	c := converter{base: base, powers: map[int]*big.Int{}, scope: sc}
	n := c.join(digits)
	if c.err != nil {
		return nil, c.err
	}
	if negative {
		n.Neg(n)
	}
	if n.IsInt64() {
		return n.Int64(), nil
	}
	return n, nil
}

// digitRun is the number of digits up to which a conversion's cost is about linear.
const digitRun = 256

// CheckDigits bounds the length of an integer, because no conversion between
// binary and decimal takes linear time.
func CheckDigits(digits int, limits *limit.Limits) error {
	if runs := int64(digits / digitRun); saturate.Mul(runs, runs) > limits.Values {
		return fault.Limit("Values", limits.Values, "an integer of %d digits, which counts as %d values,", digits, saturate.Mul(runs, runs))
	}
	return nil
}

// AppendInteger appends n in decimal. It refuses what Integer would.
func AppendInteger(b []byte, n *big.Int, sc *scope.Scope) ([]byte, error) {
	digits := int(float64(n.BitLen())*math.Log10(2)) + 1 // or one too many
	if err := CheckDigits(digits, &sc.Limits); err != nil {
		return b, err
	}
	if digits <= quickDigits {
		return n.Append(b, 10), nil
	}
	if n.Sign() < 0 {
		b = append(b, '-')
	}
	c := converter{base: 10, powers: map[int]*big.Int{}, scope: sc}
	text := c.split(nil, new(big.Int).Abs(n), digits+1)
	return append(b, bytes.TrimLeft(text, "0")...), c.err
}

// quickDigits is the most digits that are written without a look at the context.
const quickDigits = 1 << 15

// converter converts by halves, since SetString takes quadratic time and Append cannot be stopped.
type converter struct {
	base   int
	powers map[int]*big.Int
	scope  *scope.Scope
	err    error
}

func (c *converter) stopped() bool {
	if c.err == nil {
		c.err = c.scope.Canceled()
	}
	return c.err != nil
}

func (c *converter) power(exponent int) *big.Int {
	if c.powers[exponent] == nil {
		c.powers[exponent] = new(big.Int).Exp(big.NewInt(int64(c.base)), big.NewInt(int64(exponent)), nil)
	}
	return c.powers[exponent]
}

func (c *converter) join(digits string) *big.Int {
	if len(digits) <= digitRun {
		n := new(big.Int)
		n.SetString(digits, c.base)
		return n
	}
	low := len(digits) / 2
	n := c.join(digits[:len(digits)-low])
	if c.stopped() {
		return n
	}
	n.Mul(n, c.power(low))
	return n.Add(n, c.join(digits[len(digits)-low:]))
}

// split appends n, with zeros in front to make the given number of digits.
func (c *converter) split(b []byte, n *big.Int, digits int) []byte {
	if c.stopped() {
		return b
	}
	if digits <= quickDigits {
		text := n.Text(c.base)
		return append(append(b, strings.Repeat("0", digits-len(text))...), text...)
	}
	low := digits / 2
	divisor := c.power(low)
	if c.stopped() {
		return b
	}
	high, rest := new(big.Int).QuoRem(n, divisor, new(big.Int))
	return c.split(c.split(b, high, digits-low), rest, low)
}
