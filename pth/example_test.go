package pth_test

import (
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/pth"
	"github.com/tensorio/tensorio/tensor"
)

func temporary() (path string, remove func()) {
	folder, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	return filepath.Join(folder, "model.pt"), func() { _ = os.RemoveAll(folder) }
}

func ExampleOpen() {
	f, err := pth.Open("../testdata/pth/linear.pt")
	if err != nil {
		log.Fatal(err)
	}
	defer f.Close()
	weight, err := f.Tensor("weight") // nothing of it is read yet
	fmt.Println(weight.DType(), weight.Shape(), err)
	// Output: float32 [2 3] <nil>
}

// Load, change one tensor, save: the rest of the checkpoint stays as it was.
func ExampleSave() {
	path, remove := temporary()
	defer remove()

	tree, err := pth.Load("../testdata/pth/linear.pt")
	if err != nil {
		log.Fatal(err)
	}
	tree.(*nested.Dict).Set("bias", []float32{0, 0})
	err = pth.Save(path, tree)
	fmt.Println(err)
	// Output: <nil>
}

func ExampleWriter() {
	path, remove := temporary()
	defer remove()

	w, err := pth.Create(path)
	if err != nil {
		log.Fatal(err)
	}
	defer w.Abort()
	for layer := range 3 {
		if err := w.Add(fmt.Sprintf("layers.%d.scale", layer), tensor.Scalar(float32(layer))); err != nil {
			log.Fatal(err)
		}
	}
	fmt.Println(w.Close())
	// Output: <nil>
}
