package record

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/record/internal/keyspace"
	"github.com/tensorio/tensorio/tensor"
)

// Option changes a call. The call fails if an option does not apply to it, or is
// invalid, such as a bad pattern. Options can be reused, also from many goroutines.
type Option func(*settings)

type settings struct {
	rules        keyspace.Rules
	codecOptions []codec.Option
	scope        *scope.Scope // made of codecOptions
	custom       customTypes
	castFloats   dtype.Type
	report       *Report
	debug        io.Writer
	file         string
	err          error

	allowMissing, allowUnused, exactDTypes bool
	fromMetadata, share                    bool
}

func newSettings(c call, opts []Option) (*settings, error) {
	s := &settings{custom: customTypes{converters: globalConverters.Table()}}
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

func (s *settings) addRule(list *[]keyspace.Rule, rule keyspace.Rule, err error) {
	*list = append(*list, rule)
	if err != nil {
		s.fail(fmt.Errorf("%s: %w", rule.Call, err))
	}
}

// call is the name of a function that takes options.
type call string

const (
	loadCall    call = "Load"
	decodeCall  call = "Decode"
	selectCall  call = "Select"
	saveCall    call = "Save"
	encodeCall  call = "Encode"
	convertCall call = "Convert"
)

// checkOptions refuses an option that asks for something that c does not do.
// Options that only permit or describe something, such as AllowUnused, suit every call.
func (s *settings) checkOptions(c call) error {
	keys := &s.rules
	if rules := slices.Concat(keys.Remaps, keys.Keeps, keys.Drops); c == convertCall && len(rules) > 0 {
		return errInapplicable(rules[0].Call, c)
	}
	for _, option := range []struct {
		name      string
		given     bool
		refusedBy []call
	}{
		{"FromMetadata", s.fromMetadata, []call{saveCall, encodeCall, convertCall}},
		{"Share", s.share, []call{saveCall, convertCall}},
		{"ExactDTypes", s.exactDTypes, []call{selectCall, saveCall, encodeCall, convertCall}},
		{"Debug", s.debug != nil, []call{convertCall}},
		{"CastFloats", s.castFloats != "", []call{selectCall, convertCall}},
		{"TopLevelKey", keys.TopLevelKey != "", []call{convertCall}},
		{"CompactIndexes", keys.Compact, []call{convertCall}},
	} {
		if option.given && slices.Contains(option.refusedBy, c) {
			return errInapplicable(option.name, c)
		}
	}
	return nil
}

func errInapplicable(option string, c call) error {
	return fault.Unsupported("record.%s does not apply to record.%s", option, c)
}

// With passes options to the file's codec, such as codec.FS or codec.Context.
func With(opts ...codec.Option) Option {
	return func(s *settings) { s.codecOptions = append(s.codecOptions, opts...) }
}

// FromMetadata loads the file's metadata instead of its tensors, such as a model
// folder's config.json or a GGUF's keys; see codec.Metadata. Keys that have no
// field are ignored.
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
	rule, err := keyspace.NewRule("Remap", pattern, replacement)
	return func(s *settings) { s.addRule(&s.rules.Remaps, rule, err) }
}

// Keep ignores all keys but those that match this regular expression, or that of
// another Keep. It sees the keys after [Remap]. A Keep that matches no key is an error.
func Keep(pattern string) Option {
	rule, err := keyspace.NewRule("Keep", pattern)
	return func(s *settings) { s.addRule(&s.rules.Keeps, rule, err) }
}

// Drop ignores the keys that match a regular expression, even those that [Keep]
// keeps. It sees the keys after [Remap].
func Drop(pattern string) Option {
	rule, err := keyspace.NewRule("Drop", pattern)
	return func(s *settings) { s.addRule(&s.rules.Drops, rule, err) }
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

// Share makes [Decode] point slices at the tree's memory or mapping, if the dtype,
// the byte order and the alignment allow that. Other slices are copies. The report
// has a note for each, [Viewed] or [Copied]. No slice is filled in place. A later
// load replaces the views, and does not write through them.
//
// A view of a mapped file is read-only and invalid once the file is closed, like
// one from tensor.View, and no checksum is verified. [Load] closes its
// file, so there every slice is a copy.
func Share() Option { return func(s *settings) { s.share = true } }

// ReportTo makes the call fill in r, whether or not it succeeds.
func ReportTo(r *Report) Option { return func(s *settings) { s.report = r } }

// Debug makes the call write a table to w, before it reads any tensor: each key, its
// name after the rules, its dtype and shape and, in a load, its field.
func Debug(w io.Writer) Option { return func(s *settings) { s.debug = w } }
