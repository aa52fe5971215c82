package record_test

import (
	"fmt"
	"testing"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/record"
	"github.com/tensorio/tensorio/registry"
	"github.com/tensorio/tensorio/tensor"
)

type sharing struct {
	Flat    []float32
	Rows    [][]float32
	Pairs   [][2]float32
	Wide    []float64
	Flipped []float32 `tensor:"flipped,transpose"`
	Fixed   [4]float32
}

func sharingTree(t *tensor.Tensor) any {
	return dict("flat", t, "rows", t, "pairs", t, "wide", t, "flipped", t, "fixed", t)
}

func notesOf(r record.Report) (notes []string) {
	for _, note := range r.Notes {
		notes = append(notes, fmt.Sprint(note.Kind, " ", note.Field))
	}
	return notes
}

func TestShare(t *testing.T) {
	values := []float32{1, 2, 3, 4}
	var r record.Report
	m := decoded[sharing](t, sharingTree(check.Must(tensor.New(values, 2, 2))), record.Share(), record.ReportTo(&r))
	check.Equal(t, notesOf(r), []string{"copied Wide", "copied Flipped", "viewed Flat", "viewed Rows", "viewed Pairs"})
	values[2] = 9
	check.Equal(t, m, sharing{
		values, [][]float32{{1, 2}, {9, 4}}, [][2]float32{{1, 2}, {9, 4}}, []float64{1, 2, 3, 4}, []float32{1, 3, 2, 4}, [4]float32{1, 2, 3, 4},
	})
	// Another tree replaces the views, and does not write through them.
	check.OK(t, record.Decode(sharingTree(check.Must(ramp(2, 2).Convert(tensor.Float16))), &m, record.Share()))
	check.Equal(t, m.Flat, []float32{0, 1, 2, 3})
	check.Equal(t, values, []float32{1, 2, 9, 4})

	odd := check.Must(tensor.FromBytes(tensor.Float32, make([]byte, 64)[1:9], 2))
	decoded[weight](t, dict("weight", odd), record.Share(), record.ReportTo(&r))
	check.Equal(t, notesOf(r), []string{"copied Weight"})
}

func TestShareOfAFile(t *testing.T) {
	path := saved(t, "m.safetensors", dict("weight", ramp(1<<20)))
	var r record.Report
	m := loaded[weight](t, path, record.Share(), record.With(codec.Mmap()), record.ReportTo(&r))
	check.Equal(t, notesOf(r), []string{"copied Weight"})
	check.Equal(t, m.Weight[7], 7)

	f := check.Must(registry.Open(path, codec.Mmap()))
	defer f.Close()
	view, err := tensor.View[float32](check.Must(f.Tensor("weight")))
	if err != nil {
		t.Skip("this machine has no views of a file:", err)
	}
	if got := allocatedBy(func() { check.OK(t, record.Decode(f, &m, record.Share())) }); got > 1<<18 {
		t.Errorf("it allocates %d bytes", got)
	}
	check.Same(t, &m.Weight[0], &view[0])
}
