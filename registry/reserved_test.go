package registry_test

import (
	"testing"
	"testing/fstest"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/registry"
)

type ownFormat struct{ name, extension string }

func (f ownFormat) Name() string                      { return f.name }
func (f ownFormat) Extensions() []string              { return []string{f.extension} }
func (f ownFormat) Decode(*codec.Source) (any, error) { return "own", nil }

func TestLaterFormatsGiveWay(t *testing.T) {
	for _, own := range []ownFormat{{"joblib", ".joblib"}, {"onnx", ".onnx"}, {"graph", ".onnx"}, {"ONNX", ".graph"}} {
		r := check.Must(registry.New(registry.Formats()...))
		check.OK(t, r.Register(own))
		check.Fails(t, r.Register(ownFormat{"other", own.extension}), nil, "belongs to")
		r = check.Must(registry.New(r.Formats()...))
		files := codec.FS(fstest.MapFS{"x" + own.extension: {Data: []byte("\x80\x02N.")}, "x.pkl": {Data: []byte("K\x01.")}})
		check.Equal(t, check.Must(r.Load("x"+own.extension, files)), any("own"))
		check.Equal(t, check.Must(r.Load("x.pkl", files)), any(int64(1)))
	}
	r := check.Must(registry.New(registry.Formats()...))
	check.Fails(t, r.Register(ownFormat{"mine", ".pkl"}), nil, "belongs to pickle")
	check.Fails(t, r.Register(ownFormat{"npy", ".mine"}), nil, "taken")
}
