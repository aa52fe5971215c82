// Command small uses one format, and so should link no other.
package main

import (
	"fmt"
	"log"
	"os"

	"github.com/tensorio/tensorio/record"
	"github.com/tensorio/tensorio/safetensors"
)

func main() {
	f, err := safetensors.Open(os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	defer f.Close()
	var weights map[string][]float32
	if err := record.Decode(f, &weights); err != nil {
		log.Fatal(err)
	}
	fmt.Println(len(weights))
}
