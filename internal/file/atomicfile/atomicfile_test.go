package atomicfile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/tensorio/tensorio/internal/test/check"
)

func start(t *testing.T, path string) *File {
	t.Helper()
	f, err := Create(path, Mode{Limit: os.ModePerm})
	check.OK(t, err)
	check.Must(f.WriteString("new"))
	return f
}

func oldFile(t *testing.T) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "model")
	check.OK(t, os.WriteFile(path, []byte("old"), 0o600))
	return path
}

// holds wants path to have the contents, and to be alone in its folder.
func holds(t *testing.T, path, contents string) {
	t.Helper()
	check.Equal(t, string(check.Must(os.ReadFile(path))), contents)
	check.Equal(t, len(check.Must(os.ReadDir(filepath.Dir(path)))), 1)
}

func replaceSync(t *testing.T, sync func(*os.File) error) {
	real := Sync
	Sync = sync
	t.Cleanup(func() { Sync = real })
}

func commit(f *File, sync bool) error {
	defer f.Abort()
	if err := f.Finish(sync); err != nil {
		return err
	}
	return f.Replace(sync)
}

func TestReplacesOnlyAtCommit(t *testing.T) {
	path := oldFile(t)
	start(t, path).Abort()
	holds(t, path, "old")

	f := start(t, path)
	check.Equal(t, string(check.Must(os.ReadFile(path))), "old")
	check.OK(t, commit(f, true))
	f.Abort()
	holds(t, path, "new")
}

func TestFoldersLastOnlyIfCommitted(t *testing.T) {
	root := t.TempDir()
	path := filepath.Join(root, "a", "b", "model")
	start(t, path).Abort()
	check.Equal(t, len(check.Must(os.ReadDir(root))), 0)
	check.OK(t, commit(start(t, path), true))
	holds(t, path, "new")

	for _, impossible := range []string{root, filepath.Join(path, "below")} {
		_, err := Create(impossible, Mode{})
		check.Fails(t, err, nil)
	}
}

func TestFailingSync(t *testing.T) {
	broken := errors.New("broken")
	replaceSync(t, func(*os.File) error { return broken })
	path := oldFile(t)
	check.Fails(t, commit(start(t, path), true), broken)
	holds(t, path, "old")
	check.OK(t, commit(start(t, path), false))
	holds(t, path, "new")
}

func TestKeepsMode(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("no modes")
	}
	for _, mode := range []fs.FileMode{0o600, 0o666, 0o755, 0o444} {
		path := oldFile(t)
		check.OK(t, os.Chmod(path, mode))
		f := start(t, path)
		check.Equal(t, check.Must(f.Stat()).Mode(), mode) // never more open than the old file
		check.OK(t, commit(f, false))
		check.Equal(t, check.Must(os.Stat(path)).Mode(), mode)
	}
}

func TestGoesThroughLinks(t *testing.T) {
	links := t.TempDir()
	link := func(name, target string) string {
		name = filepath.Join(links, name)
		if err := os.Symlink(target, name); err != nil {
			t.Skip(err)
		}
		return name
	}
	path, absent := oldFile(t), filepath.Join(t.TempDir(), "absent")
	link("inner", path)
	for name, target := range map[string]string{link("outer", "inner"): path, link("dangling", absent): absent} {
		check.OK(t, commit(start(t, name), false))
		holds(t, target, "new")
		check.Must(os.Readlink(name))
	}
	_, err := Create(link("loop", "loop"), Mode{})
	check.Fails(t, err, nil)
}
