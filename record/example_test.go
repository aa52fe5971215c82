package record_test

import (
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/record"
	"github.com/tensorio/tensorio/registry"
	"github.com/tensorio/tensorio/tensor"
)

const checkpoint = "../testdata/record/last.ckpt"

// zeros returns a state dict with a vector under each key.
func zeros(keys ...string) *nested.Dict {
	d := new(nested.Dict)
	for _, key := range keys {
		t, _ := tensor.New(make([]float32, 2))
		d.Set(key, t)
	}
	return d
}

func ExampleLoad() {
	var c struct {
		Epoch int
		Args  struct{ Hidden []int }
		Head  [][]float32 `tensor:"state_dict.module.classifier.weight,transpose,shape=*x2"`
	}
	err := record.Load(checkpoint, &c, record.AllowUnused())
	fmt.Println(c.Epoch, c.Args.Hidden, c.Head, err)
	// Output: 7 [3 3] [[0 1.5] [0.5 2] [1 2.5]] <nil>
}

func ExampleDecode() {
	f, err := registry.Open(checkpoint, codec.Mmap())
	if err != nil {
		log.Fatal(err)
	}
	defer f.Close()
	var head struct{ Weight *tensor.Tensor } // stays in the file
	err = record.Decode(f, &head, record.TopLevelKey("state_dict.module.classifier"))
	fmt.Println(head.Weight, err)
	// Output: float32[2 3] <nil>
}

func ExampleSave() {
	dir, err := os.MkdirTemp("", "")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	type Linear struct{ Weight [][]float32 }
	m := struct{ UpProj Linear }{Linear{[][]float32{{1, 2}}}}
	if err := record.Save(filepath.Join(dir, "m.pt"), m); err != nil {
		log.Fatal(err)
	}
	tree, err := registry.Load(filepath.Join(dir, "m.pt"))
	fmt.Println(slices.Collect(tree.(*nested.Dict).Keys()), err)
	// Output: [up_proj.weight] <nil>
}

func ExampleEncode() {
	fmt.Println(record.Encode(struct{ LearningRate float64 }{0.5}))
	// Output: {'learning_rate': 0.5} <nil>
}

func ExampleSelect() {
	tree := map[string]any{"model": map[string]any{"a.w": 1, "b.w": 2}, "epoch": 3}
	fmt.Println(record.Select(tree, record.TopLevelKey("model"), record.Drop(`^b\.`)))
	// Output: {'a.w': 1} <nil>
}

func ExampleWith() {
	var c struct{ Epoch int }
	files := record.With(codec.FS(os.DirFS("../testdata/record")))
	err := record.Load("last.ckpt", &c, files, record.AllowUnused())
	fmt.Println(c.Epoch, err)
	// Output: 7 <nil>
}

func ExampleTopLevelKey() {
	var args struct{ LR float64 }
	fmt.Println(record.Load(checkpoint, &args, record.TopLevelKey("args")), args.LR)
	fmt.Println(record.Load(checkpoint, &args, record.TopLevelKey("config")))
	// Output:
	// <nil> 0.001
	// ../testdata/record/last.ckpt: "config": the top-level key was not found; the root has "epoch", "args", "state_dict", "optimizer"
}

func ExampleRemap() {
	var m struct{ Layers []struct{ Weight []float32 } }
	err := record.Decode(zeros("fc0.weight", "fc1.weight"), &m, record.Remap(`^fc(\d+)`, "layers.$1"))
	fmt.Println(len(m.Layers), err)
	// Output: 2 <nil>
}

func ExampleKeep() {
	var m map[string][]float32
	err := record.Decode(zeros("encoder.weight", "decoder.weight"), &m, record.Keep(`^encoder\.`))
	fmt.Println(m, err)
	// Output: map[encoder.weight:[0 0]] <nil>
}

func ExampleDrop() {
	var m struct{ Weight []float32 }
	fmt.Println(record.Decode(zeros("weight", "rotary.inv_freq"), &m, record.Drop(`inv_freq$`)))
	// Output: <nil>
}

func ExampleCompactIndexes() {
	var layers []struct{ Weight []float32 }
	err := record.Decode(zeros("0.weight", "2.weight", "4.weight"), &layers, record.CompactIndexes())
	fmt.Println(len(layers), err)
	// Output: 3 <nil>
}

func ExampleAllowMissing() {
	m := struct{ Weight, Bias []float32 }{Bias: []float32{1, 1}}
	err := record.Decode(zeros("weight"), &m, record.AllowMissing())
	fmt.Println(m, err)
	// Output: {[0 0] [1 1]} <nil>
}

func ExampleAllowUnused() {
	var m struct{ Weight []float32 }
	fmt.Println(record.Decode(zeros("weight", "bias"), &m))
	fmt.Println(record.Decode(zeros("weight", "bias"), &m, record.AllowUnused()))
	// Output:
	// unused "bias"
	//   hint: give each tensor a field, or leave it out with record.Drop or record.AllowUnused
	// <nil>
}

func ExampleExactDTypes() {
	var m struct{ Weight []float64 }
	fmt.Println(record.Decode(zeros("weight"), &m, record.ExactDTypes()))
	// Output: wrong type "weight" for field Weight: the dtype is float32, but the field's is float64, and record.ExactDTypes forbids converting
}

func ExampleCastFloats() {
	var m struct{ Weight *tensor.Tensor }
	err := record.Decode(zeros("weight"), &m, record.CastFloats(tensor.BF16))
	fmt.Println(m.Weight, err)
	// Output: bfloat16[2] <nil>
}

func ExampleReportTo() {
	var m struct{ Weight []float32 }
	var report record.Report
	err := record.Decode(zeros("weight", "bias"), &m, record.AllowUnused(), record.Remap(`^module\.`, ""), record.ReportTo(&report))
	fmt.Println(err, report)
	// Output:
	// <nil> no problems
	//   note: unused "bias"
	//   note: idle rule: Remap(`^module\.`, "") matches no key
}

func ExampleDebug() {
	var m struct{ Weight []float32 }
	err := record.Decode(zeros("module.weight", "module.mask"), &m, record.Remap(`^module\.`, ""), record.Drop("mask"), record.Debug(os.Stdout))
	fmt.Println(err)
	// Output:
	// IN THE FILE    KEY     DTYPE    SHAPE  FIELD
	// module.weight  weight  float32  [2]    Weight
	// module.mask    mask    float32  [2]    (dropped)
	// <nil>
}

func ExampleError() {
	var m struct{ Weight, Bias []float32 }
	err := record.Decode(zeros("weight", "bais"), &m)
	if e, ok := errors.AsType[*record.Error](err); ok {
		for _, p := range e.Problems {
			fmt.Printf("%s %q %q %q\n", p.Kind, p.Key, p.Field, p.Near)
		}
	}
	// Output:
	// missing "bias" "Bias" "bais"
	// unused "bais" "" ""
}

func ExampleVariants() {
	type Norm any
	type RMSNorm struct{ Weight []float32 }
	type LayerNorm struct{ Weight, Bias []float32 }
	var m struct{ Norm Norm }
	err := record.Decode(zeros("norm.weight", "norm.bias"), &m, record.Variants[Norm](RMSNorm{}, LayerNorm{}))
	fmt.Printf("%T %v\n", m.Norm, err)
	// Output: record_test.LayerNorm <nil>
}

func ExampleConverter() {
	type Vector struct{ data []float64 }
	toVector := record.Converter(func(t *tensor.Tensor, v *Vector) (err error) {
		v.data, err = tensor.Values[float64](t)
		return err
	})
	var m struct{ Bias *Vector }
	err := record.Decode(zeros("bias"), &m, toVector)
	fmt.Println(m.Bias.data, err)
	// Output: [0 0] <nil>
}

// TokenIDs is a number or a list in a model's config.
type TokenIDs []int

func (ids *TokenIDs) UnmarshalTree(tree any) error {
	if _, isList := tree.(*nested.List); !isList {
		tree = nested.NewList(tree)
	}
	return record.Decode(tree, (*[]int)(ids))
}

func ExampleUnmarshaler() {
	var config struct{ EOSTokenID TokenIDs }
	err := record.Decode(map[string]any{"eos_token_id": 2}, &config)
	fmt.Println(config.EOSTokenID, err)
	// Output: [2] <nil>
}
