package safetensors_test

import (
	"bytes"
	"fmt"
	"log"

	"github.com/tensorio/tensorio/safetensors"
)

func Example() {
	var file bytes.Buffer
	weights := map[string]any{"fc": map[string]any{"weight": [][]float32{{1, 2}, {3, 4}}, "bias": []float32{0, 1}}}
	err := safetensors.Write(&file, weights, safetensors.WithMetadata(map[string]string{"format": "pt"}))
	if err != nil {
		log.Fatal(err)
	}
	tree, err := safetensors.Read(&file)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(tree, safetensors.Metadata(tree))
	// Output: {'fc.bias': float32[2], 'fc.weight': float32[2 2]} map[format:pt]
}

func ExampleWriter() {
	var file bytes.Buffer
	w := safetensors.NewWriter(&file)
	defer w.Abort()
	for i := range 3 {
		if err := w.Add(fmt.Sprint("layers.", i), make([]float32, 1024)); err != nil {
			log.Fatal(err)
		}
	}
	fmt.Println(w.Close(), file.Len())
	// Output: <nil> 12504
}
