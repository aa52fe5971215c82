package textfile_test

import (
	"fmt"
	"log"
	"os"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/textfile"
)

func ExampleLoadBytes() {
	config, err := textfile.LoadBytes([]byte("lr: 1e-3\namp: yes\nlayers: [64, 32]"), codec.Format("yaml"))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(config)
	// Output: {'lr': 0.001, 'amp': True, 'layers': [64, 32]}
}

func ExampleWrite() {
	report := map[string]any{"lr": 1e-5, "confusion": [][]int{{9, 1}, {0, 10}}}
	err := textfile.Write(os.Stdout, report, codec.Format("yaml"))
	if err != nil {
		log.Fatal(err)
	}
	// Output:
	// confusion:
	// - [9, 1]
	// - [0, 10]
	// lr: 1.0e-05
}

func ExampleIndent() {
	if err := textfile.Write(os.Stdout, map[string]float64{"scale": 1}, textfile.Indent(2)); err != nil {
		log.Fatal(err)
	}
	// Output:
	// {
	//   "scale": 1.0
	// }
}

func ExampleLines() {
	path := "../testdata/textfile/log.jsonl.gz"
	for entry, err := range textfile.Lines(path) {
		if err != nil {
			log.Fatal(err)
		}
		loss, _ := nested.Lookup(entry, "loss")
		fmt.Println(loss)
	}
	// Output:
	// 1
	// 0.5
	// 0.25
}
