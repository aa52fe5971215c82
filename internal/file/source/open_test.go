package source_test

import (
	"bytes"
	"io/fs"
	"testing"
	"testing/fstest"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/safetensors"
	"github.com/tensorio/tensorio/tensor"
)

func TestIrregularFileIsReadInParts(t *testing.T) {
	var file bytes.Buffer
	check.OK(t, safetensors.Write(&file, map[string]any{"w": make([]uint8, 1<<20)}))
	data := file.Bytes()
	store := fstest.MapFS{"w.safetensors": {Data: data, Mode: fs.ModeIrregular}}
	f := check.Must(safetensors.Open("w.safetensors", codec.FS(store)))
	defer f.Close()

	data[len(data)-1] = 7 // seen only if Open left the tensor unread
	values := check.Must(tensor.Values[uint8](check.Must(f.Tensor("w"))))
	check.Equal(t, values[len(values)-1], 7)
}
