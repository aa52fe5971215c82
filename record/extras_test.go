package record_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/record"
	"github.com/tensorio/tensorio/registry"
	"github.com/tensorio/tensorio/tensor"
)

const objectFiles = "../testdata/objects/"

func loadObjects(name string) any { return check.Must(registry.Load(objectFiles + name)) }

// tensorPaths lists the tensors of tree, with a star after each that only WalkAll visits.
func tensorPaths(t *testing.T, tree any) string {
	t.Helper()
	var paths []string
	check.OK(t, nested.WalkAll(tree, func(path string, leaf any, extra bool) error {
		if found, _ := nested.Lookup(tree, path); nested.Repr(found) != nested.Repr(leaf) {
			t.Errorf("%s is listed as %v, but found as %v", path, leaf, found)
		}
		if _, ok := leaf.(*tensor.Tensor); ok {
			paths = append(paths, path+map[bool]string{true: "*"}[extra])
		}
		return nil
	}))
	return strings.Join(paths, " ")
}

func savedAgain(t *testing.T, tree any, name string, opts ...codec.Option) (any, []byte) {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	check.OK(t, registry.Save(path, tree, opts...))
	return check.Must(registry.Load(path)), check.Must(os.ReadFile(path))
}

func TestEveryTensorHasAPath(t *testing.T) {
	for name, want := range map[string]string{
		"values.pt": "pair.0 top.0 top.1 output.last_hidden_state output.hidden_states.0 noted noted.scale*",
		"module.pt": "0.weight 0.bias 2.weight_ih_l0 2.weight_hh_l0 grid* stride*",
		"modules.pt": "traced.0.weight compiled._orig_mod.0.weight wrapped.0.weight conv.weight conv.bias " +
			"linear._packed_params._packed_params.0* linear._packed_params._packed_params.1*",
		"jax.pkl":  "a",
		"dill.pkl": "a",
	} {
		tree := loadObjects(name)
		check.Equal(t, tensorPaths(t, tree), want)
		again, _ := savedAgain(t, tree, name)
		check.Equal(t, tensorPaths(t, again), want)
	}
}

func TestSaveKeepsTheLibrarysCall(t *testing.T) {
	for name, function := range map[string]string{"jax.pkl": "_reconstruct_array", "dill.pkl": "_create_array", "pandas3.pkl": "_unpickle_block"} {
		_, data := savedAgain(t, loadObjects(name), name)
		check.Contains(t, data, function)
		check.Lacks(t, data, "numpy.core")
	}
}

func TestFlatSaveOfAModuleIsItsStateDict(t *testing.T) {
	flat, _ := savedAgain(t, loadObjects("module.pt"), "a.npz")
	check.Equal(t, tensorPaths(t, flat), "0.weight 0.bias 2.weight_ih_l0 2.weight_hh_l0")
	flat, _ = savedAgain(t, loadObjects("values.pt"), "a.npz", codec.TensorsOnly())
	check.Equal(t, tensorPaths(t, flat), "pair.0 top.0 top.1 output.last_hidden_state output.hidden_states.0 noted")
}

func TestFramesOfEachPandas(t *testing.T) {
	for _, name := range []string{"pandas1.pkl", "pandas2.pkl", "pandas3.pkl", "pandas3_arrow.pkl"} {
		var got struct {
			Frame struct {
				Int, Other, Size, Full []int
				Float                  []float64
				Bool                   []bool
				Text                   []string
				Kind                   []any
				Gaps                   struct{ Mask []bool }
			}
			Matrix [][]float64
			Levels struct{ B struct{ Y []int } }
			Series struct{ Values []float64 }
		}
		check.OK(t, record.Load(objectFiles+name, &got))
		check.Equal(t, fmt.Sprint(got),
			"{{[1 2 3] [4 5 6] [20 10 20] [7 8 9] [0.5 1.5 2.5] [true false true] [x é ] [u NaN v] {[false true false]}} [[0 2] [1 3]] {{[2]}} {[1 2]}}")
	}
}

func TestFieldsTakeExtras(t *testing.T) {
	var model struct {
		Linear struct {
			Weight, Bias *tensor.Tensor
			InFeatures   int
			Names        map[int]string // shared with the model's
		} `tensor:"0"`
		Norm *struct{ Weight *tensor.Tensor } `tensor:"1,optional"`
		RNN  struct {
			WeightIhL0, WeightHhL0 *tensor.Tensor
			Bias                   *tensor.Tensor `tensor:",optional"`
		} `tensor:"2"`
		Stride []float32
		Names  map[int]string
	}
	var report record.Report
	check.OK(t, record.Load(objectFiles+"module.pt", &model, record.ReportTo(&report)))
	check.Equal(t, fmt.Sprintf("%v %d %s, %s", model.Stride, model.Linear.InFeatures, model.Names[79], model.Linear.Names[1]), "[8 16] 1 class 79, class 1")
	check.Equal(t, model.Norm, nil)
	notes := slices.DeleteFunc(report.Notes, func(p record.Problem) bool { return p.Kind != record.Unused })
	check.Equal(t, len(notes), 1)
	check.Equal(t, notes[0].Key, "grid")

	var wrapper struct {
		Weight []float32 `tensor:"_checkpoint_wrapped_module.0.weight"`
	}
	check.OK(t, record.Load(objectFiles+"modules.pt", &wrapper, record.TopLevelKey("wrapped")))
	check.Equal(t, len(wrapper.Weight), 1)
}

func TestMapsDoNotTakeAModulesAttributes(t *testing.T) {
	var weights map[string]*tensor.Tensor
	check.OK(t, record.Load(objectFiles+"module.pt", &weights))
	check.Equal(t, len(weights), 4)
}

func TestFiltersKeepTheClassAndLeakNothing(t *testing.T) {
	for _, c := range []struct{ file, drop, object, want string }{
		{"module.pt", `weight_ih_l0$|stride`, "", "0.weight 0.bias 2.weight_hh_l0 grid*"},
		{"values.pt", `last_hidden_state|top|pair|scale`, "output", "output.hidden_states.0 noted"},
		{"modules.pt", `^(conv|linear)|weight`, "traced", ""},
	} {
		selected := check.Must(record.Select(loadObjects(c.file), record.Drop(c.drop)))
		again, _ := savedAgain(t, selected, c.file)
		check.Equal(t, tensorPaths(t, again), c.want)
		if _, ok := check.Must(nested.Find(again, c.object)).(*nested.Object); !ok {
			t.Errorf("%s: %q lost its class", c.file, c.object)
		}
	}
	column := check.Must(record.Select(loadObjects("pandas3.pkl"), record.Keep(`^frame\.(int|_mgr)$`)))
	check.Equal(t, tensorPaths(t, column), "frame.int")
}

func TestRemapKeepsAModulesAttributes(t *testing.T) {
	tree := check.Must(record.Select(loadObjects("module.pt"), record.Remap(`^0\.`, "a.")))
	check.Equal(t, tensorPaths(t, tree), "a.weight a.bias 2.weight_ih_l0 2.weight_hh_l0 grid* stride*")
}

// The file is a stand-in: a tensor's pickle with the name of fastai's function, which takes the same arguments.
func TestFastaisTensor(t *testing.T) {
	_, data := savedAgain(t, loadObjects("subclass.pkl"), "a.pkl")
	check.Contains(t, data, "fastai.torch_core")
	check.Equal(t, tensorPaths(t, loadObjects("subclass.pkl")), "image image.size_*")
}

func TestRemapRenamesTheVersionsOfModules(t *testing.T) {
	tree := check.Must(record.Select(loadObjects("state.pt"), record.Remap(`^module\.`, ""), record.Remap(`^0\.`, "norm.")))
	versions := check.Must(nested.Find(tree, "_metadata")).(*nested.Dict)
	check.Equal(t, versions.String(), "{'': {'version': 1}, 'norm': {'version': 2}, '1': {'version': 1}}")
}

func TestFiltersReachATensorsAttributes(t *testing.T) {
	for _, c := range []struct {
		filter     record.Option
		want, gone string
	}{
		{record.Drop(`secret`), "weight weight.scale* image image.scale*", "secret"},
		{record.Drop(`note`), "weight weight.scale* weight.secret* image image.scale* image.secret*", "private"},
		{record.Keep(`^(weight|image)$`), "weight image", "scale"},
	} {
		again, data := savedAgain(t, check.Must(record.Select(loadObjects("attributes.pt"), c.filter)), "a.pt")
		check.Equal(t, tensorPaths(t, again), c.want)
		check.Lacks(t, data, c.gone)
		check.Contains(t, data, "_rebuild_parameter")
	}
}

// A whole module's file has no result of get_extra_state, only the attributes that it is made from.
func TestExtraState(t *testing.T) {
	tree := loadObjects("extra_state.pt")
	check.Equal(t, tensorPaths(t, tree), "module._extra_state.scale state._extra_state.scale")
	var got struct {
		Module, State struct {
			Scale   []float32 `tensor:"_extra_state.scale"`
			Version int       `tensor:"_extra_state.version"`
		}
	}
	check.OK(t, record.Decode(tree, &got))
	check.Equal(t, fmt.Sprint(got), "{{[3] 2} {[3] 2}}")
}
