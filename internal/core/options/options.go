// Package options holds what the caller asked of one load or save.
package options

import (
	"context"
	"io"
	"io/fs"
	"reflect"
	"runtime"

	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/limit"
	"github.com/tensorio/tensorio/internal/core/origin"
)

// Options is the outcome of a list of codec.Option, where each is documented.
// An option that only one package knows is not a field here; see [Set].
type Options struct {
	Context  context.Context
	Limits   limit.Limits
	Workers  int
	Progress func(done, total int64)
	Format   string

	HasContext bool // the caller gave Context

	Origin *origin.Origin // the files that the call reads, or takes values from

	AllValues bool
	Stored    bool

	OnGlobal    func(module, name string, understood bool) error
	FS          fs.FS
	Member      string
	Variant     string
	BypassCache bool
	Requests    int
	Mmap        bool
	MaxGap      int64

	NoSync      bool
	Compress    bool
	TensorsOnly bool
	Densify     bool
	CastFloats  dtype.Type

	KnownGlobalsOnly bool

	Optional    bool // set while the options inside a codec.Optional are applied
	LoadAndSave bool // the same options go to a load and a save, so each may ignore the other's

	byType   map[reflect.Type]any
	required []*requirement
}

// defaultMaxGap is about what a system call costs, in bytes copied.
const defaultMaxGap = 4 << 10

// Default returns the options of a call that was given none.
func Default() Options {
	return Options{Context: context.Background(), Limits: limit.Default, MaxGap: defaultMaxGap, Origin: new(origin.Origin)}
}

// Parallelism returns how many goroutines may work at once.
func (o *Options) Parallelism() int {
	if o.Workers > 0 {
		return o.Workers
	}
	return runtime.GOMAXPROCS(0)
}

// defaultRequests is enough to fill a fast link to an object store.
const defaultRequests = 16

// InFlight returns how many reads of a remote file may be under way at once.
func (o *Options) InFlight() int {
	switch {
	case o.Requests > 0:
		return o.Requests
	case o.Workers == 1:
		return 1
	}
	return defaultRequests
}

// SetContext makes ctx govern the call. A nil one fails it.
func (o *Options) SetContext(ctx context.Context) {
	if ctx == nil {
		ended, cancel := context.WithCancel(context.Background())
		cancel()
		ctx = nilContext{ended}
	}
	o.Context = ctx
	o.HasContext = true
}

type nilContext struct{ context.Context }

func (nilContext) Err() error { return fault.Type("codec.Context was given a nil context") }

// Canceled returns the context's error, if it has one.
func (o *Options) Canceled() error { return o.Context.Err() }

// Set returns an option that edits a package's own settings, of type T.
func Set[T any](edit func(*T)) func(*Options) {
	return func(o *Options) {
		settings := Get[T](o)
		edit(&settings)
		if o.byType == nil {
			o.byType = map[reflect.Type]any{}
		}
		o.byType[reflect.TypeFor[T]()] = settings
	}
}

// Get returns the settings that Set made, or T's zero value.
func Get[T any](o *Options) T {
	o.use(reflect.TypeFor[T]())
	settings, _ := o.byType[reflect.TypeFor[T]()].(T)
	return settings
}

// MetadataOnly says that the caller will look only at the metadata, so a folder needs no weights.
type MetadataOnly bool

// ReadsAtOnce says that the caller of an open will end it with source.File.Finish, as a load does.
type ReadsAtOnce bool

// OnZip is the value of the option codec.OnZip.
type OnZip func(name string, zip *io.SectionReader)
