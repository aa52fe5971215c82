package codec_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/fstest"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/file/atomicfile"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/npy"
	"github.com/tensorio/tensorio/registry"
	"github.com/tensorio/tensorio/tensor"
)

// drawer is a user's format: a folder with a marker, and arrays/KEY.npy for each tensor.
type drawer struct {
	afterArrays func(*codec.Sink) error // lets a test interrupt a save
}

func (drawer) Name() string         { return "drawer" }
func (drawer) Extensions() []string { return []string{".drawer"} }

func (drawer) Traits() codec.Traits {
	owns := func(name string) bool { return name == "DRAWER" || strings.HasPrefix(name, "arrays/") }
	return codec.Traits{ReadsFolders: true, WritesFolders: true, OwnsFile: owns}
}

func (drawer) Recognize(src *codec.Source) bool {
	if !src.IsFolder() {
		return false
	}
	_, err := src.Sibling("DRAWER")
	return err == nil
}

func (drawer) Decode(src *codec.Source) (any, error) {
	names, err := src.List("arrays")
	if err != nil {
		return nil, err
	}
	root := new(nested.Dict)
	for _, name := range names {
		file, err := src.Sibling("arrays/" + name)
		if err != nil {
			return nil, err
		}
		t, err := file.DecodeWith(npy.Codec{})
		if err != nil {
			return nil, err
		}
		root.Set(strings.TrimSuffix(name, ".npy"), t)
	}
	return root, nil
}

func (d drawer) Encode(dst *codec.Sink, tree any) error {
	leaves, err := dst.Flatten(tree)
	if err != nil {
		return err
	}
	var writers sync.WaitGroup
	for _, leaf := range leaves {
		writers.Go(func() { // an error of Sibling fails the save by itself
			_ = dst.Sibling("arrays/"+leaf.Path+".npy", func(file *codec.Sink) error { return npy.Codec{}.Encode(file, leaf.Value) })
		})
	}
	writers.Wait()
	if d.afterArrays != nil {
		if err := d.afterArrays(dst); err != nil {
			return err
		}
	}
	return dst.Sibling("DRAWER", func(*codec.Sink) error { return nil })
}

type arrays = map[string][]int64

var (
	oldArrays = arrays{"a": {1}, "gone": {1, 1}}
	newArrays = arrays{"a": {2}, "b": {2, 2}}
)

func arraysOf(tree any, err error) arrays {
	found := arrays{}
	for key, t := range check.Must(tree, err).(*nested.Dict).All() {
		found[key.(string)] = check.Must(tensor.Values[int64](t.(*tensor.Tensor)))
	}
	return found
}

func namesIn(folder string) (names []string) {
	for _, entry := range check.Must(os.ReadDir(folder)) {
		names = append(names, entry.Name())
	}
	return names
}

// oldDrawer returns the path of a drawer of oldArrays, alone in its folder.
func oldDrawer(t *testing.T) string {
	path := filepath.Join(t.TempDir(), "x.drawer")
	check.OK(t, codec.Save(drawer{}, path, oldArrays, codec.NoSync()))
	return path
}

// bucket can list, but has no entries for folders.
type bucket struct{ fstest.MapFS }

func (b bucket) Open(name string) (fs.File, error) {
	if b.MapFS[name] == nil {
		return nil, fs.ErrNotExist
	}
	return b.MapFS.Open(name)
}

func TestAFolderFormat(t *testing.T) {
	r := check.Must(registry.New(append(registry.Formats(), drawer{})...))
	path := oldDrawer(t)
	parent := filepath.Dir(path)
	check.Equal(t, arraysOf(r.Load(path)), oldArrays)
	check.OK(t, r.Save(path+"/", newArrays))
	check.Equal(t, namesIn(parent), []string{"x.drawer"})
	check.Equal(t, arraysOf(r.Load(path)), newArrays)

	objects := fstest.MapFS{}
	for _, name := range []string{"x.drawer/DRAWER", "x.drawer/arrays/a.npy", "x.drawer/arrays/b.npy"} {
		objects[name] = &fstest.MapFile{Data: check.Must(os.ReadFile(filepath.Join(parent, name)))}
	}
	for _, fsys := range []fs.FS{os.DirFS(parent), objects, bucket{objects}} {
		check.Equal(t, arraysOf(r.Load("x.drawer", codec.FS(fsys))), newArrays)
		check.Equal(t, arraysOf(codec.Load(drawer{}, "x.drawer", codec.FS(fsys))), newArrays)
	}
	_, err := r.Load(path, codec.WithLimits(codec.Limits{Members: 1}))
	check.Fails(t, err, codec.ErrLimit, "arrays", "Limits.Members")

	check.Fails(t, r.Write(io.Discard, newArrays, codec.Format("drawer")), errors.ErrUnsupported, "stream")
	check.Fails(t, r.Save(path+".gz", newArrays), errors.ErrUnsupported, "compressed")
	check.Fails(t, r.Save(path, newArrays, registry.ShardSize(8)), errors.ErrUnsupported, "sharded")
}

func TestAFailedFolderSaveLeavesTheOld(t *testing.T) {
	path := oldDrawer(t)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	nothing := func(*codec.Sink) error { return nil }
	for _, c := range []struct {
		want error
		do   func(*codec.Sink) error
	}{
		{io.ErrClosedPipe, func(*codec.Sink) error { return io.ErrClosedPipe }},
		{io.ErrShortWrite, func(dst *codec.Sink) error {
			_ = dst.Sibling("c", func(*codec.Sink) error { return io.ErrShortWrite })
			return nil
		}},
		{codec.ErrType, func(dst *codec.Sink) error { _ = dst.Sibling("../c", nothing); return nil }},
		{codec.ErrAmbiguous, func(dst *codec.Sink) error { return dst.Sibling("arrays/a.npy", nothing) }},
		{errors.ErrUnsupported, func(dst *codec.Sink) error { _, err := dst.Write([]byte{1}); return err }},
		{context.Canceled, func(*codec.Sink) error { cancel(); return nil }},
	} {
		check.Fails(t, codec.Save(drawer{c.do}, path, newArrays, codec.Context(ctx), codec.NoSync()), c.want, "x.drawer")
		check.Equal(t, namesIn(filepath.Dir(path)), []string{"x.drawer"})
		check.Equal(t, arraysOf(codec.Load(drawer{}, path)), oldArrays)
	}
}

// The test runs itself as a process that dies in the middle of a save.
func TestAKilledFolderSaveLeavesTheOldOrTheNew(t *testing.T) {
	if path := os.Getenv("DRAWER"); path != "" {
		var d drawer
		if exchange := atomicfile.Exchange; os.Getenv("DIE") == "late" {
			atomicfile.Exchange = func(a, b string) error { defer os.Exit(3); return exchange(a, b) }
		} else {
			d.afterArrays = func(*codec.Sink) error { os.Exit(3); return nil }
		}
		t.Fatal(codec.Save(d, path, newArrays))
	}
	if runtime.GOOS != "linux" && runtime.GOOS != "darwin" {
		t.Skip("folders cannot be exchanged here")
	}
	for when, want := range map[string]arrays{"early": oldArrays, "late": newArrays} {
		path := oldDrawer(t)
		child := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
		child.Env = append(os.Environ(), "DRAWER="+path, "DIE="+when)
		err := child.Run()
		if errors.Is(err, syscall.ENOEXEC) {
			t.Skip("an emulated binary cannot start itself")
		}
		check.Equal(t, fmt.Sprint(err), "exit status 3")
		check.Equal(t, arraysOf(codec.Load(drawer{}, path)), want)
	}
}

func TestAFolderSaveWithoutExchange(t *testing.T) {
	path, exchange := oldDrawer(t), atomicfile.Exchange
	defer func() { atomicfile.Exchange = exchange }()
	atomicfile.Exchange = func(_, _ string) error { return errors.ErrUnsupported }
	check.OK(t, codec.Save(drawer{}, path, newArrays))
	check.Equal(t, namesIn(filepath.Dir(path)), []string{"x.drawer"})
	check.Equal(t, arraysOf(codec.Load(drawer{}, path)), newArrays)
}

func TestAFolderSaveReplacesOnlyItsOwnKind(t *testing.T) {
	folder := t.TempDir()
	thesis := filepath.Join(folder, "thesis.txt")
	check.OK(t, os.WriteFile(thesis, []byte("mine"), 0o600))
	check.Fails(t, codec.Save(drawer{}, folder, newArrays), fs.ErrExist, "not of the format drawer")
	check.Fails(t, codec.Save(drawer{}, thesis, newArrays), fs.ErrExist, "this is a file")
	check.Equal(t, namesIn(folder), []string{"thesis.txt"})

	check.OK(t, os.Remove(thesis))
	check.OK(t, codec.Save(drawer{}, folder, newArrays))
	check.Equal(t, arraysOf(codec.Load(drawer{}, folder)), newArrays)
}

func TestAFolderSaveDeletesNoForeignFile(t *testing.T) {
	for _, name := range []string{"config.json", "runs/notes.txt"} {
		path := oldDrawer(t)
		foreign := filepath.Join(path, name)
		add := func(*codec.Sink) error {
			return errors.Join(os.MkdirAll(filepath.Dir(foreign), 0o700), os.WriteFile(foreign, []byte("{}"), 0o600))
		}
		check.Fails(t, codec.Save(drawer{add}, path, newArrays, codec.NoSync()), fs.ErrExist, name) // added during the save
		check.Fails(t, codec.Save(drawer{}, path, newArrays, codec.NoSync()), fs.ErrExist, name)
		check.Equal(t, arraysOf(codec.Load(drawer{}, path)), oldArrays)

		check.OK(t, os.Rename(foreign, filepath.Join(path, ".DS_Store")))
		check.OK(t, codec.Save(drawer{}, path, newArrays, codec.NoSync()))
	}
}

func TestAFolderSaveKeepsTheWorkingDirectory(t *testing.T) {
	path := oldDrawer(t)
	t.Chdir(path)
	for _, name := range []string{"", ".", path} {
		if err := codec.Save(drawer{}, name, newArrays); !strings.Contains(fmt.Sprint(err), "working directory") {
			t.Errorf("a save to %q: got %v, want an error about the working directory", name, err)
		}
	}
	check.Equal(t, arraysOf(codec.Load(drawer{}, ".")), oldArrays)
}

func TestAFolderSaveFromInsideTheOldFolder(t *testing.T) {
	path := oldDrawer(t)
	t.Chdir(filepath.Join(path, "arrays"))
	for _, name := range []string{"..", path} {
		if err := codec.Save(drawer{}, name, newArrays); !strings.Contains(fmt.Sprint(err), "working directory") {
			t.Errorf("a save to %q: got %v, want an error about the working directory", name, err)
		}
	}
	check.Equal(t, arraysOf(codec.Load(drawer{}, path)), oldArrays)
}

func TestAFolderSaveFromALinkedWorkingDirectory(t *testing.T) {
	path, unrelated := oldDrawer(t), oldDrawer(t)
	working, link := filepath.Join(filepath.Dir(path), "work"), filepath.Join(filepath.Dir(unrelated), "link")
	check.OK(t, os.Mkdir(working, 0o777))
	if err := os.Symlink(working, link); err != nil || runtime.GOOS == "windows" {
		t.Skip("this needs the links of Unix")
	}
	t.Chdir(link)
	check.OK(t, codec.Save(drawer{}, "../x.drawer", newArrays, codec.NoSync()))
	check.Equal(t, arraysOf(codec.Load(drawer{}, path)), newArrays)
	check.Equal(t, arraysOf(codec.Load(drawer{}, unrelated)), oldArrays)
}

func TestVerifyListsOnlyTheFilesThatAFolderFormatDidNotRead(t *testing.T) {
	r := check.Must(registry.New(append(registry.Formats(), fileChunks{})...))
	files := fstest.MapFS{}
	for _, folder := range []string{"x.drawer/", "x.drawer/inner/"} {
		for _, name := range []string{"DRAWER", "0", "1", "2", ".metadata"} {
			files[folder+name] = &fstest.MapFile{Data: []byte{7, 7}}
		}
	}
	disk := t.TempDir()
	check.OK(t, os.CopyFS(disk, files))
	t.Chdir(disk)
	for _, opts := range [][]codec.Option{nil, {codec.FS(files)}} {
		var got []string
		for _, name := range check.Must(r.Verify("x.drawer", opts...)).Unchecked {
			got = append(got, strings.TrimPrefix(filepath.ToSlash(name), "x.drawer/"))
		}
		check.Equal(t, got, []string{".metadata", "2", "DRAWER", "inner/.metadata", "inner/2", "inner/DRAWER"}) // Decode does not read DRAWER
	}
}

// fileChunks is a user's format with a file for each chunk, which Find opens.
type fileChunks struct{ drawer }

func (fileChunks) Decode(src *codec.Source) (any, error) {
	find := func(_ context.Context, number int64) (codec.Chunk, error) {
		file, err := src.Sibling(fmt.Sprint(number))
		return codec.Chunk{Source: file, Size: 2}, err
	}
	return src.TensorOfChunks(codec.Grid{DType: tensor.Uint8, Shape: []int{4}, ChunkShape: []int{2}, Find: find})
}

// openCounter counts the opens of each name.
type openCounter struct {
	fstest.MapFS
	mu    sync.Mutex
	opens map[string]int
}

func (c *openCounter) Open(name string) (fs.File, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.opens[name]++
	return c.MapFS.Open(name)
}

func TestLaterReadsOpenNoChunkFileAgain(t *testing.T) {
	files := &openCounter{MapFS: fstest.MapFS{"0": {Data: []byte{0, 1}}, "1": {Data: []byte{2, 3}}}, opens: map[string]int{}}
	f := check.Must(codec.Open(fileChunks{}, ".", codec.FS(files)))
	defer f.Close()
	lazy := check.Must(f.Tensor(""))
	check.Equal(t, check.Must(tensor.Values[int](lazy)), []int{0, 1, 2, 3})
	clear(files.opens)
	check.Equal(t, check.Must(tensor.Values[int](lazy)), []int{0, 1, 2, 3})
	check.Equal(t, files.opens, map[string]int{})
}

func TestAFolderSaveOverItsSourceKeepsModesAndLinks(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no modes, and renames no open folder")
	}
	path := oldDrawer(t)
	link := filepath.Join(t.TempDir(), "link")
	check.OK(t, errors.Join(os.Symlink(path+"/", link), os.Chmod(path, 0o750), os.Chmod(path+"/DRAWER", 0o600)))
	f := check.Must(codec.Open(drawer{}, link))
	defer f.Close()
	check.OK(t, codec.Save(drawer{}, link, map[string]any{"moved": check.Must(f.Tensor("gone"))}))
	check.Equal(t, arraysOf(codec.Load(drawer{}, path)), arrays{"moved": {1, 1}})
	check.Equal(t, check.Must(os.Stat(path)).Mode().Perm(), 0o750)
	check.Equal(t, check.Must(os.Stat(path+"/arrays/moved.npy")).Mode(), 0o600)
}

// halves is a user's format whose tensor is two embedded .npy files, the second gzipped.
type halves struct {
	drawer
	boxes []codec.Embedded
}

func (h halves) Decode(src *codec.Source) (any, error) {
	return src.TensorOfEmbedded(tensor.Int64, []int{4}, h.boxes)
}

func TestATensorOfEmbeddedFiles(t *testing.T) {
	var first, second bytes.Buffer
	zipper := gzip.NewWriter(&second)
	check.OK(t, errors.Join(npy.Write(&first, []int64{0, 1}), npy.Write(zipper, []int64{2, 3}), zipper.Close()))
	gunzip := func(in codec.Compressed) (io.Reader, error) { return gzip.NewReader(in) }
	format := halves{boxes: []codec.Embedded{
		{File: "a", Offset: 3, Size: int64(first.Len()), Decoder: npy.Codec{}, Start: []int{0}, Shape: []int{2}},
		{File: "b", Size: int64(second.Len()), Decoder: npy.Codec{}, Decompress: gunzip, Start: []int{2}, Shape: []int{2}},
	}}
	files := fstest.MapFS{"a": {Data: append([]byte("pad"), first.Bytes()...)}, "b": {Data: second.Bytes()}}
	whole := check.Must(codec.Load(format, ".", codec.FS(files))).(*tensor.Tensor)
	check.Equal(t, check.Must(tensor.Values[int](whole)), []int{0, 1, 2, 3})

	delete(files, "a")
	f := check.Must(codec.Open(format, ".", codec.FS(files)))
	defer f.Close()
	lazy := check.Must(f.Tensor(""))
	check.Equal(t, check.Must(tensor.Values[int](check.Must(lazy.Slice(0, 2, 4)))), []int{2, 3})
	_, err := tensor.Values[int](lazy)
	check.Fails(t, err, fs.ErrNotExist)

	_, err = codec.Open(halves{boxes: format.boxes[1:]}, ".", codec.FS(files))
	check.Fails(t, err, codec.ErrShape, "gap")
}
