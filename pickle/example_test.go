package pickle_test

import (
	"bytes"
	"fmt"
	"log"

	"github.com/nlpodyssey/gopickle/types"

	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/pickle"
)

func ExampleLoad() {
	tree, err := pickle.Load("../testdata/pickle/library5.pkl")
	if err != nil {
		log.Fatal(err)
	}
	args, _ := nested.Lookup(tree, "args") // an inert argparse.Namespace
	rate, _ := nested.Lookup(tree, "args.lr")
	fmt.Println(args.(*nested.Object).Class, rate)
	// Output: argparse.Namespace 0.5
}

func ExampleAll() {
	var stream bytes.Buffer
	for step := range 2 {
		if err := pickle.Write(&stream, map[string]any{"step": step}, pickle.Protocol(5)); err != nil {
			log.Fatal(err)
		}
	}
	for value, err := range pickle.All(&stream) {
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(value)
	}
	// Output:
	// {'step': 0}
	// {'step': 1}
}

func ExampleClass() {
	arrays := pickle.Class("array", "_array_reconstructor", &types.Array{})
	values, err := pickle.Load("../testdata/pickle/array.pkl", arrays)
	fmt.Printf("%T %v %v\n", values, values, err)
	// Output: []float32 [1.5 2.5] <nil>
}
