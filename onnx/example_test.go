package onnx_test

import (
	"fmt"
	"log"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/onnx"
)

func Example() {
	const path = "../testdata/onnx/external.onnx"
	f, err := onnx.Open(path)
	if err != nil {
		log.Fatal(err)
	}
	defer f.Close()
	weight, err := f.Tensor("fc.weight")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(weight, codec.Metadata(f.Root()))
	// Output: float32[2 3] {'labels': 'cat,dog'}
}
