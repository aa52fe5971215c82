package matfile_test

import (
	"bytes"
	"fmt"
	"log"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/matfile"
	"github.com/tensorio/tensorio/tensor"
)

func Example() {
	var file bytes.Buffer
	err := matfile.Write(&file, map[string]any{
		"W":      [][]float32{{1, 2, 3}, {4, 5, 6}},
		"labels": []string{"cat", "dog"},
		"config": map[string]any{"rate": 0.01},
	}, codec.Compress())
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(matfile.Read(&file))
	// Output: {'W': float32[2 3], 'config': {'rate': float64[1 1]}, 'labels': ['cat', 'dog']} <nil>
}

func ExampleOpen() {
	f, err := matfile.Open("../testdata/matfile/octave_v7.mat")
	if err != nil {
		log.Fatal(err)
	}
	defer f.Close()
	x, err := f.Tensor("s.inner.x")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(tensor.Values[float64](x))
	// Output: [5] <nil>
}
