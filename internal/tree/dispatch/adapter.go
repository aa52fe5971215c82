package dispatch

import (
	"reflect"
	"slices"
	"strings"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/options"
)

// Format is an extension or a codec's name, in lower case. Empty is every format.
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
	// Adapters is a table of them. As a config.Extra, it holds a call's own.
	Adapters = Table[Format, adaptFunc]
)

// GlobalAdapters apply to every save.
var GlobalAdapters Global[Format, adaptFunc]

// NewAdapter returns the entry for a typed function.
func NewAdapter[T any](format string, adapt func(T) (any, error)) Adapter {
	return Adapter{reflect.TypeFor[T](), Format(strings.ToLower(format)), func(v any) (any, error) { return adapt(v.(T)) }}
}

// Late is a value to save that cannot be made until the format is known.
type Late func(*Saver) (any, error)

// Saver adapts the values of one save.
type Saver struct {
	table   Adapters
	format  string
	general []string
	found   map[reflect.Type]Match[adaptFunc]
}

// NewSaver is for a save under the extension format, by a codec that has the general names.
func NewSaver(format string, general []string, o *options.Options) *Saver {
	return &Saver{
		table:  GlobalAdapters.Table().With(options.Get[Adapters](o)...),
		format: format, general: general, found: map[reflect.Type]Match[adaptFunc]{},
	}
}

// SaverFor is for adapting values outside a save, for an extension, a codec's
// name, or no format at all.
func SaverFor(format string, formats []codec.Codec, o *options.Options) *Saver {
	extension := "." + strings.TrimPrefix(strings.ToLower(format), ".")
	for _, f := range formats {
		if strings.EqualFold(f.Name(), format) {
			return NewSaver("", []string{f.Name()}, o)
		} else if slices.Contains(f.Extensions(), extension) {
			return NewSaver(extension, []string{f.Name()}, o)
		}
	}
	return NewSaver(format, nil, o)
}

// Is reports whether the save's codec has one of the names.
func (s *Saver) Is(names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return s.fit(Format(name)) >= General })
}

func (s *Saver) fit(f Format) Fit {
	same := func(name string) bool { return strings.EqualFold(name, string(f)) }
	switch {
	case f == "":
		return Default
	case same(s.format):
		return Exact
	case slices.ContainsFunc(s.general, same):
		return General
	}
	return None
}

// Adapt returns what v's adapter makes of it or, failing that, what its
// MarshalTree method does. It reports false if v has neither.
func (s *Saver) Adapt(v any) (replacement any, ok bool, err error) {
	if late, ok := v.(Late); ok {
		replacement, err = late(s)
		return replacement, true, err
	}
	if replacement, ok, err = s.Registered(v); ok || err != nil {
		return replacement, ok, err
	}
	if self, ok := v.(interface{ MarshalTree() (any, error) }); ok {
		replacement, err = self.MarshalTree()
		return replacement, true, err
	}
	return nil, false, nil
}

// Registered is Adapt without the method.
func (s *Saver) Registered(v any) (replacement any, ok bool, err error) {
	m, err := s.find(reflect.TypeOf(v))
	if err != nil || m.Fit == None {
		return nil, false, err
	}
	if v, err = m.Argument(v); err == nil {
		replacement, err = m.Func(v)
	}
	return replacement, true, err
}

// Has reports whether some adapter is for t.
func (s *Saver) Has(t reflect.Type) bool {
	m, err := s.find(t)
	return m.Fit != None || err != nil
}

func (s *Saver) find(t reflect.Type) (m Match[adaptFunc], err error) {
	m, known := s.found[t]
	if !known && len(s.table) > 0 {
		if m, err = s.table.Find(t, s.fit); err == nil {
			s.found[t] = m
		}
	}
	return m, err
}

// NoAdapter returns the error for a value that needs an adapter and has none.
func (s *Saver) NoAdapter(v any) error {
	format := s.format
	if format == "" && len(s.general) > 0 {
		format = s.general[0]
	}
	return fault.Type("%T has no adapter for %v (registered: %v); use record.Save for a struct's fields, or registry.RegisterAdapter",
		v, Format(format), s.table)
}
