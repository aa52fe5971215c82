package inflate

import (
	"bytes"
	"encoding/binary"
	"io"
	"math"
	"math/rand/v2"
	"testing"
	"time"

	klauspost "github.com/klauspost/compress/flate"

	"github.com/tensorio/tensorio/internal/test/check"
)

// BenchmarkBesideKlauspost measures the speedup that justifies this package.
// The two take turns and each reports its best, which a busy machine disturbs least.
func BenchmarkBesideKlauspost(b *testing.B) {
	for _, c := range []struct {
		name  string
		value func(float64) float64
	}{
		{"rounded", func(x float64) float64 { return math.Round(x*100) / 100 }},
		{"noise", func(x float64) float64 { return x }},
	} {
		b.Run(c.name, func(b *testing.B) {
			random := rand.New(rand.NewPCG(1, 2))
			var data []byte
			for len(data) < 1<<20 {
				data = binary.LittleEndian.AppendUint32(data, math.Float32bits(float32(c.value(random.NormFloat64()))))
			}
			stream := compressed(data, 6)
			out := make([]byte, len(data))
			read := func(r io.Reader) time.Duration {
				clear(out)
				start := time.Now()
				check.Must(io.ReadFull(r, out))
				elapsed := time.Since(start)
				if !bytes.Equal(out, data) {
					b.Fatal("the output is wrong")
				}
				return elapsed
			}
			ours, theirs := new(Reader), klauspost.NewReader(nil)
			ourBest, theirBest := time.Hour, time.Hour
			for b.Loop() {
				ours.Reset(bytes.NewReader(stream))
				ourBest = min(ourBest, read(ours))
				// klauspost has a fast path for a bytes.Reader.
				if err := theirs.(klauspost.Resetter).Reset(bytes.NewReader(stream), nil); err != nil {
					b.Fatal(err)
				}
				theirBest = min(theirBest, read(theirs))
			}
			megabytes := float64(len(data)) / 1e6
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(megabytes/ourBest.Seconds(), "our-MB/s")
			b.ReportMetric(megabytes/theirBest.Seconds(), "klauspost-MB/s")
			b.ReportMetric(theirBest.Seconds()/ourBest.Seconds(), "speedup")
		})
	}
}
