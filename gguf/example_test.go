package gguf_test

import (
	"bytes"
	"fmt"
	"log"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/gguf"
	"github.com/tensorio/tensorio/tensor"
)

func ExampleOpen() {
	f, err := gguf.Open("../testdata/gguf/blocks.gguf", codec.Mmap())
	if err != nil {
		log.Fatal(err)
	}
	defer f.Close()
	architecture, _ := codec.Metadata(f.Root()).Get("general.architecture")
	t, err := f.Tensor("q4_k") // q4_k[2 256]
	if err != nil {
		log.Fatal(err)
	}
	values, err := tensor.Values[float32](t) // decoded
	if err != nil {
		log.Fatal(err)
	}
	blocks, err := t.Blocks() // uint8[2 144], which tensor.View gives in place
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(architecture, t, len(values), blocks)
	// Output: test q4_k[2 256] 512 uint8[2 144]
}

func ExampleWrite() {
	var file bytes.Buffer
	weights := map[string]any{"output.weight": [4][64]float32{}, "output_norm.weight": make([]float32, 64)}
	keys := map[string]any{"general.architecture": "llama", "llama.context_length": 4096}
	err := gguf.Write(&file, weights, codec.WithMetadata(keys), codec.CastFloats(tensor.Q8_0))
	if err != nil {
		log.Fatal(err)
	}
	tree, err := gguf.LoadBytes(file.Bytes())
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(tree)
	// Output: {'output.weight': q8_0[4 64], 'output_norm.weight': float32[64]}
}
