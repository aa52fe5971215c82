// Llama loads a tiny Llama from bfloat16 shards in the Hugging Face layout, runs it,
// and compares its logits with PyTorch's.
//
//	go run ./examples/llama
//	go run ./examples/llama -save llama.pt
//	go run ./examples/llama -weights llama.pt
//
// make_model.py made the files in model/. The weights are random, so the tokens
// mean nothing.
package main

import (
	"embed"
	"errors"
	"flag"
	"fmt"
	"log"
	"math"
	"slices"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/record"
)

//go:embed model
var files embed.FS

// Reference is a prompt and PyTorch's logits for it.
type Reference struct {
	Tokens []int
	Logits [][]float32
}

func main() {
	log.SetFlags(0)
	weights := flag.String("weights", "", "load the same model from this `file`, and not from the embedded shards")
	save := flag.String("save", "", "also save the weights to this `file`, in the format that its name says")
	flag.Parse()

	model, config, reference, err := load(*weights)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%d layers, %d tokens of width %d\n", len(model.Layers), len(model.Embedding), len(model.Embedding[0]))
	fmt.Println("prompt:", reference.Tokens)
	fmt.Println("continuation:", model.generate(&config, reference.Tokens, 8))
	fmt.Printf("largest difference from PyTorch's logits: %.1e\n", difference(model.logits(&config, reference.Tokens), reference.Logits))

	if *save != "" {
		if err := record.Save(*save, &model); err != nil {
			log.Fatal(err)
		}
	}
}

func load(weights string) (model Llama, config Config, reference Reference, err error) {
	embedded := record.With(codec.FS(files))
	if weights == "" {
		err = record.Load("model/model.safetensors.index.json", &model, embedded)
	} else {
		err = record.Load(weights, &model)
	}
	err = errors.Join(err,
		record.Load("model/config.json", &config, embedded),
		record.Load("model/reference.npz", &reference, embedded))
	if err == nil && config.RopeScaling != nil {
		err = errors.New("this forward pass has no rope_scaling")
	}
	return model, config, reference, err
}

// generate returns up to n tokens that follow prompt, each the likeliest.
func (m *Llama) generate(c *Config, prompt []int, n int) []int {
	tokens := slices.Clone(prompt)
	for range n {
		scores := m.logits(c, tokens)[len(tokens)-1]
		next := slices.Index(scores, slices.Max(scores))
		if next < 0 || slices.Contains(c.EOSTokenID, next) {
			break
		}
		tokens = append(tokens, next)
	}
	return tokens[len(prompt):]
}

func difference(got, want [][]float32) (worst float64) {
	for i, row := range want {
		for j, v := range row {
			worst = max(worst, math.Abs(float64(got[i][j]-v)))
		}
	}
	return worst
}
