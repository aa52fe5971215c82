package registry_test

import (
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/registry"
)

type (
	adapted     struct{}
	registered  struct{}
	selfAdapted struct{}
)

func (selfAdapted) MarshalTree() (any, error) { return "itself", nil }

func adapterTo(format string) codec.Option {
	return registry.Adapter(format, func(adapted) (any, error) { return "for " + format, nil })
}

func TestAdapterOrder(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a.PTH.tar")
	formats := []string{".pth.tar", "pth", ""}
	for i, format := range formats {
		opts := []codec.Option{codec.NoSync(), adapterTo(".pt"), adapterTo("json")}
		for _, format := range formats[i:] {
			opts = append(opts, adapterTo(format))
		}
		check.OK(t, registry.Save(path, map[string]any{"a": []adapted{{}}, "b": selfAdapted{}}, opts...))
		check.Equal(t, nested.Repr(check.Must(registry.Load(path))), "{'a': ['for "+format+"'], 'b': 'itself'}")
		check.Equal(t, check.Must(registry.Adapt(adapted{}, ".pth.tar", opts...)), any("for "+format))
	}
	texts := []string{"registry_test.adapted has no adapter", "(registry_test.adapted, json)"}
	check.Fails(t, registry.Save(path, adapted{}, adapterTo("json")), codec.ErrType, texts...)
	_, err := registry.Adapt(adapted{}, "pth", adapterTo("json"))
	check.Fails(t, err, codec.ErrType, texts...)
}

func registerAdapter() error {
	return registry.RegisterAdapter("json", func(registered) (any, error) { return "global", nil })
}

var registerAdapterOnce = sync.OnceValue(registerAdapter)

func TestRegisterAdapter(t *testing.T) {
	check.OK(t, registerAdapterOnce())
	check.Fails(t, registerAdapter(), codec.ErrAmbiguous, "already registered")
	check.Equal(t, check.Must(registry.Adapt(registered{}, ".json")), "global")
	own := registry.Adapter("json", func(registered) (any, error) { return "own", nil })
	check.Equal(t, check.Must(registry.Adapt(registered{}, "json", own)), "own")
}

func ExampleAdapter() {
	type point struct{ x, y float64 }
	asList := registry.Adapter("", func(p point) (any, error) { return []float64{p.x, p.y}, nil })
	err := registry.Write(os.Stdout, []point{{1, 2}}, codec.Format("jsonl"), asList)
	fmt.Println(err)
	// Output:
	// [1.0, 2.0]
	// <nil>
}
