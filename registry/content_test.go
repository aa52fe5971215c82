package registry_test

import (
	"testing"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
)

// contents returns a file in the format of the name, whose tensor w is n.
func contents(name string, n int) string { return string(files{name: n}.fs()[name].Data) }

func TestAFolderFindsWeightsByTheirContent(t *testing.T) {
	for name, f := range map[string]files{
		"AllenNLP":                 {"weights.th": contents("x.pt", 1), "config.json": "{}", "vocabulary/tokens.txt": "a", "LICENSE": "text"},
		"no extension":             {"checkpoint": contents("x.safetensors", 1), "empty": ""},
		"a pickle":                 {"model.sav": contents("x.pkl", 1), "README.md": "text"},
		"a known name comes first": {"model.pt": 1, "model.pt.bak": contents("x.pt", 2)},
	} {
		t.Run(name, func(t *testing.T) {
			trees, errs := everyWay(t, f)
			for i, tree := range trees {
				check.OK(t, errs[i])
				w := check.Must(nested.Find(tree, "w")).(*tensor.Tensor)
				check.Equal(t, check.Must(tensor.Values[float32](w)), []float32{1})
			}
		})
	}
	_, errs := everyWay(t, files{"best.th": contents("x.pt", 1), "last.th": contents("x.pt", 2)})
	for _, err := range errs {
		check.Fails(t, err, codec.ErrAmbiguous, "best.th", "last.th")
	}
}
