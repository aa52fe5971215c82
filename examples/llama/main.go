// Llama loads a tiny Llama from a Hugging Face folder or a quantized GGUF, runs it,
// and compares its logits with PyTorch's.
//
//	go run ./examples/llama
//	go run ./examples/llama examples/llama/quantized/model.gguf
//	go run ./examples/llama -save llama.pt
//	go run ./examples/llama -weights llama.pt
//
// With no path it takes model/, which is embedded. make_model.py made that, and
// make_gguf.py quantized it. The weights are random, so the tokens mean nothing.
package main

import (
	"embed"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"log"
	"math"
	"path/filepath"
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
	weights := flag.String("weights", "", "take the weights from this `file`, and only the config from the model")
	save := flag.String("save", "", "also save the weights to this `file`, in the format that its name says")
	flag.Parse()
	if err := run(flag.Arg(0), *weights, *save); err != nil {
		log.Fatal(err)
	}
}

func run(path, weights, save string) error {
	var from []codec.Option
	if path == "" {
		path = "model"
		from = append(from, codec.FS(files))
	}
	config, err := loadConfig(path, from...)
	if err != nil {
		return err
	}
	var model *Llama
	if weights == "" {
		model, err = loadWeights(path, config, from...)
	} else {
		model, err = loadWeights(weights, config)
	}
	if err != nil {
		return err
	}
	fmt.Printf("%d layers, %d tokens of width %d\n", len(model.Layers), len(model.Embedding), config.HiddenSize)

	reference, err := loadReference(path, from...)
	if err != nil {
		return err
	}
	fmt.Println("prompt:", reference.Tokens)
	fmt.Println("continuation:", model.generate(config, reference.Tokens, 8))
	if reference.Logits != nil {
		fmt.Printf("largest difference from PyTorch's logits: %.1e\n", difference(model.logits(config, reference.Tokens), reference.Logits))
	}
	if save == "" {
		return nil
	}
	return model.save(save, config)
}

// loadReference reads the reference.npz beside a model's weights. Without one, the prompt is one token.
func loadReference(path string, opts ...codec.Option) (r Reference, err error) {
	if filepath.Ext(path) == ".gguf" {
		path = filepath.Dir(path)
	}
	err = record.Load(path+"/reference.npz", &r, record.With(opts...))
	if errors.Is(err, fs.ErrNotExist) {
		return Reference{Tokens: []int{1}}, nil
	}
	return r, err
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
