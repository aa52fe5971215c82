package tensor_test

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/registry"
	"github.com/tensorio/tensorio/tensor"
)

func TestARowOfALargeSparseMatrixIsReadAlone(t *testing.T) {
	const rows, columns = 2000, 700
	var values []float32
	var indices []int32
	pointers, dense := []int32{0}, make([]float32, rows*columns)
	for row := range rows {
		for _, column := range rand.Perm(columns)[:row%300] {
			dense[row*columns+column] = rand.Float32()
			values, indices = append(values, dense[row*columns+column]), append(indices, int32(column))
		}
		pointers = append(pointers, int32(len(values)))
	}
	var file bytes.Buffer
	check.OK(t, registry.Write(&file, map[string]any{"v": values, "i": indices, "p": pointers}, codec.Format("safetensors")))
	reader := &check.CountingReader{ReaderAt: bytes.NewReader(file.Bytes())}
	f := check.Must(registry.OpenReaderAt(reader, int64(file.Len())))
	defer f.Close()
	part := func(name string) *tensor.Tensor { return check.Must(nested.Find(f.Root(), name)).(*tensor.Tensor) }
	x := check.Must(tensor.NewSparse(tensor.Sparse{Layout: tensor.CSR, Values: part("v"), Indices: part("i"), Pointers: part("p")}, rows, columns))

	before := reader.Bytes()
	check.Equal(t, float32s(check.Must(x.Take(0, []int{1299, 300}))), append(dense[1299*columns:][:columns:columns], make([]float32, columns)...))
	check.AtMost(t, reader.Bytes()-before, int64(file.Len()/10))
	check.Equal(t, float32s(x), dense)
	inMemory := check.Must(tensor.New(dense, rows, columns))
	check.Equal(t, float32s(check.Must(x.Permute(1, 0))), float32s(check.Must(inMemory.Permute(1, 0))))
}

// sparseInZip returns a CSR matrix whose parts are members of an .npz, and what reads that.
func sparseInZip(t *testing.T, damage bool, opts ...codec.Option) (*tensor.Tensor, *check.CountingReader, int64) {
	const rows, columns, each = 2000, 2000, 100
	values, indices, pointers := make([]float32, rows*each), make([]int32, rows*each), make([]int32, rows+1)
	for i := range values {
		values[i], indices[i], pointers[i/each+1] = rand.Float32(), int32(i%each), int32(i+1)
	}
	var file bytes.Buffer
	check.OK(t, registry.Write(&file, map[string]any{"v": values, "i": indices, "p": pointers}, append(opts, codec.Format("npz"))...))
	if damage {
		file.Bytes()[file.Len()-100_000] ^= 1 // one of the values
	}
	reader := &check.CountingReader{ReaderAt: bytes.NewReader(file.Bytes())}
	f := check.Must(registry.OpenReaderAt(reader, int64(file.Len())))
	t.Cleanup(func() { f.Close() })
	part := func(name string) *tensor.Tensor { return check.Must(f.Tensor(name)) }
	parts := tensor.Sparse{Layout: tensor.CSR, Values: part("v"), Indices: part("i"), Pointers: part("p")}
	return check.Must(tensor.NewSparse(parts, rows, columns)), reader, int64(file.Len())
}

func TestAllOfALargeSparseMatrixIsVerified(t *testing.T) {
	x, _, _ := sparseInZip(t, true)
	_, err := tensor.Values[float32](x)
	check.Fails(t, err, nil, "CRC")
}

func TestADeflatedSparseMatrixIsInflatedOnce(t *testing.T) {
	x, reader, size := sparseInZip(t, false, codec.Compress())
	before := reader.Bytes()
	float32s(check.Must(x.Take(0, []int{1999, 1700, 1400, 1100, 800, 500})))
	check.AtMost(t, reader.Bytes()-before, size*3/2)
}
