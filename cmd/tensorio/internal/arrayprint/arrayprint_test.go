package arrayprint

import (
	"testing"

	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/registry"
	"github.com/tensorio/tensorio/tensor"
)

func TestPrintsAsNumPy(t *testing.T) {
	const folder = "../../../../testdata/command/"
	arrays := check.Must(registry.Open(folder + "printed.npz"))
	defer arrays.Close()
	texts := check.Must(registry.Load(folder + "printed.json")).(*nested.Dict)
	check.AtLeast(t, texts.Len(), 101)
	for key, want := range texts.All() {
		array := check.Must(arrays.Tensor(key.(string)))
		if got, err := Format(array, 1000); got != want {
			t.Errorf("%s, %s: got\n%s\nwant\n%s\n%v", key, array, got, want, err)
		}
	}
}

func TestManyShortAxes(t *testing.T) {
	_, err := Format(check.Must(tensor.New(make([]bool, 1<<18), 4, 4, 4, 4, 4, 4, 4, 4, 4)), 1000)
	check.Fails(t, err, ErrTooMany)
}
