package dispatch

import (
	"reflect"
	"slices"
	"strings"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/options"
)

// Format is an extension or a codec's name, in lower case. The empty Format matches every format.
type Format string

func (f Format) String() string {
	if f == "" {
		return "any format"
	}
	return string(f)
}

type (
	adaptFunc = func(any) (any, error)
	// Adapter turns a Go value into one that a format can save.
	Adapter = Entry[Format, adaptFunc]
	// Adapters is a table of adapters. In a call's options, it holds those given to that call.
	Adapters = Table[Format, adaptFunc]
)

// GlobalAdapters apply to every save.
var GlobalAdapters Global[Format, adaptFunc]

// NewAdapter returns the entry for a typed function.
func NewAdapter[T any](format string, adapt func(T) (any, error)) Adapter {
	return Adapter{reflect.TypeFor[T](), Format(strings.ToLower(format)), func(v any) (any, error) { return adapt(v.(T)) }}
}

// Late is saved in place of a value that depends on the format. The save calls it to get that value.
type Late func(*Saver) (any, error)

// Codec repeats codec.Codec, which this package cannot import.
type Codec interface {
	Name() string
	Extensions() []string
}

// Route is the option in which package registry records how it chose a save's codec.
type Route struct {
	Chosen    bool
	Extension string // empty if the codec was chosen by name
}

// Saver adapts the values of one save.
type Saver struct {
	// Codec is the format being saved, or nil.
	Codec Codec

	table     Adapters
	extension string
	found     map[reflect.Type]Match[adaptFunc]
}

// NewSaver returns the saver for writing path with c. For a stream, path is empty.
func NewSaver(c Codec, path string, o *options.Options) *Saver {
	if route := options.Get[Route](o); route.Chosen {
		return newSaver(c, route.Extension, o)
	}
	longest := ""
	for _, extension := range c.Extensions() {
		if len(extension) > len(longest) && strings.HasSuffix(strings.ToLower(path), strings.ToLower(extension)) {
			longest = extension
		}
	}
	return newSaver(c, longest, o)
}

func newSaver(c Codec, extension string, o *options.Options) *Saver {
	return &Saver{
		Codec:     c,
		table:     GlobalAdapters.Table().With(options.Get[Adapters](o)...),
		extension: extension,
		found:     map[reflect.Type]Match[adaptFunc]{},
	}
}

// SaverFor returns a saver for use outside a save. The format is an extension, a codec's name, or empty.
func SaverFor[C Codec](format string, formats []C, o *options.Options) *Saver {
	extension := "." + strings.TrimPrefix(strings.ToLower(format), ".")
	for _, f := range formats {
		if strings.EqualFold(f.Name(), format) {
			return newSaver(f, "", o)
		}
		if slices.Contains(f.Extensions(), extension) {
			return newSaver(f, extension, o)
		}
	}
	return newSaver(nil, format, o)
}

func (s *Saver) fit(f Format) Fit {
	same := func(name string) bool { return strings.EqualFold(name, string(f)) }
	switch {
	case f == "":
		return Default
	case same(s.extension):
		return Exact
	case s.Codec != nil && same(s.Codec.Name()):
		return General
	}
	return None
}

// Adapt returns the result of v's adapter or, if it has none, of its
// MarshalTree method. It reports false if v has neither.
func (s *Saver) Adapt(v any) (replacement any, ok bool, err error) {
	if late, ok := v.(Late); ok {
		replacement, err = late(s)
		return replacement, true, err
	}
	replacement, ok, err = s.Registered(v)
	if ok || err != nil {
		return replacement, ok, err
	}
	if self, ok := v.(interface{ MarshalTree() (any, error) }); ok {
		replacement, err = self.MarshalTree()
		return replacement, true, err
	}
	return nil, false, nil
}

// AdaptForSave is Adapt, but a struct with no adapter and no MarshalTree is an error.
func (s *Saver) AdaptForSave(v any) (replacement any, ok bool, err error) {
	replacement, ok, err = s.Adapt(v)
	if !ok && err == nil && reflect.ValueOf(v).Kind() == reflect.Struct {
		err = s.NoAdapter(v)
	}
	return replacement, ok, err
}

// Registered is Adapt, but ignores MarshalTree.
func (s *Saver) Registered(v any) (replacement any, ok bool, err error) {
	m, err := s.find(reflect.TypeOf(v))
	if err != nil || m.Fit == None {
		return nil, false, err
	}
	v, err = m.Argument(v)
	if err == nil {
		replacement, err = m.Func(v)
	}
	return replacement, true, err
}

// Has reports whether an adapter is registered for t.
func (s *Saver) Has(t reflect.Type) bool {
	m, err := s.find(t)
	return m.Fit != None || err != nil
}

func (s *Saver) find(t reflect.Type) (m Match[adaptFunc], err error) {
	m, known := s.found[t]
	if !known && len(s.table) > 0 {
		m, err = s.table.Find(t, s.fit)
		if err == nil {
			s.found[t] = m
		}
	}
	return m, err
}

// NoAdapter returns the error for a value that needs an adapter and has none.
func (s *Saver) NoAdapter(v any) error {
	format := s.extension
	if format == "" && s.Codec != nil {
		format = s.Codec.Name()
	}
	return fault.Type("%T has no adapter for %v (registered: %v); use record.Save for a struct's fields, or registry.RegisterAdapter",
		v, Format(format), s.table)
}
