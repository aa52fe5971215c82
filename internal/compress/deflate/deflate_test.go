package deflate

import (
	"bytes"
	"compress/flate"
	"compress/gzip"
	"compress/zlib"
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tensorio/tensorio/internal/core/options"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/test/check"
)

func sample(n int) []byte {
	random, data := rand.New(rand.NewPCG(1, 2)), make([]byte, 0, n+20)
	for len(data) < n {
		data = fmt.Appendf(data, "word%d ", random.IntN(300))
	}
	return data[:n]
}

func compress(w io.Writer, data []byte, framing Framing, workers, step int) error {
	z := NewWriter(w, framing, scope.New([]func(*options.Options){func(o *options.Options) { o.Workers = workers }}))
	defer z.Abort()
	for part := range slices.Chunk(data, step) {
		if _, err := z.Write(part); err != nil {
			return err
		}
	}
	return z.Close()
}

func TestOutputDependsOnTheBytesAlone(t *testing.T) {
	for framing, open := range map[Framing]func(io.Reader) io.Reader{
		Raw:  func(r io.Reader) io.Reader { return flate.NewReader(r) },
		Zlib: func(r io.Reader) io.Reader { return check.Must(zlib.NewReader(r)) },
		Gzip: func(r io.Reader) io.Reader { return check.Must(gzip.NewReader(r)) },
	} {
		for _, n := range []int{0, 1, pieceSize, pieceSize + 1, 7*pieceSize + 5} {
			data := sample(n)
			var alone, together bytes.Buffer
			check.OK(t, compress(&alone, data, framing, 1, n+1))
			check.OK(t, compress(&together, data, framing, 2, 1001))
			check.Equal(t, alone.Bytes(), together.Bytes())
			check.AtMost(t, alone.Len(), n/3+31)
			check.Equal(t, check.Must(io.ReadAll(open(&alone))), data)
		}
	}
}

func TestFailingWriterStopsTheWorkers(t *testing.T) {
	r, w := io.Pipe()
	check.OK(t, r.Close())
	check.Fails(t, compress(w, sample(9*pieceSize), Raw, 2, 1<<20), io.ErrClosedPipe)
}

func TestNoisyFloatsShrink(t *testing.T) {
	random, data := rand.New(rand.NewPCG(1, 2)), []byte(nil)
	for range pieceSize {
		data = binary.LittleEndian.AppendUint32(data, math.Float32bits(float32(random.NormFloat64())))
	}
	var b bytes.Buffer
	check.OK(t, compress(&b, data, Raw, 2, len(data)))
	check.AtMost(t, b.Len(), len(data)*95/100-1)
	check.Equal(t, check.Must(io.ReadAll(flate.NewReader(&b))), data)
}
