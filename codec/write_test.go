package codec_test

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/file/atomicfile"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/tensor"
)

// guardedFile returns a file that must be unchanged, and alone in its folder, when the test ends.
func guardedFile(t *testing.T) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "only-copy")
	check.OK(t, os.WriteFile(path, []byte("old"), 0o600))
	t.Cleanup(func() {
		check.Equal(t, string(check.Must(os.ReadFile(path))), "old")
		check.Equal(t, len(check.Must(os.ReadDir(filepath.Dir(path)))), 1)
	})
	return path
}

// then does something once all is written.
type then struct {
	Samples
	do func() error
}

func (e then) Encode(dst *codec.Sink, tree any) error {
	return errors.Join(e.Samples.Encode(dst, tree), e.do())
}

var errBroken = errors.New("broken")

func TestFailedSaveLeavesTheOldFile(t *testing.T) {
	path, large := guardedFile(t), make([]float32, 1<<16)
	check.Fails(t, codec.Save(Samples{}, path, make(chan int)), codec.ErrType, path)
	check.Fails(t, codec.Save(then{do: func() error { return errBroken }}, path, large), errBroken, path)
	check.Fails(t, codec.Save(Samples{}, path, large, codec.FS(os.DirFS("."))), nil, "reading only")

	ctx, cancel := context.WithCancel(t.Context())
	late := then{do: func() error {
		cancel()
		return nil
	}}
	check.Fails(t, codec.Save(late, path, large, codec.Context(ctx)), context.Canceled)

	defer func() { check.Equal(t, recover(), any(errBroken)) }()
	check.OK(t, codec.Save(then{do: func() error { panic(errBroken) }}, path, large))
}

func TestFailingSync(t *testing.T) {
	defer func(sync func(*os.File) error) { atomicfile.Sync = sync }(atomicfile.Sync)
	atomicfile.Sync = func(*os.File) error { return errBroken }
	check.Fails(t, codec.Save(Samples{}, guardedFile(t), []float32{1}), errBroken)
	check.OK(t, codec.Save(Samples{}, filepath.Join(t.TempDir(), "x"), []float32{1}, codec.NoSync()))
}

// cramped takes so many bytes, and then gives its error.
type cramped struct {
	room int
	err  error
}

func (c *cramped) Write(b []byte) (int, error) {
	n := min(len(b), c.room)
	if c.room -= n; n < len(b) {
		return n, c.err
	}
	return n, nil
}

func TestFailingWriter(t *testing.T) {
	for _, n := range []int{1, 1 << 16} {
		for _, room := range []int{0, 4, 4*n + 3} {
			check.Fails(t, codec.Write(Samples{}, &cramped{room, errBroken}, make([]float32, n)), errBroken)
			check.Fails(t, codec.Write(Samples{}, &cramped{room, nil}, make([]float32, n)), io.ErrShortWrite)
		}
	}
}

func TestSaveOverTheOpenFile(t *testing.T) {
	for _, option := range []codec.Option{nil, codec.Mmap()} {
		path := filepath.Join(t.TempDir(), "x")
		check.OK(t, codec.Save(Samples{}, path, []float32{1, 2, 3}))
		f := check.Must(codec.Open(Samples{}, path, option))
		err := codec.Save(Samples{}, path, check.Must(f.Root().(*tensor.Tensor).Slice(0, 1, 3)))
		check.Equal(t, floats(f.Root()), []float32{1, 2, 3})
		check.OK(t, f.Close())
		if filepath.Separator == '\\' && err != nil {
			continue // Windows may refuse, which is safe too
		}
		check.OK(t, err)
		check.Equal(t, floats(check.Must(codec.Load(Samples{}, path))), []float32{2, 3})
	}
}
