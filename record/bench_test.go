package record_test

import (
	"fmt"
	"runtime/debug"
	"testing"

	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/record"
	"github.com/tensorio/tensorio/tensor"
)

// BenchmarkScaling reports what matching 100,000 keys costs beside 10,000.
func BenchmarkScaling(b *testing.B) {
	type model struct {
		Layers []struct {
			Mlp struct {
				UpProj struct{ Weight *tensor.Tensor }
			}
		}
	}
	for _, c := range []struct {
		name, format string
		fails        bool
		opts         []record.Option
	}{
		{"plain", "layers.%d.mlp.up_proj.weight", false, nil},
		{"remap", "module.layers.%d.mlp.up_proj.weight", false, []record.Option{record.Remap(`^module\.`, "")}},
		{"wrong", "layers.%d.mlp.up_prj.weight", true, nil},
	} {
		b.Run(c.name, func(b *testing.B) {
			match := func(keys int) func() {
				tree := layers(keys, c.format)
				return func() {
					if err := failure[model](tree, c.opts...); (err != nil) != c.fails {
						b.Fatal(err)
					}
				}
			}
			check.ReportRatios(b, "match", match(10_000), match(100_000))
		})
	}
}

// BenchmarkLoad reads 512 MiB, with checksums, into memory that is new each time.
func BenchmarkLoad(b *testing.B) {
	const count, each = 64, 8 << 20
	var m struct{ Layers []weight }
	w := ramp(each / 4)
	tree := dict()
	for i := range count {
		tree.Set(fmt.Sprintf("layers.%d.weight", i), vector(floats(w)...))
	}
	path := saved(b, "m.pt", tree)
	b.SetBytes(count * each)
	b.ReportAllocs()
	for b.Loop() {
		b.StopTimer()
		m.Layers = nil
		debug.FreeOSMemory()
		b.StartTimer()
		check.OK(b, record.Load(path, &m))
	}
}
