//go:build !purego

package checksum

import "golang.org/x/sys/cpu"

func init() {
	if cpu.X86.HasAVX2 {
		adlerVector = adlerRegisters
	}
}

func adlerRegisters(a, b uint64, data []byte) (uint64, uint64, []byte) {
	const width, most = 32, 1 << 20 // over more bytes the weighted sums could overflow
	for len(data) >= width {
		n := min(len(data), most) &^ (width - 1)
		var sums, running [4]uint64 // of the bytes, and of those sums before each step
		var weighted [8]uint32      // by the bytes from each one to the end of its register
		adlerAVX2(&data[0], n, &sums, &running, &weighted)
		b += uint64(n) * a
		for i := range sums {
			a += sums[i]
			b += width*running[i] + uint64(weighted[2*i]) + uint64(weighted[2*i+1])
		}
		a %= adlerModulus
		b %= adlerModulus
		data = data[n:]
	}
	return a, b, data
}
