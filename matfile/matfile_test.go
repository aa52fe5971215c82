package matfile_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/big"
	"os"
	"strings"
	"testing"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/matfile"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
)

const fixtures = "../testdata/matfile/"

func contents(name string) []byte { return check.Must(os.ReadFile(fixtures + name + ".mat")) }

func written(t *testing.T, v any, opts ...codec.Option) []byte {
	var b bytes.Buffer
	check.OK(t, matfile.Write(&b, v, opts...))
	return b.Bytes()
}

// spell returns each leaf of a tree as text, with a tensor's values.
func spell(t *testing.T, tree any) map[string]string {
	leaves := map[string]string{}
	check.OK(t, nested.Walk(tree, func(path string, leaf any) error {
		x, ok := leaf.(*tensor.Tensor)
		if !ok {
			leaves[path] = nested.Repr(leaf)
			return nil
		}
		if kind := x.DType().Kind(); kind == tensor.KindDateTime || kind == tensor.KindTimeDelta {
			text, err := spellTimes(x)
			leaves[path] = text
			return err
		}
		if _, sparse := x.Sparse(); sparse {
			leaves[path], x = "sparse ", x.Dense()
		}
		values, err := tensor.Values[complex128](x)
		leaves[path] += fmt.Sprint(x, " ", strings.NewReplacer("+0i", "", "(", "", ")", "").Replace(fmt.Sprint(values)))
		return err
	}))
	return leaves
}

func scipyLeaves() map[string]string {
	leaves := map[string]string{
		"bool": "bool[2 3] [0 1 1 1 1 1]", "text": "'héé😀'", "rows.0": "'ab'", "rows.1": "'c '",
		"cell.0.0": "float64[1 1] [1]", "cell.0.1": "'a'", "cell.1.0": "int64[2 3] [0 1 2 3 4 5]", "cell.1.1.k": "float64[1 1] [2]",
		"struct.x": "float64[1 1] [1]", "struct.inner.y": "'z'", "structs.0.v": "float64[1 1] [1]", "structs.1.v": "float64[1 1] [2]",
		"object.v": "float64[1 1] [1]", "sparse": "sparse float64[2 3] [0 1 2 3 4 5]", "empty": "float64[0 3] []",
	}
	for name := range strings.FieldsSeq("int8 int16 int32 int64 uint8 uint16 uint32 uint64 float32 float64 complex64 complex128") {
		leaves[name] = name + "[2 3] [0 1 2 3 4 5]"
	}
	return leaves
}

// expected has the leaves of each group of fixtures.
var expected = map[string]map[string]string{
	"scipy_plain scipy_compressed": scipyLeaves(),
	"scipy_v4": {
		"d": "float64[2 3] [0 1 2 3 4 5]", "z": "complex128[2 3] [0 0+1i 0+2i 0+3i 0+4i 0+5i]", "rows.0": "'ab'", "rows.1": "'cd'",
		"sparse": "sparse complex128[2 3] [0 0+1i 0+2i 0+3i 0+4i 0+5i]",
	},
	"octave_v6 octave_v7": {
		"d": "float64[2 3] [0 1 2 3 4 5]", "z": "complex64[1 2] [1+2i 3-4i]", "i": "int16[2 2 2] [0 4 2 6 1 5 3 7]", "b": "bool[1 2] [1 0]",
		"text": "'hello'", "accents": "'héé'", "wide": "'温度😀'", "rows.0": "'ab'", "rows.1": "'cd'", "blank": "''", "none": "float64[0 0] []",
		"c.0.0": "float64[1 1] [1]", "c.0.1": "'a'", "c.1.0": "float64[1 2] [2 3]", "c.1.1": "[]",
		"s.name": "'für'", "s.rows.0": "'é'", "s.rows.1": "'è'", "s.inner.x": "float64[1 1] [5]",
		"r.0.v": "float64[1 1] [1]", "r.1.v": "float64[1 1] [2]",
		"sp": "sparse float64[2 3] [0 1 0 2 0 3]", "spz": "sparse complex128[1 2] [0 0+1i]",
		"spb": "sparse bool[2 2] [0 1 1 0]", "sp0": "sparse float64[2 3] [0 0 0 0 0 0]",
	},
	"octave_v4": {"d": "float64[2 3] [0 1 2 3 4 5]", "text": "'hello'", "sp": "sparse float64[2 3] [0 1 0 2 0 3]"},
	"little_endian big_endian big_endian_compressed": {
		"narrow": "float64[2 3] [0 1 2 3 4 5]", "z": "complex128[1 2] [-1+0.5i 300+2i]", "zi": "complex128[1 1] [1-2i]",
		"units": "'é😀'", "spaces": "'  '", "unset.0": "float64[0 0] []", "unset.1": "float64[1 1] [1]",
		"twice.a": "float64[1 1] [1]", "twice._1_a": "float64[1 1] [2]", "nobody": "[]", "mask": "sparse bool[2 2] [0 1 1 0]",
		"handle": "MATLAB.function_handle({'f': float64[1 1]})", "table": "MATLAB.table('MCOS', uint32[6 1], uint8[1 8])",
		"after": "float32[1 1] [1.5]",
	},
	"big_endian_v4": {"x": "int16[1 2] [-1 300]"},
}

func TestLoadOpenAndSaveAgain(t *testing.T) {
	for names, want := range expected {
		for name := range strings.FieldsSeq(names) {
			t.Run(name, func(t *testing.T) {
				tree := check.Must(matfile.Read(bytes.NewReader(contents(name))))
				check.Equal(t, spell(t, tree), want)
				f := check.Must(matfile.Open(fixtures + name + ".mat"))
				defer f.Close()
				check.Equal(t, spell(t, f.Root()), want)
				for _, option := range []codec.Option{nil, codec.Compress()} {
					saved := written(t, f.Root(), option)
					again := check.Must(matfile.LoadBytes(saved))
					check.Equal(t, spell(t, again), want)
					check.Equal(t, written(t, again, option), saved)
				}
			})
		}
	}
}

func TestGoValues(t *testing.T) {
	coo := check.Must(tensor.NewSparse(tensor.Sparse{
		Layout: tensor.COO, Indices: check.Must(tensor.New([]int64{1, 0, 1, 0, 1, 0}, 2, 3)), Values: check.Must(tensor.New([]float32{1, 2, 4})),
	}, 2, 2))
	tree := check.Must(matfile.LoadBytes(written(t, map[string]any{
		"n": 7, "f": float32(0.5), "ok": true, "none": nil, "u": uint64(math.MaxUint64), "row": []int16{1, 2},
		"bytes": []byte{1}, "words": []string{"a", ""}, "coo": coo, "s": map[string]any{},
	})))
	check.Equal(t, spell(t, tree), map[string]string{
		"n": "int64[1 1] [7]", "f": "float32[1 1] [0.5]", "ok": "bool[1 1] [1]", "none": "float64[0 0] []",
		"u": "uint64[1 1] [1.8446744073709552e+19]", "row": "int16[1 2] [1 2]", "bytes": "uint8[1 1] [1]",
		"words.0": "'a'", "words.1": "''", "coo": "sparse float64[2 2] [0 2 5 0]", "s": "{}",
	})
}

func TestWhatItCannotHold(t *testing.T) {
	for text, v := range map[string]any{
		"named variables":      []float32{1},
		"replace its dots":     map[string]any{"fc.weight": 1},
		`"s._x"`:               map[string]any{"s": map[string]any{"_x": 1}},
		"codec.CastFloats":     map[string]any{"h": []tensor.BFloat16{0}},
		"over 64 bits":         map[string]any{"n": new(big.Int).Lsh(big.NewInt(1), 64)},
		"not UTF-8":            map[string]any{"s": "\xff"},
		`"c.0": a MAT-file ca`: map[string]any{"c": []any{&nested.Object{Class: nested.Global{Module: "argparse", Name: "Namespace"}}}},
	} {
		var b bytes.Buffer
		check.Fails(t, matfile.Write(&b, v), codec.ErrType, text)
		check.Equal(t, b.Len(), 0)
	}
}

func TestOtherFormats(t *testing.T) {
	_, err := matfile.Load(fixtures + "bad_octave_text.mat")
	check.Fails(t, err, errors.ErrUnsupported, "bad_octave_text", "-v7")
	_, err = matfile.Load(fixtures + "bad_v73.mat")
	check.Fails(t, err, codec.ErrTruncated, "bad_v73")
}

func TestLargeCompressedVariables(t *testing.T) {
	long := make([]uint8, 17<<20) // more than is compressed into memory
	long[len(long)-1] = 7
	grid := make([]int32, 600*700)
	for i := range grid {
		grid[i] = int32(i)
	}
	matrix := check.Must(tensor.New(grid, 600, 700))
	data := written(t, map[string]any{"a": long, "b": matrix, "c": []any{matrix}}, codec.Compress())
	tree := check.Must(matfile.LoadBytes(data, codec.Workers(3)))
	find := func(path string) *tensor.Tensor { return check.Must(nested.Find(tree, path)).(*tensor.Tensor) }
	check.Equal(t, check.Must(tensor.View[uint8](find("a"))), long)
	for _, path := range []string{"b", "c.0"} {
		check.Equal(t, check.Must(tensor.Values[int32](find(path))), grid)
	}
}

func TestACutFileIsAnErrorOrEndsWithAVariable(t *testing.T) {
	for _, name := range []string{"octave_v6", "big_endian_compressed", "scipy_v4"} {
		data, variables := contents(name), -1
		for i := range data {
			tree, err := matfile.LoadBytes(data[:i])
			if err != nil {
				check.Fails(t, err, codec.ErrTruncated)
			} else if n := tree.(*nested.Dict).Len(); n > variables {
				variables = n
			} else {
				t.Errorf("%s loads with %d bytes, which end no variable", name, i)
			}
		}
	}
}

func TestDamage(t *testing.T) {
	for name, checksummed := range map[string]bool{"big_endian": false, "scipy_v4": false, "octave_v7": true} {
		data := contents(name)
		want := spell(t, check.Must(matfile.LoadBytes(data)))
		for i := range data {
			data[i] ^= 1 << (i % 8)
			if tree, err := matfile.LoadBytes(data); err == nil && checksummed {
				for path, leaf := range spell(t, tree) {
					check.Equal(t, path+leaf, path+want[path])
				}
			}
			data[i] ^= 1 << (i % 8)
		}
	}
}

func TestLimits(t *testing.T) {
	var deep any = 1
	for range 20 {
		deep = []any{deep}
	}
	_, err := matfile.LoadBytes(written(t, map[string]any{"c": deep}), codec.WithLimits(codec.Limits{Depth: 10}))
	check.Fails(t, err, codec.ErrLimit, "Depth", `"c.0.0`)

	// A struct with no fields stores nothing for its elements.
	data := written(t, map[string]any{"s": map[string]any{}})
	const dimensionsAt = 160
	binary.LittleEndian.PutUint32(data[dimensionsAt:], math.MaxInt32)
	_, err = matfile.LoadBytes(data)
	check.Fails(t, err, codec.ErrLimit, "ExpansionRatio")
}
