package hdf5_test

import (
	"fmt"
	"log"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/hdf5"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/record"
)

func ExampleOpen() {
	f, err := hdf5.Open("../testdata/hdf5/latest_links.h5")
	if err != nil {
		log.Fatal(err)
	}
	defer f.Close()
	scale, _ := nested.Lookup(codec.Metadata(f.Root()), "group.x.scale")
	x, err := f.Tensor("group.x")
	fmt.Println(x, scale, err)
	// Output: int64[1] 0.5 <nil>
}

func Example_keras() {
	type Dense struct {
		Kernel [][]float32 `tensor:"vars.0"` // inputs by outputs
		Bias   []float32   `tensor:"vars.1"`
	}
	var model struct {
		Hidden Dense `tensor:"dense"`
		Output Dense `tensor:"dense_1"`
	}
	err := record.Load("../testdata/hdf5/model.keras", &model, record.TopLevelKey("layers"))
	fmt.Println(model.Hidden, model.Output, err)
	// Output: {[[0 1] [2 3] [4 5]] [0.5 -0.5]} {[[1.5] [2]] [3]} <nil>
}
