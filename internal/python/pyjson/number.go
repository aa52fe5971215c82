package pyjson

import (
	"math"
	"strconv"
)

// NaN returns Python's nan, whose bits differ from those of math.NaN.
func NaN() float64 { return math.Float64frombits(0x7ff8 << 48) }

// shortDigits decimal digits always fit an int64.
const shortDigits = 18

func (p *Parser) number() (any, error) {
	start := p.at
	negative := p.take('-', '-')
	if negative && p.at < len(p.data) && p.data[p.at] == 'I' {
		p.at = start
		return p.word("-Infinity", math.Inf(-1))
	}
	first := p.at
	if !p.take('0', '0') && !p.digits() {
		return nil, p.unexpected("a value")
	}
	whole := p.data[first:p.at]
	if p.take('.', '.') && !p.digits() {
		return nil, p.unexpected("a digit")
	}
	if p.take('e', 'E') {
		p.take('+', '-')
		if !p.digits() {
			return nil, p.unexpected("a digit")
		}
	}
	if p.at > first+len(whole) {
		return Float(string(p.data[start:p.at])), nil
	}
	if len(whole) > shortDigits {
		v, err := Integer(string(whole), 10, negative, p.scope)
		if err != nil {
			return nil, p.wrapErr(err)
		}
		return v, nil
	}
	var n int64
	for _, digit := range whole {
		n = n*10 + int64(digit-'0')
	}
	if negative {
		n = -n
	}
	return n, nil
}

// take skips the next byte if it is one of the two.
func (p *Parser) take(a, b byte) bool {
	if p.at < len(p.data) && (p.data[p.at] == a || p.data[p.at] == b) {
		p.at++
		return true
	}
	return false
}

func (p *Parser) digits() bool {
	start, at := p.at, p.at
	for at < len(p.data) && p.data[at]-'0' <= 9 {
		at++
	}
	p.at = at
	return at > start
}

// Float returns the value of a well-formed decimal. One that is too large is
// infinite, as in Python.
func Float(text string) float64 {
	f, _ := strconv.ParseFloat(text, 64) // only a range error is possible
	return f
}
