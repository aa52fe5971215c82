package pickle_test

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"testing"

	gopickle "github.com/nlpodyssey/gopickle/pickle"
	"github.com/nlpodyssey/gopickle/types"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/pickle"
)

func TestClassOfGopickle(t *testing.T) {
	got := check.Must(pickle.Load(fixtures+"array.pkl", pickle.Class("array", "_array_reconstructor", &types.Array{})))
	check.Equal[any](t, got, []float32{1.5, 2.5})

	tree := check.Must(pickle.Load(fixtures+"library2.pkl", pickle.Class("collections", "OrderedDict", &types.OrderedDictClass{})))
	ordered := at[*types.OrderedDict](tree, "ordered")
	check.Equal(t, []any{ordered.Len(), ordered.MustGet("b")}, []any{2, 1})
}

// recorder keeps all that a pickle gives it.
type recorder struct{ got []any }

func (*recorder) PyNew(args ...any) (any, error) { return &recorder{args}, nil }
func (r *recorder) Append(v any)                 { r.got = append(r.got, v) }
func (r *recorder) PyDictSet(k, v any) error     { r.got = append(r.got, k, v); return nil }
func (r *recorder) PySetAttr(k string, v any) error {
	return r.PyDictSet("slot "+k, v)
}

type failing struct{ err error }

func (f failing) Call(args ...any) (any, error) { return args[0], f.err }

func TestClassInterfaces(t *testing.T) {
	for _, c := range []struct{ file, module, name, path, want string }{
		{"library0", "argparse", "Namespace", "args", "[lr 0.5]"},
		{"library5", "__main__", "Steps", "steps", "[1 2]"},
		{"classes", "__main__", "Slotted", "1", "[slot x 1]"},
		{"classes", "__main__", "Keyed", "2", "[1 {k: 2}]"},
	} {
		tree := check.Must(pickle.Load(fixtures+c.file+".pkl", pickle.Class(c.module, c.name, new(recorder))))
		check.Equal(t, fmt.Sprint(at[*recorder](tree, c.path).got), c.want)
	}
	refused := errors.New("refused")
	_, err := pickle.LoadBytes([]byte("ca\nb\nN\x85R."), pickle.Class("a", "b", failing{refused}))
	check.Fails(t, err, refused, "at byte 7")
	_, err = pickle.LoadBytes([]byte("ca\nb\n)R."), pickle.Class("a", "b", failing{}))
	check.Fails(t, err, codec.ErrDamaged, "panicked")
	_, err = pickle.LoadBytes([]byte("ca\nb\n)R."), pickle.Class("a", "b", 7))
	check.Fails(t, err, codec.ErrType, "types.Callable")
}

func randomValue(r *rand.Rand, depth int) any {
	switch n := r.IntN(5); r.IntN(6 + 3*min(depth, 1)) {
	case 0:
		return nil
	case 1:
		return n > 2
	case 2:
		return int64(int32(r.Uint32())) >> r.IntN(32)
	case 3:
		return r.NormFloat64()
	case 4:
		return fmt.Sprintf("%*c", r.IntN(300), r.IntN(0xd000))
	case 5:
		return fmt.Appendf(nil, "%*d", r.IntN(300), n)
	case 6:
		d := new(nested.Dict)
		for i := range n {
			d.Set(fmt.Sprint("k", i), randomValue(r, depth-1))
		}
		return d
	default:
		items := make([]any, n)
		for i := range items {
			items[i] = randomValue(r, depth-1)
		}
		if r.IntN(2) == 0 {
			return nested.Tuple(items)
		}
		return nested.NewList(items...)
	}
}

func fromGopickle(v any) any {
	all := func(values []any) (items []any) {
		for _, value := range values {
			items = append(items, fromGopickle(value))
		}
		return items
	}
	switch v := v.(type) {
	case *types.List:
		return nested.NewList(all(*v)...)
	case *types.Tuple:
		return nested.Tuple(all(*v))
	case *types.Dict:
		d := new(nested.Dict)
		for _, e := range *v {
			d.Set(fromGopickle(e.Key), fromGopickle(e.Value))
		}
		return d
	}
	return v
}

func TestAgreesWithGopickle(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for i := range 600 {
		want := randomValue(r, 4)
		data := save(want, pickle.Protocol(3+i%3))
		check.Equal(t, listing(check.Must(pickle.LoadBytes(data))), listing(want))
		check.Equal(t, listing(fromGopickle(check.Must(gopickle.Loads(string(data))))), listing(want))
	}
	for protocol := 3; protocol <= 5; protocol++ { // what Python wrote
		path := fmt.Sprintf("%sbuiltins%d.pkl", fixtures, protocol)
		theirs := gopickle.NewUnpickler(bytes.NewReader(check.Must(os.ReadFile(path))))
		theirs.FindClass = func(string, string) (any, error) { return failing{}, nil } // it lacks set and complex
		unpickled, ours := check.Must(theirs.Load()).(*types.Dict), check.Must(pickle.Load(path))
		for _, key := range []string{"none", "bools", "floats", "text", "tuples"} {
			check.Equal(t, listing(fromGopickle(unpickled.MustGet(key))), listing(check.Must(nested.Find(ours, key))))
		}
	}
}
