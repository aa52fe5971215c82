package main

import (
	"errors"
	"testing"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/test/check"
)

func TestTargetOf(t *testing.T) {
	for _, c := range []struct {
		path, to, format string
		indexed          bool
	}{
		{"a.NPZ", "", "npz", false},
		{"a.pkl.gz", "", "pickle", false},
		{"a.npz", "yaml.zst", "yaml", false},
		{"model.safetensors.index.fp16.json", "", "safetensors", true},
		{"model.index.json", "", "json", false},
	} {
		out := check.Must(targetOf(c.path, c.to))
		check.Equal(t, out.format, c.format)
		check.Equal(t, out.indexed, c.indexed)
	}
	_, err := targetOf("a.unknown", "")
	check.Fails(t, err, codec.ErrUnknownFormat, "a.unknown")
	_, err = targetOf("a.onnx", "")
	check.Fails(t, err, errors.ErrUnsupported, "not written")
}
