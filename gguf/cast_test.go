package gguf_test

import (
	"bytes"
	"path/filepath"
	"testing"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/gguf"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/record"
	"github.com/tensorio/tensorio/tensor"
)

func fileType(tree any) any {
	label, _ := codec.Metadata(tree).Get("general.file_type")
	return label
}

func TestACastSparesWhatLlamaQuantizeDoes(t *testing.T) {
	tied := check.Must(tensor.New(make([]float32, 64), 2, 32))
	model := map[string]any{"output.weight": tied, "output_norm.weight": [32]float32{}, "cls.weight": [1][32]float32{}}
	for _, name := range []string{
		"token_types.weight", "position_embd.weight", "blk.0.attn_q_norm.weight", "blk.0.ffn_gate_inp.weight",
		"blk.0.ssm_a", "blk.0.ssm_conv1d.weight", "blk.0.ffn_up_exps.bias",
	} {
		model[name] = tied
	}
	keys := codec.WithMetadata(map[string]any{"general.architecture": "bert"})
	path := filepath.Join(t.TempDir(), "m.gguf")
	for d, label := range map[tensor.DType]int64{tensor.Float16: 1, tensor.BF16: 32, tensor.Q8_0: 7, tensor.Q4_0: 2} {
		saves := []func() error{
			func() error { return gguf.Save(path, model, keys, codec.CastFloats(d)) },
			func() error { return record.Save(path, model, record.With(keys, codec.CastFloats(d))) },
			func() error {
				w := check.Must(gguf.Create(path, keys, codec.CastFloats(d)))
				for name, v := range model {
					check.OK(t, w.Add(name, v))
				}
				return w.Close()
			},
		}
		if d.Kind() == tensor.KindFloat {
			saves = append(saves, func() error { return record.Save(path, model, record.With(keys), record.CastFloats(d)) })
		}
		for i, save := range saves {
			check.OK(t, save())
			saved := check.Must(gguf.Load(path))
			check.Equal(t, fileType(saved), any(label))
			for name := range model {
				want := tensor.Float32
				if name == "output.weight" {
					want = d
				}
				if got := tensorAt(saved, name).DType(); got != want {
					t.Errorf("save %d to %s: %s is %s, want %s", i, d, name, got, want)
				}
			}
		}
	}
}

func TestTheFileTypeFollowsTheTensors(t *testing.T) {
	blocks := map[string]any{"output.weight": tensorAt(check.Must(gguf.Load(fixture("blocks.gguf"))), "q4_k")}
	mixed := check.Must(gguf.LoadBytes(check.Must(written(blocks, codec.WithMetadata(map[string]any{"general.file_type": 15})))))
	for want, opts := range map[any][]codec.Option{
		int64(15): {codec.CastFloats(tensor.Q8_0)},
		int64(7):  {codec.CastFloats(tensor.Q8_0), codec.Densify()},
		int64(0):  {codec.Densify()},
		nil:       {codec.CastFloats(tensor.Float64), codec.Densify()},
	} {
		check.Equal(t, fileType(check.Must(gguf.LoadBytes(check.Must(written(mixed, opts...))))), want)
	}
}

func TestProgressCountsWhatIsCast(t *testing.T) {
	var last [2]int64
	report := codec.Progress(func(done, total int64) { last = [2]int64{done, total} })
	check.Must(written(map[string]any{"matrix": [2][32]float32{}, "vector": [4]float32{}}, codec.CastFloats(tensor.Float16), report))
	check.Equal(t, last, [2]int64{144, 144})
}

func TestAKeyMayBeRepeatedWithTheSameValue(t *testing.T) {
	twice := func(first, second any) (any, error) {
		data := check.Must(written(map[string]any{}, codec.WithMetadata(map[string]any{"key.1": first, "key.2": second})))
		return gguf.LoadBytes(bytes.Replace(data, []byte("key.2"), []byte("key.1"), 1))
	}
	values := []any{"a", "b", 1, 2, 0.5, true, uint64(1 << 63), []string{"a"}, []string{"b"}, []int32{1}, []int32{2}, []uint32{1}}
	for i, first := range values {
		for j, second := range values {
			tree, err := twice(first, second)
			if i != j {
				check.Fails(t, err, codec.ErrDamaged, "key.1", "key twice")
				continue
			}
			check.OK(t, err)
			check.Equal(t, codec.Metadata(tree).Len(), 1)
		}
	}
}
