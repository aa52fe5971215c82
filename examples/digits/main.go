// Digits classifies handwritten digits with a network that PyTorch trained, and
// compares its logits with PyTorch's.
//
//	go run ./examples/digits
//	go run ./examples/digits -save digits.pt
//
// train.py made checkpoint.pt and test.npz. The images are from "Optical
// Recognition of Handwritten Digits" by E. Alpaydin and C. Kaynak (UCI Machine
// Learning Repository, CC BY 4.0), as scikit-learn ships it.
package main

import (
	"embed"
	"flag"
	"fmt"
	"log"
	"math"
	"slices"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/record"
)

//go:embed checkpoint.pt test.npz
var files embed.FS

// Settings is what inference needs of the training's argparse.Namespace.
type Settings struct {
	NormEps, PixelMax float32
}

// TestSet is test.npz.
type TestSet struct {
	Images [][]plane // stored as uint8
	Labels []int
	Logits [][]float32 // PyTorch's
}

func main() {
	log.SetFlags(0)
	save := flag.String("save", "", "also save the weights to this `file`, in the format that its name says")
	flag.Parse()

	net, settings, test, err := load()
	if err != nil {
		log.Fatal(err)
	}
	correct, worst := evaluate(&net, settings, test)
	fmt.Printf("accuracy: %.1f%% (%d of %d images)\n", 100*float64(correct)/float64(len(test.Labels)), correct, len(test.Labels))
	fmt.Printf("largest difference from PyTorch's logits: %.1e\n", worst)

	if *save != "" {
		if err := record.Save(*save, &net); err != nil {
			log.Fatal(err)
		}
	}
}

func load() (net Net, settings Settings, test TestSet, err error) {
	embedded := record.With(codec.FS(files))
	err = record.Load("checkpoint.pt", &net, embedded, record.TopLevelKey("state_dict"), record.Remap(`^module\.`, ""))
	if err == nil {
		err = record.Load("checkpoint.pt", &settings, embedded, record.TopLevelKey("args"))
	}
	if err == nil {
		err = record.Load("test.npz", &test, embedded)
	}
	return net, settings, test, err
}

// evaluate returns how many images net gets right, and its largest difference
// from PyTorch.
func evaluate(net *Net, settings Settings, test TestSet) (correct int, worst float64) {
	for i, image := range test.Images {
		logits := net.logits([]plane{divide(image[0], settings.PixelMax)}, settings.NormEps)
		if slices.Index(logits, slices.Max(logits)) == test.Labels[i] {
			correct++
		}
		for digit, want := range test.Logits[i] {
			worst = max(worst, math.Abs(float64(logits[digit]-want)))
		}
	}
	return correct, worst
}

func divide(pixels plane, by float32) plane {
	out := make(plane, len(pixels))
	for y, row := range pixels {
		for _, v := range row {
			out[y] = append(out[y], v/by)
		}
	}
	return out
}
