package npz_test

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"log"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/npz"
	"github.com/tensorio/tensorio/tensor"
)

func Example() {
	f, err := npz.Open("../testdata/npz/deflated.npz")
	if err != nil {
		log.Fatal(err)
	}
	defer f.Close()
	w, err := f.Tensor("w")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(tensor.Values[float32](w))
	// Output: [0 1 2 3 4 5] <nil>
}

func ExampleWriter() {
	var file bytes.Buffer
	w := npz.NewWriter(&file, codec.Compress())
	defer w.Abort()
	for i := range 2 {
		if err := w.Add(fmt.Sprint("batch", i), make([]float32, 1024)); err != nil {
			log.Fatal(err)
		}
	}
	if err := w.Close(); err != nil {
		log.Fatal(err)
	}
	fmt.Println(npz.Read(&file))
	// Output: {'batch0': float32[1024], 'batch1': float32[1024]} <nil>
}

func ExampleReadMember() {
	archive, err := zip.OpenReader("../testdata/npz/mixed.npz")
	if err != nil {
		log.Fatal(err)
	}
	defer archive.Close()
	fmt.Println(npz.ReadMember(&archive.Reader, "bare"))
	// Output: float32[2 3] <nil>
}

func ExampleWriteMember() {
	var file bytes.Buffer
	archive := zip.NewWriter(&file)
	err := npz.WriteMember(archive, "weights", [][]float64{{1, 2}, {3, 4}})
	if err := errors.Join(err, archive.Close()); err != nil {
		log.Fatal(err)
	}
	fmt.Println(npz.Read(&file))
	// Output: {'weights': float64[2 2]} <nil>
}
