package registry_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/registry"
)

// tarWithoutEnd has a model, and then a file whose long name needs an extension header.
func tarWithoutEnd(t *testing.T) []byte {
	var b bytes.Buffer
	w := tar.NewWriter(&b)
	check.OK(t, errors.Join(w.AddFS(files{"model.safetensors": 7, strings.Repeat("z", 101): "notes"}.fs()), w.Flush()))
	return b.Bytes()
}

func TestATarMayEndAfterAnyMember(t *testing.T) {
	const firstMember = 1024
	data := tarWithoutEnd(t)
	for n := 512; n <= len(data); n += 64 {
		tree, err := registry.LoadBytes(data[:n])
		if n == firstMember || n == len(data) {
			check.Equal(t, floatsAt(check.Must(tree, err), "w"), []float64{7})
		} else {
			check.Fails(t, err, codec.ErrTruncated)
		}
	}
}

func TestPaddedTar(t *testing.T) {
	var b bytes.Buffer
	w := gzip.NewWriter(&b)
	check.Must(w.Write(tarWithoutEnd(t)))
	check.OK(t, w.Close())
	for _, zeros := range []int{1, 9, 10240 - b.Len()} {
		tree := check.Must(registry.LoadBytes(slices.Concat(b.Bytes(), make([]byte, zeros))))
		check.Equal(t, floatsAt(tree, "w"), []float64{7})
	}
	_, err := registry.LoadBytes(slices.Concat(b.Bytes()[:b.Len()-8], make([]byte, 10240)))
	check.Fails(t, err, codec.ErrDamaged, "checksum")
}

func TestOnlyZerosMayFollowTheLastStream(t *testing.T) {
	for _, extension := range compressors {
		t.Run(extension, func(t *testing.T) {
			data := check.Must(os.ReadFile(joblibFixtures + "compressed/joined.pkl" + extension))
			for _, zeros := range []int{4, 10240} {
				padded := slices.Concat(data, make([]byte, zeros))
				check.Equal(t, floatsAt(check.Must(registry.LoadBytes(padded)), "c"), []float64{0, 1, 2, 3, 4, 5})
				_, err := registry.LoadBytes(append(padded, "more"...))
				check.Fails(t, err, nil)
			}
			_, err := registry.LoadBytes(slices.Concat(data, []byte("more")))
			check.Fails(t, err, nil)
			_, err = registry.LoadBytes(make([]byte, 64), codec.Format("jsonl"+extension))
			check.Fails(t, err, nil)
		})
	}
}
