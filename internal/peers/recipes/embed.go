package recipes

import (
	"embed"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/record"
)

//go:embed model
var files embed.FS

// Linear is PyTorch's nn.Linear.
type Linear struct {
	Weight [][]float32
	Bias   []float32
}

// LoadEmbedded loads the model that is part of the binary.
func LoadEmbedded() (layer Linear, err error) {
	err = record.Load("model/linear.pt", &layer, record.With(codec.FS(files)))
	return layer, err
}
