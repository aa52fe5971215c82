// Package registry loads and saves a file of any known format.
//
// The longest known extension of the name chooses the format, in any letter
// case. On reading, a format's binary signature overrides any extension but
// .txt and those of vector sets, because names often lie; [codec.Format] overrides both.
//
// Two things are built on the formats. A file may be compressed (x.npy.gz), and
// the *.index.json of a sharded checkpoint opens as one file; see [ShardSize].
package registry

import (
	"fmt"
	"maps"
	"path"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/gguf"
	"github.com/tensorio/tensorio/hdf5"
	"github.com/tensorio/tensorio/internal/compress"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/file/checkpoint"
	"github.com/tensorio/tensorio/matfile"
	"github.com/tensorio/tensorio/netcdf"
	"github.com/tensorio/tensorio/npy"
	"github.com/tensorio/tensorio/npz"
	"github.com/tensorio/tensorio/onnx"
	"github.com/tensorio/tensorio/pickle"
	"github.com/tensorio/tensorio/pth"
	"github.com/tensorio/tensorio/registry/internal/distcp"
	"github.com/tensorio/tensorio/safetensors"
	"github.com/tensorio/tensorio/textfile"
	"github.com/tensorio/tensorio/vectors"
	"github.com/tensorio/tensorio/zarr"
)

// Registry is a set of formats. The zero value has none. It is safe for
// concurrent use.
type Registry struct {
	mu          sync.RWMutex
	formats     []codec.Codec
	byExtension map[string]codec.Codec
}

var (
	standardOnce     sync.Once
	standardRegistry *Registry
)

// standard returns the registry of the package's functions. It is not a variable,
// whose initializer would link every format into any program that imports this package.
func standard() *Registry {
	standardOnce.Do(func() {
		r, err := New(npy.Codec{}, npz.Codec{}, pth.Codec{}, matfile.Codec{}, safetensors.Codec{}, gguf.Codec{}, pickle.Codec{},
			onnx.Codec{}, hdf5.Codec{}, zarr.Codec{}, netcdf.Codec{}, distcp.Codec{}, textfile.JSON{}, textfile.JSONLines{}, textfile.YAML{}, textfile.Text{},
			vectors.FVecs, vectors.IVecs, vectors.BVecs, vectors.FBin, vectors.U8Bin, vectors.I8Bin, vectors.IBin, vectors.IDX{})
		if err != nil {
			panic(err) // two built-in formats clash
		}
		standardRegistry = r
	})
	return standardRegistry
}

// New returns a registry of the given formats. New(Formats()...) copies the standard one.
func New(formats ...codec.Codec) (*Registry, error) {
	r := new(Registry)
	for _, format := range formats {
		if err := r.Register(format); err != nil {
			return nil, err
		}
	}
	return r, nil
}

// Register adds a format to the standard registry.
func Register(format codec.Codec) error { return standard().Register(format) }

// Formats returns the formats of the standard registry.
func Formats() []codec.Codec { return standard().Formats() }

// Register adds a format, which must be a [codec.Decoder], a [codec.Encoder] or
// both. A format of your own takes its name and its extensions from a built-in
// one, which keeps its other extensions. Any other clash is an error.
func (r *Registry) Register(format codec.Codec) error {
	_, reads := format.(codec.Decoder)
	if _, writes := format.(codec.Encoder); !reads && !writes {
		return fmt.Errorf("cannot register %T: it is neither a codec.Decoder nor a codec.Encoder", format)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	clashes := func(other codec.Codec) bool { return other != nil && isBuiltIn(other) == isBuiltIn(format) }
	sameName := func(other codec.Codec) bool { return strings.EqualFold(other.Name(), format.Name()) }
	if format.Name() == "" || slices.ContainsFunc(r.formats, func(f codec.Codec) bool { return sameName(f) && clashes(f) }) {
		return fmt.Errorf("cannot register %T: the name %q is empty or taken", format, format.Name())
	}
	extended := map[string]codec.Codec{}
	maps.Copy(extended, r.byExtension)
	for _, extension := range format.Extensions() {
		extension = strings.ToLower(extension)
		switch owner := extended[extension]; {
		case len(extension) < 2 || !startsExtension(extension[0]):
			return fmt.Errorf("cannot register %s: the extension %q is not a dot or a hyphen, and a name", format.Name(), extension)
		case clashes(owner):
			return fmt.Errorf("cannot register %s: %s belongs to %s", format.Name(), extension, owner.Name())
		case owner == nil || isBuiltIn(owner):
			extended[extension] = format
		}
	}
	at := slices.IndexFunc(r.formats, sameName) // a lookup takes the first format of a name
	if at < 0 || isBuiltIn(format) {
		at = len(r.formats)
	}
	r.formats = slices.Insert(r.formats, at, format)
	r.byExtension = extended
	return nil
}

// isBuiltIn looks at the package of format's type. A list of the built-in formats would link them all.
func isBuiltIn(format codec.Codec) bool {
	module := path.Dir(reflect.TypeFor[Registry]().PkgPath())
	folder, name := path.Split(reflect.TypeOf(format).PkgPath())
	return (folder == module+"/" || folder == module+"/registry/internal/") && !strings.HasSuffix(name, "_test")
}

// Formats returns r's formats, in the order in which their signatures are tried.
func (r *Registry) Formats() []codec.Codec {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return slices.Clone(r.formats)
}

func (r *Registry) named(name string) codec.Codec {
	for _, format := range r.formats {
		if strings.EqualFold(format.Name(), name) {
			return format
		}
	}
	return nil
}

const indexExtension = ".index.json"

// route is what a name says about a file.
type route struct {
	format    codec.Codec      // nil if unknown; of the shards, for an index
	extension string           // the format's, in lower case
	outer     *compress.Method // the compressor around it, or nil
	index     bool

	member   string // to open in it, if it is an archive
	inFolder bool   // the caller named its folder, and not the file
}

// routeOf returns the route that a name's extension gives.
func (r *Registry) routeOf(name string) route {
	r.mu.RLock()
	defer r.mu.RUnlock()
	name = strings.ToLower(name)
	to := r.routeOfFile(name)
	if rest, _, ok := checkpoint.CutIndex(name); ok && len(to.extension) < len(indexExtension) {
		to = r.routeOfFile(rest)
		to.index = true
	}
	return to
}

// routeOfFile is routeOf for a name in lower case that is no index.
func (r *Registry) routeOfFile(name string) route {
	to := r.longest(name)
	if rest, method := compress.CutExtension(name); method != nil && to.format == nil {
		to = r.longest(rest)
		to.outer = method
	}
	return to
}

// startsExtension allows a hyphen for names that have no dot, such as train-images-idx3-ubyte.
func startsExtension(c byte) bool { return c == '.' || c == '-' }

func (r *Registry) longest(name string) route {
	for i := range len(name) {
		if !startsExtension(name[i]) {
			continue
		}
		if format := r.byExtension[name[i:]]; format != nil {
			return route{format: format, extension: name[i:]}
		}
	}
	return route{}
}

// forced returns the route for the Format option, which is a format's name or an extension. A compressor's extension may follow.
func (r *Registry) forced(name string) (route, error) {
	bare, method := compress.CutExtension(name)
	r.mu.RLock()
	to := route{format: r.named(bare), outer: method}
	if whole := r.named(name); whole != nil {
		to = route{format: whole}
	}
	r.mu.RUnlock()
	if to.format == nil {
		to = r.routeOf("." + name)
	}
	if to.format == nil && !to.index {
		return to, r.unknown(fmt.Errorf("there is no format %s", fault.Quote(name)))
	}
	return to, nil
}

func (r *Registry) unknown(why error) error {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return fault.New(fault.ErrUnknownFormat, "%w; the known extensions are %s (also with %s) and %s",
		why, strings.Join(slices.Sorted(maps.Keys(r.byExtension)), " "), compressorExtensions(), indexExtension)
}
