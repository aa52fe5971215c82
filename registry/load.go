package registry

import (
	"cmp"
	"io"
	"slices"
	"sync"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/file/source"
	"github.com/tensorio/tensorio/nested"
)

// Load reads the file at path. The tree is the caller's own, and nothing stays open.
// A tensor that cannot be read is an error; [Open] lists it.
func Load(path string, opts ...codec.Option) (any, error) { return standard().Load(path, opts...) }

// LoadBytes is [Load] for a file's contents. A format with no signature needs [codec.Format].
func LoadBytes(data []byte, opts ...codec.Option) (any, error) {
	return standard().LoadBytes(data, opts...)
}

// Read is [Load] for a stream. Without [codec.Format] it reads ahead to find a signature.
func Read(r io.Reader, opts ...codec.Option) (any, error) { return standard().Read(r, opts...) }

// Open reads the index of the file at path, and leaves its tensors for later.
func Open(path string, opts ...codec.Option) (*codec.File, error) {
	return standard().Open(path, opts...)
}

// OpenReaderAt is [Open] for the size bytes of r.
func OpenReaderAt(r io.ReaderAt, size int64, opts ...codec.Option) (*codec.File, error) {
	return standard().OpenReaderAt(r, size, opts...)
}

// Globals lists the Python classes and functions that the file at path names,
// each once, in the order of the file. It loads no tensor. With an error come
// the globals that were met before it. For a folder or an archive it covers
// every file that Python might load; see [OtherFiles].
func Globals(path string, opts ...codec.Option) ([]nested.Global, error) {
	return standard().Globals(path, opts...)
}

// input returns path as a file if its extension is a file's. Any other may be a folder that an fs.FS has no entry for.
func (r *Registry) input(path string) source.Input {
	to := r.routeOf(path)
	if to.format != nil && !codec.TraitsOf(to.format).ReadsFolders || to.index || to.outer != nil || archivePattern().MatchString(path) {
		return namingUnread(source.Path(path))
	}
	return namingUnread(source.PathOrPrefix(path))
}

// Load is [Load] with r's formats.
func (r *Registry) Load(path string, opts ...codec.Option) (any, error) {
	return source.Load(r.input(path), scope.New(opts), r.decode)
}

// LoadBytes is [LoadBytes] with r's formats.
func (r *Registry) LoadBytes(data []byte, opts ...codec.Option) (any, error) {
	return source.Load(source.Bytes(data), scope.New(opts), r.decode)
}

// Read is [Read] with r's formats.
func (r *Registry) Read(stream io.Reader, opts ...codec.Option) (any, error) {
	return source.Load(source.Stream(stream), scope.New(opts), r.decode)
}

// Open is [Open] with r's formats.
func (r *Registry) Open(path string, opts ...codec.Option) (*codec.File, error) {
	f, err := source.Open(r.input(path), scope.New(opts), r.decode)
	return (*codec.File)(f), err
}

// OpenReaderAt is [OpenReaderAt] with r's formats.
func (r *Registry) OpenReaderAt(input io.ReaderAt, size int64, opts ...codec.Option) (*codec.File, error) {
	f, err := source.Open(source.ReaderAt(input, size), scope.New(opts), r.decode)
	return (*codec.File)(f), err
}

// Globals is [Globals] with r's formats.
func (r *Registry) Globals(path string, opts ...codec.Option) ([]nested.Global, error) {
	var (
		mu      sync.Mutex
		globals []nested.Global
		seen    = map[nested.Global]bool{}
	)
	collect := codec.OnGlobal(func(g nested.Global, _ bool) error {
		mu.Lock()
		defer mu.Unlock()
		if !seen[g] {
			seen[g] = true
			globals = append(globals, g)
		}
		return nil
	})
	var otherErr error
	others := OtherFiles(func(_ string, _ *codec.File, err error) { otherErr = cmp.Or(otherErr, err) })
	f, err := r.Open(path, slices.Concat([]codec.Option{others}, opts, []codec.Option{collect})...)
	if err != nil {
		return globals, err
	}
	return globals, cmp.Or(otherErr, f.Close())
}
