package registry_test

import (
	"errors"
	"testing"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/registry"
)

func TestTheGlobalsOfAFolderAreThoseOfAllItsFiles(t *testing.T) {
	const callsSystem = "\x80\x02cposix\nsystem\n)R."
	for _, name := range []string{"pytorch_model.bin", "sub/weights.th"} {
		f := files{"model.safetensors": 1, name: callsSystem}
		check.Equal(t, check.Must(registry.Globals(".", codec.FS(f.fs()))), []nested.Global{{Module: "posix", Name: "system"}})
		_, errs := everyWay(t, f, codec.KnownGlobalsOnly())
		for _, err := range errs {
			check.Fails(t, err, errors.ErrUnsupported, "posix.system")
		}
		_, errs = everyWay(t, f, codec.KnownGlobalsOnly(), codec.Member("model.safetensors"))
		check.OK(t, errors.Join(errs...))
	}
	_, errs := everyWay(t, files{"model.safetensors": 1, "pytorch_model.bin": 2, "README.md": "text"}, codec.KnownGlobalsOnly())
	check.OK(t, errors.Join(errs...))
	_, errs = everyWay(t, files{"a.pt": 1, "b.pt": 2}, codec.KnownGlobalsOnly())
	for _, err := range errs {
		check.Fails(t, err, codec.ErrAmbiguous)
	}
}
