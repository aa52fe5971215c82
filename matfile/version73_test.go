package matfile_test

import (
	"bytes"
	"io"
	"testing"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/matfile"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
)

func TestVersion73HasTheTreeOfVersion7(t *testing.T) {
	want := check.Must(matfile.LoadBytes(contents("twin_v7")))
	f := check.Must(matfile.Open(fixtures + "twin_v73.mat"))
	defer f.Close()
	for _, got := range []any{f.Root(), check.Must(matfile.LoadBytes(contents("twin_v73")))} {
		check.Equal(t, spell(t, got), spell(t, want))
		// Equal bytes also show the order of the fields, and what each list was.
		check.Equal(t, written(t, got), written(t, want))
	}
	parts, _ := check.Must(f.Tensor("sparse")).Sparse()
	check.Equal(t, parts.Indices.DType(), tensor.Int32)
	corner := check.Must(check.Must(check.Must(f.Tensor("chunked")).Slice(0, 2, 3)).Slice(2, 3, 5))
	check.Equal(t, check.Must(tensor.Values[int](corner)), []int{43, 44, 48, 49, 53, 54, 58, 59})
}

func TestVersion73Objects(t *testing.T) {
	tree := check.Must(matfile.LoadBytes(contents("objects_v73")))
	leaves := spell(t, tree)
	check.Equal(t, leaves["old.x"], "float64[2 3] [0 1 2 3 4 5]")
	check.Equal(t, leaves["zi"], "complex128[1 1] [1-2i]")
	for path, class := range map[string]string{"old": "Point", "handle": "function_handle", "table": "table"} {
		o := check.Must(nested.Find(tree, path)).(*nested.Object)
		check.Equal(t, o.Class, nested.Global{Module: "MATLAB", Name: class})
		err := matfile.Write(io.Discard, map[string]any{"v": o})
		if class == "table" { // its contents are in the subsystem, which version 5 stores differently
			check.Fails(t, err, codec.ErrType)
		} else {
			check.OK(t, err)
		}
	}
}

func TestVersion73SparseZerosOfAnUnknownClassAreDoubles(t *testing.T) {
	data := bytes.ReplaceAll(contents("twin_v73"), []byte("double"), []byte("dovble"))
	tree := check.Must(matfile.LoadBytes(data))
	check.Equal(t, spell(t, tree)["zeros"], "sparse float64[2 3] [0 0 0 0 0 0]")
}
