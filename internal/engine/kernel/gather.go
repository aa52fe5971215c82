package kernel

import "github.com/tensorio/tensorio/internal/engine/mem"

// Gather copies row indexes[i]+shift of src to row i of dst, for each i of positions or, if that is nil, of indexes.
func Gather(dst, src []byte, row int, indexes, positions []int, shift int) {
	switch row {
	case 2:
		gather(mem.As[[2]byte](dst), mem.As[[2]byte](src), indexes, positions, shift)
	case 4:
		gather(mem.As[[4]byte](dst), mem.As[[4]byte](src), indexes, positions, shift)
	case 8:
		gather(mem.As[[8]byte](dst), mem.As[[8]byte](src), indexes, positions, shift)
	default:
		for i := 0; positions == nil && i < len(indexes); i++ {
			copy(dst[i*row:][:row], src[(indexes[i]+shift)*row:])
		}
		for _, i := range positions {
			copy(dst[i*row:][:row], src[(indexes[i]+shift)*row:])
		}
	}
}

func gather[T any](dst, src []T, indexes, positions []int, shift int) {
	for i := 0; positions == nil && i < len(indexes); i++ {
		dst[i] = src[indexes[i]+shift]
	}
	for _, i := range positions {
		dst[i] = src[indexes[i]+shift]
	}
}
