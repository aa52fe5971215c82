package hdf5_test

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/hdf5"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/registry"
	"github.com/tensorio/tensorio/tensor"
)

func opened(t *testing.T, path string, opts ...codec.Option) *codec.File {
	t.Helper()
	f, err := registry.Open(path, opts...)
	check.OK(t, err)
	t.Cleanup(func() { check.OK(t, f.Close()) })
	return f
}

func valuesAt(f *codec.File, path string) ([]int, error) {
	return tensor.Values[int](check.Must(f.Tensor(path)))
}

func TestVirtual(t *testing.T) {
	eachGeneration(t, "virtual", func(t *testing.T, tree any) {
		check.Equal(t, spell(t, tree), map[string]string{
			"grid": "int16[3 4] [0 1 2 3 4 5 6 7 8 9 10 11]", "in.100%": "int32[4] [100 101 102 103]", "one": "int16[] [9]",
			"stacked":  "int16[3 4] [100 101 102 103 -1 -1 -1 -1 4 5 6 7]",
			"woven":    "int16[2 5] [100 1 101 2 -1 102 9 103 10 -1]",
			"blocks":   "int16[7] [100 101 102 -1 4 5 6]",
			"taken":    "int16[4] [101 102 4 5]",
			"unmapped": "int16[2] [-1 -1]",
			"scalar":   "int16[] [9]",
		})
	})
}

func TestVirtualFromManyGoroutines(t *testing.T) {
	f := opened(t, fixtures+"latest_virtual.h5")
	var running sync.WaitGroup
	for range 4 {
		running.Go(func() { check.Equal(t, check.Must(valuesAt(f, "taken")), []int{101, 102, 4, 5}) })
		running.Go(func() { check.Equal(t, check.Must(valuesAt(f, "blocks"))[3], -1) })
	}
	running.Wait()
}

// externalIn writes run/external_virtual.h5 and the named sources to the working directory, which is new.
func externalIn(t *testing.T, sources ...string) (path string) {
	external, source := contents("external_virtual.h5"), contents("latest_virtual.h5")
	t.Chdir(t.TempDir())
	check.OK(t, os.MkdirAll("run/parts", 0o700))
	for _, name := range sources {
		check.OK(t, os.WriteFile(name, source, 0o600))
	}
	path = filepath.Join("run", "external_virtual.h5")
	check.OK(t, os.WriteFile(path, external, 0o600))
	return path
}

func TestVirtualSourcesBeside(t *testing.T) {
	path := externalIn(t, "first.h5", "run/first.h5", "run/parts/second.h5")
	for _, f := range []*codec.File{opened(t, path), opened(t, "external_virtual.h5", codec.FS(os.DirFS("run")))} {
		check.Equal(t, check.Must(valuesAt(f, "stacked")), []int{0, 1, 2, 3, 8, 9, 10, 11})
		for name, cause := range map[string]string{"above": "outside", "absolute": "outside", "folder": "is a folder", "cycle": "in a cycle"} {
			_, err := valuesAt(f, name)
			check.Fails(t, err, codec.ErrDamaged, "external_virtual.h5", name, cause)
		}
	}
	check.Equal(t, check.Must(valuesAt(opened(t, path), "typed")), []int{4, 5, 6, 7})
}

func TestVirtualOpensOnlyTheSourcesThatAreRead(t *testing.T) {
	stacked := check.Must(opened(t, externalIn(t, "run/first.h5")).Tensor("stacked"))
	check.Equal(t, check.Must(tensor.Values[int](check.Must(stacked.Slice(0, 0, 1)))), []int{0, 1, 2, 3})
	_, err := tensor.Bytes(stacked)
	check.Fails(t, err, fs.ErrNotExist, "external_virtual.h5", "stacked", "second.h5")
}

func TestVirtualKnownByContentOpensNoNeighbour(t *testing.T) {
	path := externalIn(t, "run/first.h5", "run/parts/second.h5")
	check.OK(t, os.Rename(path, "run/upload"))
	for _, name := range []string{"stacked", "typed"} {
		_, err := valuesAt(opened(t, "run/upload"), name)
		check.Fails(t, err, errors.ErrUnsupported, "first.h5", "known only from the content")
	}
	data := check.Must(os.ReadFile("run/upload"))
	f := check.Must(hdf5.OpenReaderAt(bytes.NewReader(data), int64(len(data))))
	defer f.Close()
	_, err := valuesAt(f, "stacked")
	check.Fails(t, err, errors.ErrUnsupported, "first.h5", "by its path")
}

func TestBadVirtual(t *testing.T) {
	const path = fixtures + "bad_virtual.h5"
	f := opened(t, path)
	for name, c := range map[string]struct {
		kind  error
		cause string
	}{
		"absent":    {fs.ErrNotExist, `no dataset "nothing"`},
		"short":     {codec.ErrDamaged, "the shape [4]"},
		"outside":   {codec.ErrDamaged, "the shape [4]"},
		"ping":      {codec.ErrDamaged, "in a cycle"},
		"of_text":   {errors.ErrUnsupported, "variable-length"},
		"as_text":   {errors.ErrUnsupported, "variable-length"},
		"of_bytes":  {errors.ErrUnsupported, "S1, not int16"},
		"overlap":   {errors.ErrUnsupported, "mappings overlap"},
		"irregular": {errors.ErrUnsupported, "an irregular selection"},
		"unlimited": {errors.ErrUnsupported, "an unlimited selection"},
		"vast":      {codec.ErrLimit, "ExpandedBytes"},
	} {
		x, err := f.Tensor(name)
		if err == nil {
			_, err = x.WriteTo(io.Discard)
		}
		check.Fails(t, err, c.kind, path, name, c.cause)
	}
	corner := check.Must(check.Must(check.Must(f.Tensor("vast")).Slice(0, 0, 2)).Slice(1, 3, 5))
	check.Equal(t, check.Must(tensor.Values[int](corner)), []int{3, -1, -1, -1})
}

func TestVirtualKeepsToLimits(t *testing.T) {
	const path = fixtures + "bad_virtual_doubling.h5"
	check.Equal(t, check.Must(valuesAt(opened(t, path), "8")), []int{0, 1, 2, 3})
	_, err := valuesAt(opened(t, path), "30")
	check.Fails(t, err, codec.ErrLimit, path, "SharedValues")

	shallow := opened(t, path, codec.WithLimits(codec.Limits{Depth: 5}))
	check.Equal(t, check.Must(valuesAt(shallow, "4")), []int{0, 1, 2, 3})
	_, err = valuesAt(shallow, "8") // though its lower half is open already
	check.Fails(t, err, codec.ErrLimit, path, "Depth")
}

func TestVirtualExpansionCountsWhatItsSourcesStore(t *testing.T) {
	f := opened(t, fixtures+"latest_virtual.h5", codec.WithLimits(codec.Limits{ExpandedBytes: 1, ExpansionRatio: 2}))
	check.Equal(t, check.Must(valuesAt(f, "woven"))[:2], []int{100, 1})
	_, err := valuesAt(f, "unmapped")
	check.Fails(t, err, codec.ErrLimit, "unmapped", "expanding 0 stored bytes")
}
