package codec_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"log"
	"strings"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/tensor"
	"github.com/tensorio/tensorio/textfile"
)

// Samples is a format with a 32-bit count and then that many float32s.
type Samples struct{}

func (Samples) Name() string { return "samples" }

func (Samples) Extensions() []string { return []string{".samples"} }

func (Samples) Decode(src *codec.Source) (any, error) {
	head, err := src.Head()
	if err != nil {
		return nil, err
	}
	if len(head) < 4 {
		return nil, codec.ErrTruncated
	}
	return src.Tensor(4, tensor.Float32, int(binary.LittleEndian.Uint32(head)))
}

func (Samples) Encode(dst *codec.Sink, tree any) error {
	t, ok := tree.(*tensor.Tensor)
	if !ok || t.DType() != tensor.Float32 {
		return fmt.Errorf("%w: samples are a tensor of float32", codec.ErrType)
	}
	if err := binary.Write(dst, binary.LittleEndian, uint32(t.Len())); err != nil {
		return err
	}
	_, err := t.WriteTo(dst)
	return err
}

// A format needs only Decode and Encode to get every source, lazy reads and atomic saves.
func Example() {
	var file bytes.Buffer
	if err := codec.Write(Samples{}, &file, []float32{1, 2.5}); err != nil {
		log.Fatal(err)
	}
	tree, err := codec.Read(Samples{}, &file)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(tensor.Values[float64](tree.(*tensor.Tensor)))
	// Output: [1 2.5] <nil>
}

func ExampleWithLimits() {
	_, err := textfile.Read(strings.NewReader("[[[1]]]"), codec.WithLimits(codec.Limits{Depth: 2}))
	fmt.Println(errors.Is(err, codec.ErrLimit))
	fmt.Println(err)
	// Output:
	// true
	// line 1, column 3: a nesting depth of 3 exceeds the limit of 2; to allow it, raise codec.Limits.Depth
}

func ExampleError() {
	_, err := codec.LoadBytes(Samples{}, []byte{200, 0, 0, 0})
	if where, ok := errors.AsType[*codec.Error](err); ok {
		fmt.Println(errors.Is(err, codec.ErrTruncated), where.Offset)
	}
	// Output: true 4
}
