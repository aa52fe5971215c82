package codec_test

import (
	"archive/zip"
	"bytes"
	"compress/zlib"
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
)

// Sketch is a format that is only a Decode function.
type Sketch func(*codec.Source) (any, error)

func (Sketch) Name() string                            { return "sketch" }
func (Sketch) Extensions() []string                    { return []string{".sketch"} }
func (s Sketch) Decode(src *codec.Source) (any, error) { return s(src) }

// The file holds the first of two chunks, shuffled and then compressed. The second was never written.
func ExampleSource_TensorOfChunks() {
	var file bytes.Buffer
	w := zlib.NewWriter(&file)
	if _, err := w.Write([]byte{1, 2, 3, 0, 0, 1}); err != nil { // the low bytes, then the high bytes
		log.Fatal(err)
	}
	if err := w.Close(); err != nil {
		log.Fatal(err)
	}

	format := Sketch(func(src *codec.Source) (any, error) {
		return src.TensorOfChunks(codec.Grid{
			DType:      tensor.Uint16,
			Shape:      []int{5},
			ChunkShape: []int{3},
			Fill:       []byte{9, 0},
			Find: func(_ context.Context, number int64) (codec.Chunk, error) {
				if number > 0 {
					return codec.Chunk{Absent: 1}, nil
				}
				filters := []codec.Filter{codec.ZlibFilter(), codec.ShuffleFilter(2)}
				return codec.Chunk{Offset: 0, Size: int64(file.Len()), Filters: filters}, nil
			},
		})
	})
	tree, err := codec.LoadBytes(format, file.Bytes())
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(tensor.Values[int](tree.(*tensor.Tensor)))
	// Output: [1 2 259 9 9] <nil>
}

// The file stores tenths. A load keeps the computed values, and not the stored ones as well.
func ExampleSource_Track() {
	format := Sketch(func(src *codec.Source) (any, error) {
		tenths, err := src.Untracked().Tensor(0, tensor.Uint8, 3)
		if err != nil {
			return nil, err
		}
		values, err := tensor.Compute(tenths.Shape(), 1, func(p *tensor.Pass) (tensor.Fill[float32], error) {
			read, err := tensor.Reader[float32](p, tenths)
			return func(dst []float32, first int64) error {
				err := read(dst, first)
				for i := range dst {
					dst[i] /= 10
				}
				return err
			}, err
		}, tenths)
		if err != nil {
			return nil, err
		}
		return src.Track(values), nil
	})
	tree, err := codec.LoadBytes(format, []byte{5, 15, 20})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(tensor.Values[float32](tree.(*tensor.Tensor)))
	// Output: [0.5 1.5 2] <nil>
}

func ExampleSource_ZipMember() {
	var file bytes.Buffer
	archive := zip.NewWriter(&file)
	w, err := archive.Create("config.json")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Fprint(w, `{"layers": 12}`)
	if err := archive.Close(); err != nil {
		log.Fatal(err)
	}

	format := Sketch(func(src *codec.Source) (any, error) {
		member, err := src.ZipMember("config.json")
		if err != nil {
			return nil, err
		}
		return member.ReadJSON()
	})
	tree, err := codec.LoadBytes(format, file.Bytes())
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(nested.Repr(tree))
	// Output: {'layers': 12}
}

func ExampleSource_IsLocal() {
	readSize := Sketch(func(src *codec.Source) (any, error) {
		if src.IsLocal() {
			return "4 KiB", nil
		}
		return "1 MiB", nil // each read may be a round trip
	})
	fmt.Println(codec.LoadBytes(readSize, []byte("data")))
	// Output: 4 KiB <nil>
}

// A few bytes of a file ask for a terabyte of copies.
func ExampleBudget_CheckCopies() {
	format := Sketch(func(src *codec.Source) (any, error) {
		return nil, src.Budget().CheckCopies(1<<40, 4)
	})
	_, err := codec.LoadBytes(format, []byte("data"))
	fmt.Println(errors.Is(err, codec.ErrLimit))
	// Output: true
}
