package vectors_test

import (
	"fmt"
	"log"

	"github.com/tensorio/tensorio/record"
)

func Example() {
	const path = "../testdata/vectors/grid.fvecs"
	var base [][]float32
	err := record.Load(path, &base) // sift_base.fvecs, base.u8bin, ...
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(base)
	// Output: [[0 1 2] [3 4 5] [6 7 8] [9 10 11]]
}
