package tensor_test

import (
	"fmt"
	"log"

	"github.com/tensorio/tensorio/tensor"
)

func Example() {
	t, err := tensor.New([]int16{1, 2, 3, 4, 5, 6}, 2, 3)
	if err != nil {
		log.Fatal(err)
	}
	transposed, err := t.Permute(1, 0)
	if err != nil {
		log.Fatal(err)
	}
	values, err := tensor.Values[float32](transposed)
	fmt.Println(transposed, values, err)
	// Output: int16[3 2] [1 4 2 5 3 6] <nil>
}

func ExampleValues_overflow() {
	t, _ := tensor.New([]int32{1, 300})
	_, err := tensor.Values[uint8](t)
	fmt.Println(err)
	// Output: element [1] is 300, which uint8 cannot hold
}

func ExampleChunks() {
	t, _ := tensor.New([]float32{1, 2, 3})
	sum := 0.0
	for chunk, err := range tensor.Chunks[float64](t) {
		if err != nil {
			log.Fatal(err)
		}
		for _, v := range chunk {
			sum += v
		}
	}
	fmt.Println(sum)
	// Output: 6
}

func ExampleTensor_Reinterpret() {
	void, _ := tensor.FromBytes("V2", []byte{0xc0, 0x3f}, 1) // bfloat16, as np.save leaves it
	t, _ := void.Reinterpret(tensor.BF16)
	fmt.Println(tensor.Values[float32](t))
	// Output: [1.5] <nil>
}
