package filter

import "errors"

var errBloscLZ = errors.New("damaged BloscLZ data")

// decodeBloscLZ decodes Blosc's own compressor: runs of literals, and matches.
func decodeBloscLZ(dst, src []byte) ([]byte, error) {
	const maxLiterals, longMatch, farDistance = 32, 7, 8192
	in, out := 0, 0
	for in+1 < len(src) {
		control := int(src[in])
		if in == 0 {
			control %= maxLiterals
		}
		in++
		if control < maxLiterals {
			n := control + 1
			if n > len(src)-in || n > len(dst)-out {
				return nil, errBloscLZ
			}
			out += copy(dst[out:], src[in:in+n])
			in += n
			continue
		}
		n := control>>5 + 2
		for more := control>>5 == longMatch; more; in++ {
			if in+1 >= len(src) || n > len(dst) {
				return nil, errBloscLZ
			}
			n += int(src[in])
			more = src[in] == 255
		}
		distance := (control%maxLiterals<<8 | int(src[in])) + 1
		in++
		if distance == farDistance {
			if in+2 > len(src) {
				return nil, errBloscLZ
			}
			distance += int(src[in])<<8 | int(src[in+1])
			in += 2
		}
		if distance > out || n > len(dst)-out {
			return nil, errBloscLZ
		}
		for from, end := out-distance, out+n; out < end; { // a match may overlap itself
			out += copy(dst[out:end], dst[from:out])
		}
	}
	if in != len(src) {
		return nil, errBloscLZ
	}
	return dst[:out], nil
}
