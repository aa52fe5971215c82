package registry_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/record"
	"github.com/tensorio/tensorio/registry"
)

const readAheadRequests = 4

// openAndCount opens data as a remote file. The reader counts only the requests that follow the open.
func openAndCount(t *testing.T, data []byte) (*codec.File, *farReader) {
	r := newFarReader(data, 1)
	f := check.Must(registry.OpenReaderAt(r, int64(len(data)), codec.Requests(readAheadRequests)))
	t.Cleanup(func() { check.OK(t, f.Close()) })
	*r = farReader{data: data, together: readAheadRequests, gate: make(chan struct{})}
	return f, r
}

func TestASaveOfSmallTensorsKeepsRequestsInFlight(t *testing.T) {
	model := layers(512, 1<<14) // 32 MiB
	for format, from := range map[string]string{"safetensors": "safetensors", "pt": "pt", "npz": "npz", "gguf": "gguf", "mat": "pt"} {
		t.Run(format, func(t *testing.T) {
			f, r := openAndCount(t, fileOf(model, from))
			sameLayers(t, readFar(t, newFarReader(fileOf(f.Root(), format), 1)), model)
			check.Equal(t, r.mostAtOnce, readAheadRequests)
			check.AtMost(t, r.requests, 2*readAheadRequests)
		})
	}
}

func TestFillingRowsKeepsRequestsInFlight(t *testing.T) {
	const width = 1 << 13
	type layer struct {
		W [][]float32 `tensor:"w"`
	}
	saved := map[string][][]float32{}
	var got, want []layer
	for i := range 512 {
		rows := [][]float32{slices.Repeat([]float32{float32(i)}, width), slices.Repeat([]float32{-1}, width)}
		saved[fmt.Sprint(i, ".w")] = rows
		want = append(want, layer{rows})
		got = append(got, layer{[][]float32{make([]float32, width), make([]float32, width)}})
	}
	ownRow := &got[7].W[1][0]
	f, r := openAndCount(t, fileOf(saved, "safetensors"))
	check.OK(t, record.Decode(f, &got))
	check.Equal(t, got, want)
	check.Same(t, &got[7].W[1][0], ownRow)
	check.Equal(t, r.mostAtOnce, readAheadRequests)
}
