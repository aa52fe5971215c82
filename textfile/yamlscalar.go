package textfile

import (
	"encoding/base64"
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/lazy"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/python/pyjson"
	"github.com/tensorio/tensorio/internal/python/pytime"
)

const (
	nullTag   = "!!null"
	boolTag   = "!!bool"
	intTag    = "!!int"
	floatTag  = "!!float"
	stringTag = "!!str"
	binaryTag = "!!binary"
	timeTag   = "!!timestamp"
	mergeTag  = "!!merge"
	valueTag  = "!!value"

	complexTag = "!!python/complex"
)

// The plain scalars of YAML 1.1, as PyYAML recognizes them.
var (
	intForm   = lazy.Regexp(`^[-+]?(?:0b[01_]+|0x[[:xdigit:]_]+|0[0-7_]*|[1-9][\d_]*(?::[0-5]?\d)*)$`)
	floatForm = lazy.Regexp(`^(?:(?:[-+]?\d[\d_]*\.[\d_]*|\.\d[\d_]*)(?:[eE][-+]\d+)?|[-+]?\d[\d_]*(?::[0-5]?\d)+\.[\d_]*` +
		`|[-+]?\.(?:inf|Inf|INF)|\.(?:nan|NaN|NAN))$`)
	timeForm = lazy.Regexp(`^(\d{4})-(\d\d?)-(\d\d?)` +
		`(?:(?:[Tt]|[ \t]+)(\d\d?):(\d\d):(\d\d)(?:\.(\d*))?(?:[ \t]*(Z|[-+]\d\d?)(?::(\d\d))?)?)?$`)
	// exponentForm matches floats such as 1e-3, which PyYAML reads as strings.
	exponentForm = lazy.Regexp(`^(?:[-+]?\d[\d_]*(?:\.[\d_]*)?|\.\d[\d_]*)[eE][-+]?\d+$`)
)

// resolve returns the implicit tag of an unquoted scalar.
func resolve(text string) string {
	switch text {
	case "", "~", "null", "Null", "NULL":
		return nullTag
	case "yes", "Yes", "YES", "true", "True", "TRUE", "on", "On", "ON",
		"no", "No", "NO", "false", "False", "FALSE", "off", "Off", "OFF":
		return boolTag
	case "<<":
		return mergeTag
	case "=":
		return valueTag
	}
	switch {
	case !strings.Contains("+-.0123456789", text[:1]):
	case intForm().MatchString(text):
		return intTag
	case floatForm().MatchString(text):
		return floatTag
	case exponentForm().MatchString(text):
		// Text that overflows, such as the commit hash 12e45678, stays a string.
		if !math.IsInf(pyjson.Float(strings.ReplaceAll(text, "_", "")), 0) {
			return floatTag
		}
	case len(text) >= len("2006-01-02") && timeForm().MatchString(text) && !strings.Contains(text, "Z:"):
		return timeTag
	}
	return stringTag
}

var boolWords = map[string]bool{"yes": true, "true": true, "on": true, "no": false, "false": false, "off": false}

// scalar returns the value of text under a tag.
func scalar(tag, text string, sc *scope.Scope) (v any, err error) {
	ok := true
	switch tag {
	case stringTag:
		v = text
	case nullTag:
	case boolTag:
		v, ok = boolWords[strings.ToLower(text)]
	case intTag:
		v, err = yamlInt(strings.TrimSpace(text), sc)
		ok = v != nil
	case floatTag:
		v, ok = yamlFloat(strings.TrimSpace(text))
	case complexTag:
		v, ok = yamlComplex(text)
	case timeTag:
		v, ok = yamlTime(text)
	case binaryTag:
		data, err := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(text), ""))
		v, ok = data, err == nil
	case mergeTag, valueTag:
		return nil, fault.Damaged("%s is not a value in YAML; if it is a string, put it in quotes", fault.Quote(text))
	default:
		return nil, unknownTag(tag, "scalar")
	}
	if !ok && err == nil {
		return nil, fault.Damaged("%s is not a valid %s; if it is a string, put it in quotes", fault.Quote(text), tag[2:])
	}
	return v, err
}

// cutSign returns a number without its sign and its underscores.
func cutSign(text string) (digits string, negative bool) {
	digits, negative = strings.CutPrefix(strings.ReplaceAll(text, "_", ""), "-")
	if !negative {
		digits = strings.TrimPrefix(digits, "+")
	}
	return digits, negative
}

// yamlInt returns nil if text is not an integer.
func yamlInt(text string, sc *scope.Scope) (any, error) {
	if n, err := strconv.ParseInt(text, 10, 64); err == nil && text[0] > '0' {
		return n, nil
	}
	digits, negative := cutSign(text)
	base := 10
	switch {
	case !intForm().MatchString(text), digits == "0b", digits == "0x":
		return nil, nil
	case strings.HasPrefix(digits, "0b"):
		digits = digits[2:]
		base = 2
	case strings.HasPrefix(digits, "0x"):
		digits = digits[2:]
		base = 16
	case digits[0] == '0':
		base = 8
	case strings.Contains(digits, ":"):
		if err := pyjson.CheckDigits(len(digits), &sc.Limits); err != nil {
			return nil, err
		}
		return sexagesimal(digits, negative, sc)
	}
	return pyjson.Integer(digits, base, negative, sc)
}

// sexagesimal parses an integer such as 1:30, by rewriting it in math/big's digits for base 60.
func sexagesimal(text string, negative bool, sc *scope.Scope) (any, error) {
	const base = 60
	first, rest, _ := strings.Cut(text, ":")
	head, err := pyjson.Integer(first, 10, false, sc)
	if err != nil {
		return nil, err
	}
	if small, ok := head.(int64); ok {
		head = big.NewInt(small)
	}
	digits := head.(*big.Int).Append(nil, base)
	for part := range strings.SplitSeq(rest, ":") {
		digit, _ := strconv.ParseInt(part, 10, 8) // intForm has checked it
		digits = big.NewInt(digit).Append(digits, base)
	}
	return pyjson.Integer(string(digits), base, negative, sc)
}

func yamlFloat(text string) (f float64, ok bool) {
	digits, negative := cutSign(strings.ToLower(text))
	switch digits {
	case ".nan", "nan":
		return pyjson.NaN(), true
	case ".inf":
		digits = "inf"
	}
	weight := 1.0
	for _, part := range slices.Backward(strings.Split(digits, ":")) {
		digit, err := strconv.ParseFloat(part, 64)
		if err != nil && !math.IsInf(digit, 0) || strings.Contains(part, "x") {
			return 0, false
		}
		if digit != 0 {
			f += float64(digit * weight) // the conversion prevents a fused multiply-add
		}
		weight *= 60
	}
	if negative {
		f = -f
	}
	return f, true
}

func yamlTime(text string) (any, bool) {
	parts := timeForm().FindStringSubmatch(text)
	if parts == nil {
		return nil, false
	}
	number := func(digits string) int {
		n, _ := strconv.Atoi(digits) // 0 if absent
		return n
	}
	var fields pytime.Fields
	parts[7] = (parts[7] + "000000")[:6] // microseconds
	for i := range fields {
		fields[i] = number(parts[i+1])
	}
	kind := pytime.Zoned
	zone := parts[8]
	offset := number(strings.TrimLeft(zone, "+-"))*3600 + number(parts[9])*60
	switch {
	case parts[4] == "":
		kind = pytime.Date
	case zone == "":
		kind = pytime.Naive
	case zone[0] == '-':
		offset = -offset
	}
	t, ok := fields.At(offset)
	return pytime.Object(t, kind), ok
}
