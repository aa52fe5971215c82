package registry_test

import (
	"encoding/binary"
	"os"
	"path/filepath"
	"testing"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/npy"
	"github.com/tensorio/tensorio/pickle"
	"github.com/tensorio/tensorio/registry"
	"github.com/tensorio/tensorio/tensor"
)

// firstRow wraps a built-in codec, and returns a view of what that decodes.
type firstRow struct{ npy.Codec }

func (c firstRow) Decode(src *codec.Source) (any, error) {
	whole, err := c.Codec.Decode(src)
	if err != nil {
		return nil, err
	}
	return whole.(*tensor.Tensor).Slice(0, 0, 1)
}

func TestLoadKeepsTheViewsThatACodecMakes(t *testing.T) {
	for header, data := range map[string]string{
		"'|u1', 'fortran_order': True":  "\x00\x03\x01\x04\x02\x05",
		"'>u2', 'fortran_order': False": "\x00\x00\x00\x01\x00\x02\x00\x03\x00\x04\x00\x05",
	} {
		header = "{'descr': " + header + ", 'shape': (2, 3)}\n"
		file := binary.LittleEndian.AppendUint16([]byte("\x93NUMPY\x01\x00"), uint16(len(header)))
		row := check.Must(codec.LoadBytes(firstRow{}, append(file, header+data...))).(*tensor.Tensor)
		check.Equal(t, check.Must(tensor.Values[int](row)), []int{0, 1, 2})
	}
}

// lengthFirst is a format with no signature: a length, and that many bytes.
type lengthFirst struct{}

func (lengthFirst) Name() string         { return "length first" }
func (lengthFirst) Extensions() []string { return []string{".len"} }

func (lengthFirst) Decode(src *codec.Source) (any, error) {
	var length uint16
	if err := binary.Read(src.Reader(), binary.LittleEndian, &length); err != nil {
		return nil, err
	}
	return src.Tensor(2, tensor.Uint8, int(length))
}

func TestAWeakSignatureYieldsToAnExtension(t *testing.T) {
	formats := check.Must(registry.New(pickle.Codec{}, lengthFirst{}))
	load := func(data []byte) (any, error) {
		path := filepath.Join(t.TempDir(), "x.len")
		check.OK(t, os.WriteFile(path, data, 0o600))
		return formats.Load(path)
	}
	vector := append([]byte("\x80\x02K\x07."), make([]byte, 637)...) // also a whole pickle
	check.Equal(t, nested.Repr(check.Must(load(vector))), "uint8[640]")
	check.Equal(t, check.Must(load(vector[:5])), any(int64(7)))
	_, err := load(vector[:4])
	check.Fails(t, err, codec.ErrTruncated, "640 bytes are needed")
}
