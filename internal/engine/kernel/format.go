package kernel

import (
	"encoding/hex"
	"math"
	"strconv"

	"github.com/tensorio/tensorio/internal/core/dtype"
)

// Format returns one number as text, and an element of any other type in hexadecimal.
func Format(element []byte, t dtype.Type) string {
	element = element[:t.Size()]
	switch t.Kind() {
	case dtype.Boolean:
		return strconv.FormatBool(element[0] != 0)
	case dtype.Unsigned:
		return strconv.FormatUint(load(element), 10)
	case dtype.Signed:
		unused := 64 - 8*len(element)
		return strconv.FormatInt(int64(load(element)<<unused)>>unused, 10)
	case dtype.Float:
		return formatFloat(element, t)
	case dtype.Complex:
		imaginary := Format(element[len(element)/2:], t.Part())
		if imaginary[0] != '-' && imaginary[0] != '+' {
			imaginary = "+" + imaginary
		}
		return "(" + Format(element, t.Part()) + imaginary + "i)"
	default:
		return "0x" + hex.EncodeToString(element)
	}
}

func formatFloat(element []byte, t dtype.Type) string {
	if isLong(t) {
		if x := decodeLong(element, t); !x.nan {
			return x.big(t).Text('g', -1)
		}
		return "NaN"
	}
	var wide [8]byte
	Converter(t, dtype.Float64)(wide[:], element)
	return strconv.FormatFloat(math.Float64frombits(load(wide[:])), 'g', -1, 8*max(len(element), 4))
}
