package safety_test

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/registry"
	"github.com/tensorio/tensorio/tensor"
)

const testdata = "../../../testdata"

var thorough = flag.Bool("thorough", false, "damage every byte, kill 200 times, and try the largest files")

// fixture is a small file from one of the folders of testdata.
type fixture struct {
	name string
	data []byte
}

func fixturesIn(folders ...string) (found []fixture) {
	for _, folder := range folders {
		err := filepath.WalkDir(filepath.Join(testdata, folder), func(path string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() && !slices.Contains([]string{".py", ".m", ".pyc"}, filepath.Ext(path)) {
				found = append(found, fixture{filepath.Base(path), check.Must(os.ReadFile(path))})
			}
			return err
		})
		check.Must(found, err)
	}
	return found
}

// tight keeps what a few bytes can expand to small, so that a test of many files is quick.
var tight = codec.WithLimits(codec.Limits{ExpandedBytes: 1 << 20, ExpansionRatio: 50, SharedValues: 1 << 14, Values: 1 << 16, Memory: 64 << 20})

// hashOf describes a tensor with its contents.
func hashOf(t *tensor.Tensor) (string, error) {
	if t.IsMeta() {
		return t.String(), nil
	}
	sum := sha256.New()
	_, err := t.WriteTo(sum)
	if err == nil && t.DType().Kind() == tensor.KindBlock {
		_, err = tensor.Values[float32](t) // for the decoder to see damaged blocks too
	}
	return fmt.Sprintf("%s %v %x", t.DType(), t.Shape(), sum.Sum(nil)[:12]), err
}

type walker func(visit func(path string, leaf any) error) error

func walkerOf(tree any) walker {
	return func(visit func(string, any) error) error { return nested.Walk(tree, visit) }
}

// listing spells the tensors of a tree, and its other leaves if all is set.
func listing(walk walker, all bool) (lines []string, err error) {
	err = walk(func(path string, leaf any) (err error) {
		if t, ok := leaf.(*tensor.Tensor); ok {
			leaf, err = hashOf(t)
			lines = append(lines, fmt.Sprintf("%q %s", path, leaf))
		} else if all {
			lines = append(lines, fmt.Sprintf("%q %s", path, nested.Repr(leaf)))
		}
		return err
	})
	return lines, err
}

func mustList(tree any) []string { return check.Must(listing(walkerOf(tree), true)) }

// openAndList reads all of a file lazily.
func openAndList(data []byte, all bool, opts ...codec.Option) ([]string, error) {
	f, err := registry.OpenReaderAt(bytes.NewReader(data), int64(len(data)), opts...)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return listing(f.Walk, all)
}

func written(v any, opts ...codec.Option) ([]byte, error) {
	var file bytes.Buffer
	err := registry.Write(&file, v, opts...)
	return file.Bytes(), err
}

var kinds = []error{
	codec.ErrDamaged, codec.ErrTruncated, codec.ErrLimit, codec.ErrUnknownFormat, codec.ErrNotFound, codec.ErrAmbiguous,
	codec.ErrType, codec.ErrShape, errors.ErrUnsupported, fs.ErrNotExist,
}

// checkKind wants an error to be of a known kind, and fit for a terminal.
func checkKind(t testing.TB, err error) {
	t.Helper()
	if err == nil {
		return
	}
	if !slices.ContainsFunc(kinds, func(kind error) bool { return errors.Is(err, kind) }) {
		t.Fatalf("the error is of no kind: %v", err)
	}
	if text := err.Error(); strings.ContainsAny(text, "\x00\x1b\r") || len(text) > 20_000 {
		t.Errorf("the error is unfit to print: %.300q", text)
	}
}
