package options

import (
	"reflect"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/tensorio/tensorio/internal/core/fault"
)

// An option that would change the result must do so or be an error. Such an option
// calls Require, the code that acts on it calls Use, and the call ends with Check.

// Call is a set of the two kinds of call.
type Call uint8

// A load gives a tree, and a save gives a file.
const (
	Load Call = 1 << iota
	Save
)

// Rule describes an option that changes the result.
type Rule struct {
	Name   string // as the caller spells it
	Where  string // what it applies to, for the error
	For    Call   // the calls that it is meant for; none if that is unknown
	Exempt Call   // the calls that need no Use: they always act on it, or it cannot change their result
}

// The rules of the options that several packages act on.
var (
	Format           = Rule{Name: "codec.Format", Where: "a file that package registry opens or saves, or else must name the format in use", For: Load | Save}
	AllValues        = Rule{Name: "codec.AllValues", Where: "pickles, .npy files and JSON Lines", For: Load | Save}
	Member           = Rule{Name: "codec.Member", Where: "the opening of a folder, or of an archive that is no format of its own", For: Load}
	Variant          = Rule{Name: "codec.Variant", Where: "the opening of a model's folder or archive", For: Load}
	Stored           = Rule{Name: "codec.Stored", Where: "the opening of a file or a folder", For: Load}
	KnownGlobalsOnly = Rule{Name: "codec.KnownGlobalsOnly", Where: "the opening of a file", For: Load, Exempt: Save}
	Compress         = Rule{Name: "codec.Compress", Where: ".npz, .mat, HDF5 and Zarr; to compress another format, end its name in .gz or .zst", For: Save, Exempt: Load}
	CastFloats       = Rule{Name: "codec.CastFloats", Where: "saves; to convert on loading, use record.CastFloats or Tensor.Convert", For: Save, Exempt: Save}
	TensorsOnly      = Rule{Name: "codec.TensorsOnly", Where: "saves", For: Save, Exempt: Save}
	Densify          = Rule{Name: "codec.Densify", Where: "saves", For: Save, Exempt: Save}
	SortKeys         = Rule{Name: "textfile.SortKeys", Where: "saves to JSON, JSON Lines and YAML", For: Save, Exempt: Load}
)

// Refusal returns the error of a call that does not act on the option.
func (r Rule) Refusal() error {
	return fault.Unsupported("%w does not apply here: it is for %s", fault.Cure(r.Name), r.Where)
}

// requirement is an option that was given. The copies of a call's Options share it.
type requirement struct {
	Rule
	key      any // its Rule, or the type of its setting
	value    any
	optional bool
	used     atomic.Bool
}

// Require notes that the option was given this value. A zero value asks for nothing.
func (o *Options) Require(r Rule, value any) { o.require(r, r, value) }

func (o *Options) require(r Rule, key, value any) {
	o.required = slices.DeleteFunc(slices.Clone(o.required), func(q *requirement) bool { return q.key == key })
	if value != nil && !reflect.ValueOf(value).IsZero() {
		o.required = append(o.required, &requirement{Rule: r, key: key, value: value, optional: o.Optional})
	}
}

// SetRequired is [Set] for a setting that changes the result. [Get] counts as its Use.
func SetRequired[T any](r Rule, edit func(*T)) func(*Options) {
	set := Set(edit)
	return func(o *Options) {
		set(o)
		o.require(r, reflect.TypeFor[T](), o.byType[reflect.TypeFor[T]()])
	}
}

// Insists reports whether the option was given, and not as optional.
func (o *Options) Insists(r Rule) bool {
	return slices.ContainsFunc(o.required, func(q *requirement) bool { return q.key == r && !q.optional })
}

// Use notes that the call acts on these options, or that their effect already holds.
func (o *Options) Use(rules ...Rule) {
	for _, r := range rules {
		o.use(r)
	}
}

func (o *Options) use(key any) {
	for _, q := range o.required {
		if q.key == key {
			q.used.Store(true)
		}
	}
}

// UseIf marks the setting of value's type as used, if it equals value.
func (o *Options) UseIf(value any) {
	if key := reflect.TypeOf(value); o.byType[key] == value {
		o.use(key)
	}
}

// UseFormat is Use of Format, if that is one of these names or extensions.
func (o *Options) UseFormat(names ...string) {
	for _, name := range names {
		if strings.EqualFold(strings.TrimPrefix(name, "."), strings.TrimPrefix(o.Format, ".")) {
			o.Use(Format)
		}
	}
}

// UseAsIn marks as used each option that an earlier call had with the same value, and used.
func (o *Options) UseAsIn(earlier *Options) {
	for _, q := range earlier.required {
		for _, own := range o.required {
			if own.key == q.key && q.used.Load() && reflect.DeepEqual(own.value, q.value) {
				own.used.Store(true)
			}
		}
	}
}

// unused returns the options that a call of this kind has not acted on so far.
func (o *Options) unused(call Call) (unused []*requirement) {
	for _, q := range o.required {
		forOtherCall := o.LoadAndSave && q.For&call == 0
		if !q.used.Load() && q.Exempt&call == 0 && !forOtherCall {
			unused = append(unused, q)
		}
	}
	return unused
}

// Unused names the options that a call of this kind has not acted on so far, optional ones too.
func (o *Options) Unused(call Call) (names []string) {
	for _, q := range o.unused(call) {
		names = append(names, q.Name)
	}
	return names
}

// Check returns an error if a call of this kind has not acted on an option that is not optional.
func (o *Options) Check(call Call) error {
	for _, q := range o.unused(call) {
		if !q.optional {
			return q.Refusal()
		}
	}
	return nil
}

// RequireNothing lets a call ignore any of these options.
func (o *Options) RequireNothing() { o.required = nil }
