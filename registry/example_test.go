package registry_test

import (
	"encoding/csv"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"testing/fstest"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/registry"
	"github.com/tensorio/tensorio/tensor"
	"github.com/tensorio/tensorio/textfile"
)

func ExampleLoad() {
	files := os.DirFS("../testdata/registry")
	tree, err := registry.Load("range.npy.gz", codec.FS(files))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(tensor.Values[float64](tree.(*tensor.Tensor)))
	// Output: [0 1 2] <nil>
}

func ExampleOpen() {
	path := "../testdata/registry/model.safetensors.index.json"
	f, err := registry.Open(path) // reads only the index
	if err != nil {
		log.Fatal(err)
	}
	defer f.Close()
	head, err := f.Tensor("head.weight") // opens only its shard
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(head)
	// Output: bfloat16[4]
}

func ExampleWrite() {
	err := registry.Write(os.Stdout, map[string]any{"epoch": 3, "loss": []float64{2, 0.5}}, codec.Format("json"))
	if err != nil {
		log.Fatal(err)
	}
	// Output: {"epoch": 3, "loss": [2.0, 0.5]}
}

func ExampleShardSize() {
	folder, err := os.MkdirTemp("", "checkpoint")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(folder)
	weights := map[string][]float32{"a": make([]float32, 200), "b": make([]float32, 200)}
	err = registry.Save(filepath.Join(folder, "model.safetensors"), weights, registry.ShardSize(1000))
	files, _ := os.ReadDir(folder)
	for _, file := range files {
		fmt.Println(file.Name())
	}
	fmt.Println(err)
	// Output:
	// model-00001-of-00002.safetensors
	// model-00002-of-00002.safetensors
	// model.safetensors.index.json
	// <nil>
}

// CSV is a format that can only be read.
type CSV struct{}

func (CSV) Name() string         { return "csv" }
func (CSV) Extensions() []string { return []string{".csv"} }

func (CSV) Decode(src *codec.Source) (any, error) {
	rows, err := csv.NewReader(src.Reader()).ReadAll()
	table := nested.NewList()
	for _, row := range rows {
		cells := nested.NewList()
		for _, cell := range row {
			cells.Items = append(cells.Items, cell)
		}
		table.Items = append(table.Items, cells)
	}
	return table, err
}

// A registry of one's own can add formats, and leave out those that a server should not parse.
func ExampleNew() {
	uploads := codec.FS(fstest.MapFS{"labels.csv": {Data: []byte("0,cat\n1,dog\n")}, "model.pkl": {Data: []byte("\x80\x02N.")}})
	formats, err := registry.New(CSV{}, textfile.JSON{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(formats.Load("labels.csv", uploads))
	fmt.Println(formats.Load("model.pkl", uploads))
	fmt.Println(formats.Save("labels.csv", nil))
	// Output:
	// [['0', 'cat'], ['1', 'dog']] <nil>
	// <nil> model.pkl: neither the name nor the content is of a known format; the known extensions are .csv .json (also with .gz .z .bz2 .xz .lzma .lz4 .zst) and .index.json
	// labels.csv: the format csv can be read but not written
}
