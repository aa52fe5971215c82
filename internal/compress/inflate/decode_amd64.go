//go:build !purego

package inflate

import "golang.org/x/sys/cpu"

func init() {
	if cpu.X86.HasBMI2 {
		decode = (*Reader).decodeWithBMI2
	}
}

// decodeWithBMI2 has no bounds checks. The buffers have room for one round
// past the goal and past the input's end, and the tables link only within themselves.
func (r *Reader) decodeWithBMI2(goal int) (valid bool) {
	r.bit, r.written, valid, r.coded = decodeBMI2((*uint32)(&r.literals[0]), (*uint32)(&r.distances[0]),
		&r.in[0], &r.out[0], r.bit, r.written, goal, r.end-roundInput)
	return valid
}
