package record

import (
	"cmp"
	"errors"
	"io"
	"reflect"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/record/internal/keyspace"
	"github.com/tensorio/tensorio/tensor"
)

// Option changes a call. One that asks for something that the call does not do
// makes it fail, as does one that is wrong, such as a bad pattern. Options can be
// reused, also from many goroutines.
type Option func(*settings)

type settings struct {
	rules        keyspace.Rules
	codecOptions []codec.Option
	scope        *scope.Scope // what codecOptions add up to
	converters   converters
	variants     map[reflect.Type][]reflect.Type
	castFloats   dtype.Type
	report       *Report
	debug        io.Writer
	file         string
	err          error

	allowMissing, allowUnused, exactDTypes bool
	fromMetadata, share                    bool
}

func newSettings(c call, opts []Option) (*settings, error) {
	s := &settings{converters: globalConverters.Table()}
	for _, apply := range opts {
		if apply != nil {
			apply(s)
		}
	}
	s.scope = scope.New(s.codecOptions)
	if s.report != nil {
		*s.report = Report{}
	}
	return s, cmp.Or(s.err, s.checkOptions(c))
}

func (s *settings) fail(err error) { s.err = errors.Join(s.err, err) }

// With passes options to the file's codec, such as codec.FS or codec.Context.
func With(opts ...codec.Option) Option {
	return func(s *settings) { s.codecOptions = append(s.codecOptions, opts...) }
}

// FromMetadata takes the file's metadata in place of its tensors: a model
// folder's config.json, a GGUF's keys; see codec.Metadata. No field has to take
// any of it.
func FromMetadata() Option {
	return func(s *settings) {
		s.fromMetadata = true
		s.allowUnused = true
	}
}

// TopLevelKey takes the keys under a dotted path, such as "state_dict", and
// ignores all else. A save puts the struct under it.
func TopLevelKey(key string) Option { return func(s *settings) { s.rules.TopLevelKey = key } }

// Remap replaces every match of a regular expression in each whole dotted key.
// The replacement may use $1 and ${name}; one that names no group is an error.
// Rules run in the order given, each on the result of the last. In a save they
// run on the struct's keys.
func Remap(pattern, replacement string) Option {
	return withRule(keyspace.NewRule("Remap", pattern, replacement))
}

// Keep ignores the keys in which neither this regular expression nor that of
// another Keep finds a match. It sees the keys after [Remap]. One that matches
// no key is an error.
func Keep(pattern string) Option {
	rule, err := keyspace.NewRule("Keep", pattern)
	return func(s *settings) {
		s.rules.Keeps = append(s.rules.Keeps, rule)
		s.fail(err)
	}
}

// Drop ignores the keys in which a regular expression finds a match, even those
// that [Keep] keeps. It sees the keys after [Remap].
func Drop(pattern string) Option {
	rule, err := keyspace.NewRule("Drop", pattern)
	return func(s *settings) {
		s.rules.Drops = append(s.rules.Drops, rule)
		s.fail(err)
	}
}

// CompactIndexes renumbers from 0, in numeric order and at every level, the
// indexes that lead to tensors or fill a slice. Layers 0, 2 and 4 of an
// nn.Sequential become 0, 1 and 2.
func CompactIndexes() Option { return func(s *settings) { s.rules.Compact = true } }

// AllowMissing makes every field optional.
func AllowMissing() Option { return func(s *settings) { s.allowMissing = true } }

// AllowUnused accepts tensors that no field takes. They are not read.
func AllowUnused() Option { return func(s *settings) { s.allowUnused = true } }

// ExactDTypes makes it an error if a tensor's dtype is not that of its field's elements.
func ExactDTypes() Option { return func(s *settings) { s.exactDTypes = true } }

// CastFloats converts to the floating dtype d each floating tensor that goes
// into a *tensor.Tensor field or into the tree of an any field, or that is saved.
// A load decodes block dtypes too.
func CastFloats(d tensor.DType) Option {
	return func(s *settings) {
		s.castFloats = dtype.Type(d)
		if s.castFloats.Kind() != dtype.Float {
			s.fail(fault.Type("CastFloats takes a floating dtype, not %q", d))
		}
	}
}

// ReportTo has the call fill in r, whether or not it succeeds.
func ReportTo(r *Report) Option { return func(s *settings) { s.report = r } }

// Debug has a call write a table to w, before it reads any tensor: each key, its
// name after the rules, its dtype and shape and, in a load, its field.
func Debug(w io.Writer) Option { return func(s *settings) { s.debug = w } }
