package simd

// productStep is the number of columns that the vector loop of AddProduct takes at once.
const productStep = 64

// AddProduct adds (row @ matrix) * scale to dst. The matrix is row-major, with
// len(row) rows and len(dst) columns. Each sum runs in the order of row, and no
// multiplication is fused with an addition, so every machine gives the same bits.
func AddProduct(dst, row, matrix []float32, scale float32) {
	stride := len(dst)
	if len(matrix) < len(row)*stride {
		panic("simd: the matrix is too short")
	}
	j := 0
	if vector.addProduct != nil && stride >= productStep && len(row) > 0 {
		j = stride &^ (productStep - 1)
		vector.addProduct(&dst[0], &row[0], &matrix[0], j, len(row), stride, scale)
	}
	for ; j+4 <= stride; j += 4 { // four sums at once, so that no addition waits for the last
		var a, b, c, d float32
		for k, x := range row {
			m := (*[4]float32)(matrix[k*stride+j:])
			a += float32(x * m[0])
			b += float32(x * m[1])
			c += float32(x * m[2])
			d += float32(x * m[3])
		}
		out := (*[4]float32)(dst[j:])
		out[0] += float32(a * scale)
		out[1] += float32(b * scale)
		out[2] += float32(c * scale)
		out[3] += float32(d * scale)
	}
	for ; j < stride; j++ {
		var sum float32
		for k, x := range row {
			sum += float32(x * matrix[k*stride+j])
		}
		dst[j] += float32(sum * scale)
	}
}
