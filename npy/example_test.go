package npy_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"

	"github.com/tensorio/tensorio/npy"
	"github.com/tensorio/tensorio/tensor"
)

func Example() {
	v, err := npy.Load("../testdata/npy/fortran.npy")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(v)
	fmt.Println(tensor.Values[float32](v.(*tensor.Tensor)))
	// Output:
	// int16[2 3]
	// [0 1 2 3 4 5] <nil>
}

func ExampleRead() {
	var stream bytes.Buffer
	if err := errors.Join(npy.Write(&stream, []float32{1, 2}), npy.Write(&stream, []string{"cat", "dog"})); err != nil {
		log.Fatal(err)
	}
	for {
		v, err := npy.Read(&stream)
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			log.Fatal(err)
		}
		fmt.Println(v)
	}
	// Output:
	// float32[2]
	// U3[2]
}

func ExampleLoadInto() {
	const path = "../testdata/npy/big_endian.npy"
	pixels := make([]float32, 2*3)
	err := npy.LoadInto(path, pixels, []int{2, 3}, npy.AllowConversion())
	fmt.Println(pixels, err)
	// Output: [0 1 2 3 4 5] <nil>
}

func ExampleAppend() {
	folder, err := os.MkdirTemp("", "")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(folder)
	path := filepath.Join(folder, "embeddings.npy")

	for range 3 {
		batch := [][]float32{{1, 2, 3, 4}, {5, 6, 7, 8}}
		if err := npy.Append(path, batch); err != nil {
			log.Fatal(err)
		}
	}
	header, err := npy.LoadHeader(path)
	fmt.Println(header.DType, header.Shape, err)
	// Output: float32 [6 4] <nil>
}
