package dispatch_test

import (
	"fmt"
	"reflect"
	"testing"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/internal/tree/dispatch"
)

type (
	Core    struct{ n int }
	Value   struct{ Core }
	Pointer struct{ *Core }
	Loop    struct{ *Loop }
	More    struct {
		Core
		Extra int
	}
)

func (Core) String() string { return "core" }
func (Core) Error() string  { return "core" }

type table = dispatch.Table[dispatch.Fit, string]

func entry[T any](fit dispatch.Fit, name string) dispatch.Entry[dispatch.Fit, string] {
	return dispatch.Entry[dispatch.Fit, string]{Type: reflect.TypeFor[T](), Key: fit, Func: name}
}

func find(t table, v any) (dispatch.Match[string], error) {
	return t.Find(reflect.TypeOf(v), func(fit dispatch.Fit) dispatch.Fit { return fit })
}

func TestFindGoesFromNearToFar(t *testing.T) {
	all := table{
		entry[Value](dispatch.General, "a"), entry[Value](dispatch.Default, "b"),
		entry[Core](dispatch.Exact, "c"), entry[fmt.Stringer](dispatch.Exact, "d"), entry[Value](dispatch.None, ""),
	}
	for i, e := range all {
		check.Equal(t, check.Must(find(all[i:], Value{})).Func, e.Func)
	}
	check.Equal(t, check.Must(find(all, More{})).Func, "d")
	check.Equal(t, check.Must(find(all, Loop{})).Fit, dispatch.None)
	check.Equal(t, check.Must(find(all, nil)).Fit, dispatch.None)
	_, err := find(all.With(entry[error](dispatch.Exact, "e")), More{})
	check.Fails(t, err, fault.ErrAmbiguous, "fmt.Stringer", "error")
}

func TestArgument(t *testing.T) {
	all := table{entry[Core](dispatch.Exact, ""), entry[*Core](dispatch.Exact, "")}
	argument := func(v any) (any, error) { return check.Must(find(all, v)).Argument(v) }
	value, core := &Value{Core{1}}, &Core{2}
	check.Equal(t, check.Must(argument(*value)), any(Core{1}))
	check.Same(t, check.Must(argument(value)), &value.Core)
	check.Same(t, check.Must(argument(&Pointer{core})), core)
	for _, v := range []any{Pointer{}, (*Value)(nil)} {
		_, err := argument(v)
		check.Fails(t, err, fault.ErrType, "embedded field", "is nil")
	}
}

func TestTablesDoNotChange(t *testing.T) {
	var g dispatch.Global[dispatch.Fit, string]
	check.OK(t, g.Add(entry[Core](dispatch.Exact, "global")))
	check.Fails(t, g.Add(entry[Core](dispatch.Exact, "again")), fault.ErrAmbiguous, "already")
	own := g.Table().With(entry[Core](dispatch.Exact, "own"))
	check.Equal(t, []string{own[0].Func, g.Table()[0].Func}, []string{"own", "global"})
}
