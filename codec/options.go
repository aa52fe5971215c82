package codec

import (
	"context"
	"io"
	"io/fs"
	"reflect"

	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/core/options"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/tensor"
)

// Option changes a load or a save. One that would change the result either does
// so or is an error that matches errors.ErrUnsupported, unless it is [Optional].
// Options given to an open also govern later reads of that file's tensors.
type Option func(*settings)

type settings = options.Options

// NewOption returns an option of your own. A call starts with T's zero value,
// and each such option edits it; [OptionValue] gives the result to your codec.
// T should be a type that only your package uses. If the result is not zero
// and no Decode or Encode asks for it, the call fails.
func NewOption[T any](edit func(*T)) Option {
	name := "the option " + reflect.TypeFor[T]().String()
	return options.SetRequired(options.Rule{Name: name, Where: "another format, or another kind of call"}, edit)
}

// Optional lets a call ignore those of opts that do not apply to it, so that
// one list can serve files of several kinds. See [File.Ignored].
func Optional(opts ...Option) Option {
	return func(o *settings) {
		outer := o.Optional
		o.Optional = true
		for _, apply := range opts {
			if apply != nil {
				apply(o)
			}
		}
		o.Optional = outer
	}
}

// Ignored names the [Optional] options that did not apply to f, such as "codec.Variant".
func (f *File) Ignored() []string { return f.inner().Source().Scope().Unused(options.Load) }

// required returns an option that sets a field, and that a call must act on.
func required[T any](r options.Rule, value T, field func(*settings) *T) Option {
	return func(o *settings) {
		*field(o) = value
		o.Require(r, value)
	}
}

// OptionValue returns the T that the options from [NewOption] have made.
func OptionValue[T any](o Options) T {
	if o.all == nil {
		return *new(T)
	}
	return options.Get[T](o.all)
}

// Options holds the options that a codec has to act on itself. The library applies the others.
type Options struct {
	Workers  int    // the goroutines that it may use; at least 1
	MaxGap   int64  // see MaxGap
	Compress bool   // see Compress
	Only     string // see Only; empty if the whole file must be given

	all *settings
}

func optionsOf(sc *scope.Scope) Options {
	sc.Use(options.Compress) // the codec may act on it; one that cannot calls Sink.CheckOptions
	o := Options{Workers: sc.Parallelism(), MaxGap: sc.MaxGap, Compress: sc.Compress, all: &sc.Options}
	if sc.OnGlobal == nil {
		o.Only = string(options.Get[onlyPath](&sc.Options))
	}
	return o
}

type onlyPath string

// Only says that the caller needs only what is at or below a path, and its metadata. A format may
// then leave out the rest, as HDF5 does to spare a server's requests. record.TopLevelKey implies it.
func Only(path string) Option { return options.Set(func(only *onlyPath) { *only = onlyPath(path) }) }

// Context ends a load, a read or a save with ctx's error once ctx is done. It
// is checked at least every 8 MiB, and before a save replaces the old file.
// One that is given to a later call on an open file, such as a save of its
// tensors, governs that call in place of the open's.
func Context(ctx context.Context) Option { return func(o *settings) { o.SetContext(ctx) } }

// Format has package registry or textfile use the codec with this name, whatever
// the file's name and content say. Elsewhere it must name the format in use.
func Format(name string) Option {
	return required(options.Format, name, func(o *settings) *string { return &o.Format })
}

// Workers bounds the cores that one call uses. The default is GOMAXPROCS.
func Workers(n int) Option { return func(o *settings) { o.Workers = n } }

// Requests bounds the reads that one call has in flight to an io.ReaderAt or an
// fs.FS, such as an object store's. The default is 16, or 1 with Workers(1).
// Each may hold a buffer of 8 MiB; there are fewer if Limits.Memory has no room.
// By default, a load's checks of its shards' versions run beside those reads.
func Requests(n int) Option { return func(o *settings) { o.Requests = n } }

// BypassCache has tensors read around the page cache, with 8 reads of 4 MiB in
// flight unless [Requests] says otherwise. It spares the cache, but leaves the
// next load cold too. Reads of under 128 KiB still use the cache. It does nothing
// except on Linux, on a file system with O_DIRECT.
func BypassCache() Option { return func(o *settings) { o.BypassCache = true } }

// Progress has report called with the bytes of tensor data done so far, and
// their total, or 0 if that is unknown. A load, a save, and each later read of
// an open file count for themselves. The calls of one count come one at a time,
// perhaps from different goroutines.
func Progress(report func(done, total int64)) Option {
	return func(o *settings) { o.Progress = report }
}

// FS has paths read from fsys, such as an embed.FS or an object store's client.
// Its files are read in parts if they are an io.ReaderAt or an io.Seeker. If their
// fs.FileInfo has the method ETag() string, that tells two versions of a file apart.
// Several goroutines may open files at once.
//
// A call that outlasts its [Context] is left to finish by itself. To have it
// canceled instead, as httpfs does, give fsys and its files these methods:
//
//	OpenContext(ctx context.Context, name string) (fs.File, error)
//	ReadAtContext(ctx context.Context, b []byte, offset int64) (int, error)
//
// A file that is read only once, such as a chunk of a Zarr store, costs one request
// and no Open if fsys has this method, as httpfs does. It reads as much of b as the file
// has, which is no error. An offset of -len(b) asks for the file's last bytes.
//
//	ReadFileAt(ctx context.Context, name string, b []byte, offset int64) (int, fs.FileInfo, error)
func FS(fsys fs.FS) Option { return func(o *settings) { o.FS = fsys } }

// Member has package registry open this file or subfolder of a folder or an
// archive, instead of looking for a model there. The name has slashes.
func Member(name string) Option {
	return required(options.Member, name, func(o *settings) *string { return &o.Member })
}

// Variant has package registry open that variant of a folder's model: "fp16" for model.fp16.safetensors.
func Variant(name string) Option {
	return required(options.Variant, name, func(o *settings) *string { return &o.Variant })
}

// Stored has a load give what the file stores, and not what that means: the
// codes and scales of a quantized model in place of its weights, NetCDF's packed
// integers, or the arrays behind a frame. Every open takes it. It is an error in a save, and for a file that is open already.
func Stored() Option {
	return required(options.Stored, true, func(o *settings) *bool { return &o.Stored })
}

// Mmap has Open map the file, so that tensor.View can share its memory. Where
// mapping is not possible, as in a browser or for a stream, it does nothing.
func Mmap() Option { return func(o *settings) { o.Mmap = true } }

// MaxGap sets how many unwanted bytes between two wanted ranges are read so as
// to make one request of the two. The default, 4 KiB, suits local files; an
// object store does better with far more.
func MaxGap(bytes int64) Option { return func(o *settings) { o.MaxGap = max(bytes, 0) } }

// NoSync has a save skip fsync. The file is still replaced atomically if the
// process dies, but perhaps not if the machine does.
func NoSync() Option { return func(o *settings) { o.NoSync = true } }

// Compress has a save deflate an .npz, a .mat or an HDF5 file, and compress a Zarr store with zstd.
func Compress() Option {
	return required(options.Compress, true, func(o *settings) *bool { return &o.Compress })
}

// CastFloats has a save convert every floating tensor to the floating dtype d.
// A GGUF file also takes Q4_0, Q4_1, Q5_0, Q5_1 and Q8_0. There, the tensors that
// llama-quantize leaves alone, such as vectors, are cast only to float32 or float64.
func CastFloats(d tensor.DType) Option {
	return required(options.CastFloats, dtype.Type(d), func(o *settings) *dtype.Type { return &o.CastFloats })
}

// TensorsOnly has a save drop every value that is not a tensor. The tensors keep their paths.
// It is an error if no tensor is left. A []uint8 in a Go map or slice counts as one.
func TensorsOnly() Option {
	return required(options.TensorsOnly, true, func(o *settings) *bool { return &o.TensorsOnly })
}

// Densify has a save write sparse tensors in their dense form, and quantized
// or block ones as the float32 values that they stand for. Without it or [CastFloats],
// the weights of an open quantized model are written as they were stored.
func Densify() Option {
	return required(options.Densify, true, func(o *settings) *bool { return &o.Densify })
}

// OnZip calls fn for each zip archive that is opened: the file itself, a shard,
// a member of a folder or of another archive. It is for checking the members
// that no tensor covers. Calls may be concurrent, and may come as late as a
// tensor's first read. The bytes can be read until the file is closed.
func OnZip(fn func(name string, zip *io.SectionReader)) Option {
	return options.Set(func(on *options.OnZip) { *on = fn })
}
