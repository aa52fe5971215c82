package manual_test

import (
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/registry"
	"github.com/tensorio/tensorio/tensor"
)

// These are the snippets of docs/add-a-format.md.

type Vector struct{}

func (Vector) Name() string         { return "vector" }
func (Vector) Extensions() []string { return []string{".vec"} }

func (Vector) Decode(src *codec.Source) (any, error) {
	var length uint16
	if err := binary.Read(src.Reader(), binary.LittleEndian, &length); err != nil {
		return nil, fmt.Errorf("%w: no length", codec.ErrTruncated)
	}
	return src.Tensor(2, tensor.Float32, int(length)) // checks the length against the file
}

func TestVector(t *testing.T) {
	path, formats := filepath.Join(t.TempDir(), "x.vec"), check.Must(registry.New(Vector{}))
	check.OK(t, os.WriteFile(path, []byte{1, 0, 0, 0, 0xc0, 0x3f}, 0o600))
	check.Equal(t, check.Must(tensor.Values[float32](check.Must(formats.Load(path)).(*tensor.Tensor))), []float32{1.5})
	check.OK(t, os.Truncate(path, 5))
	_, err := formats.Load(path)
	check.Fails(t, err, codec.ErrTruncated, "x.vec")
}
