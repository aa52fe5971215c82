// Package lzf decompresses LZF, the fast compressor that comes with h5py.
package lzf

import "github.com/tensorio/tensorio/internal/core/fault"

// Decode decompresses src into dst, and returns the part of dst that it filled.
func Decode(dst, src []byte) ([]byte, error) {
	const maxLiterals, longMatch = 32, 7
	in, out := 0, 0
	for in+1 < len(src) {
		control := int(src[in])
		in++
		if control < maxLiterals {
			n := control + 1
			if n > len(src)-in || n > len(dst)-out {
				return nil, damaged(in)
			}
			out += copy(dst[out:], src[in:in+n])
			in += n
			continue
		}
		n := control >> 5
		if n == longMatch && in+1 < len(src) {
			n += int(src[in])
			in++
		}
		n += 2
		from := out - (control&0x1f<<8 | int(src[in])) - 1
		in++
		if from < 0 || n > len(dst)-out {
			return nil, damaged(in)
		}
		for end := out + n; out < end; { // a match may overlap itself
			out += copy(dst[out:end], dst[from:out])
		}
	}
	if in != len(src) {
		return nil, damaged(in)
	}
	return dst[:out], nil
}

func damaged(at int) error { return fault.Damaged("the LZF data is damaged near its byte %d", at) }
