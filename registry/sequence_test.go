package registry_test

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/npy"
	"github.com/tensorio/tensorio/pickle"
	"github.com/tensorio/tensorio/registry"
	"github.com/tensorio/tensorio/tensor"
)

func checkOpen(t *testing.T, path, format string, more bool, opts ...codec.Option) {
	t.Helper()
	f, err := registry.Open(path, opts...)
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	if f.Format() != format || f.HasMore() != more {
		t.Errorf("%s: format %q and more %t, want %q and %t", filepath.Base(path), f.Format(), f.HasMore(), format, more)
	}
}

func TestSeveralValues(t *testing.T) {
	long := make([]float32, 50_000)
	long[len(long)-1] = 7
	values := []any{[]int32{1, 2}, map[string]any{"step": 3}, long}
	for name, format := range map[string]string{"x.pkl": "pickle", "x.npy": "npy", "x.pkl.gz": "pickle", "x.npy.gz": "npy"} {
		path := filepath.Join(t.TempDir(), name)
		for n := 1; n <= len(values); n++ {
			if err := registry.Save(path, values[:n], codec.AllValues()); err != nil {
				t.Fatal(err)
			}
			checkOpen(t, path, format, n > 1)
			checkOpen(t, path, format, false, codec.AllValues())
		}
		all, err := registry.Load(path, codec.AllValues())
		if err != nil {
			t.Fatal(err)
		}
		step, _ := nested.Lookup(all, "1.step")
		last, _ := nested.Lookup(all, "2")
		got, err := tensor.Values[float32](last.(*tensor.Tensor))
		if err != nil || step != int64(3) || got[len(long)-1] != 7 {
			t.Errorf("%s: loaded %s, %v", name, nested.Repr(all), err)
		}
		if err := registry.Save(path, long, codec.AllValues()); !errors.Is(err, codec.ErrType) {
			t.Errorf("%s: a save of no list gave %v", name, err)
		}
	}
}

func TestWhatFollowsAValue(t *testing.T) {
	var pickled, array bytes.Buffer
	if err := errors.Join(pickle.Write(&pickled, "a"), npy.Write(&array, []int32{1})); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		rest  string
		more  bool
		count int // 0 for an error
	}{
		{"\n\x00\x00", false, 1},
		{"I5\n.", true, 2},
		{"\nI5\n.", true, 2},
		{array.String() + pickled.String(), true, 3},
		{array.String()[:array.Len()-1], true, 0},
		{pickled.String()[:4], true, 0},
		{"junk", false, 0},
	} {
		for format, first := range map[string]string{"pickle": pickled.String(), "npy": array.String()} {
			path := filepath.Join(t.TempDir(), "x")
			data := []byte(first + c.rest)
			if err := os.WriteFile(path, data, 0o600); err != nil {
				t.Fatal(err)
			}
			checkOpen(t, path, format, c.more)
			all, err := registry.Read(bytes.NewReader(data), codec.AllValues())
			if (err != nil) != (c.count == 0) || err == nil && len(all.(*nested.List).Items) != c.count {
				t.Errorf("%s and %q: %s, %v", format, c.rest, nested.Repr(all), err)
			}
		}
	}
}
