package nested_test

import (
	"fmt"
	"log"

	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
)

func ExampleWalk() {
	tree := new(nested.Dict)
	tree.Set("epoch", int64(7))
	tree.Set("layers", nested.NewList(tensor.Scalar[float32](1)))

	err := nested.Walk(tree, func(path string, leaf any) error {
		fmt.Println(path, leaf)
		return nil
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output:
	// epoch 7
	// layers.0 float32[]
}

func ExampleLookup() {
	tree := map[string]any{"args": map[string]any{"betas": []any{0.9, 0.999}}}
	fmt.Println(nested.Lookup(tree, "args.betas.1"))
	// Output: 0.999 true
}
