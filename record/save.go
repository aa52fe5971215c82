package record

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/core/options"
	"github.com/tensorio/tensorio/internal/tree/dispatch"
	"github.com/tensorio/tensorio/internal/tree/prepare"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/registry"
	"github.com/tensorio/tensorio/tensor"
)

// Save writes src to path, in the format of its extension, under the keys
// that [Load] looks for; see codec.Save. A Go name becomes snake case (UpProj
// is up_proj), tags' transposes are undone, and optional fields that are nil
// are left out.
//
// A struct that holds only tensors becomes a flat state dict, and any other a
// dict; in JSON, YAML and MAT-files all are nested. A number is a tensor if
// its tag has a shape, its key is num_batches_tracked, it is a float32 or a
// half beside tensors, or the format holds nothing else. A float64 with no
// shape is never cast.
//
// Users' own types are saved by their adapters (see registry.RegisterAdapter),
// or else by their [Marshaler], encoding.TextMarshaler or json.Marshaler methods.
// A slice of structs of scalars is saved to an .npy as a structured array.
//
// For a model folder (see registry.Save), codec.WithMetadata gives the config,
// and also takes a struct, such as one that [FromMetadata] has filled.
func Save(path string, src any, opts ...Option) error {
	s, err := newSettings(saveCall, opts)
	if err != nil {
		return err
	}
	late := dispatch.Late(func(saver *dispatch.Saver) (any, error) {
		if codec.TraitsOf(saver.Codec).ChoosesCasts { // the format decides which tensors to cast
			s.castFloats = ""
			s.scope.CastFloats = ""
		}
		return s.encode(src, saver)
	})
	if s.castFloats != "" {
		s.codecOptions = append(s.codecOptions, codec.CastFloats(tensor.DType(s.castFloats)))
	}
	config := options.Set(func(encode *options.ConfigEncoder) {
		*encode = func(v any) (any, error) { return Encode(v, With(codec.Format("json"))) }
	})
	return registry.Save(path, late, append(s.codecOptions, config)...)
}

// Encode returns the tree that [Save] would write, for the format that
// codec.Format names, if any. Its tensors share src's memory.
func Encode(src any, opts ...Option) (any, error) {
	s, err := newSettings(encodeCall, opts)
	if err != nil {
		return nil, err
	}
	s.scope.Use(options.Format, options.CastFloats, options.Densify, options.TensorsOnly)
	if err := s.scope.Check(options.Load); err != nil { // nothing is written, so options for writing do not apply
		return nil, err
	}
	tree, err := s.encode(src, dispatch.SaverFor(s.scope.Format, registry.Formats(), &s.scope.Options))
	if err == nil && s.scope.TensorsOnly {
		tree, _, err = prepare.Tree(tree, s.scope, prepare.Rules{})
	}
	return tree, err
}

func (s *settings) encode(src any, saver *dispatch.Saver) (any, error) {
	e := encoder{
		scope: s.scope, saver: saver, format: codec.TraitsOf(saver.Codec), allowMissing: s.allowMissing,
		filtered: s.scope.TensorsOnly || len(s.rules.Keeps)+len(s.rules.Drops) > 0,
	}
	// The dicts and lists inside src may hold Go values too.
	prepared := func(tree any, castFloats dtype.Type, keepCodes bool) (any, error) {
		sc := s.scope.Fresh()
		sc.TensorsOnly = false
		sc.CastFloats = castFloats
		tree, _, err := prepare.Tree(tree, sc, prepare.Rules{KeepCodes: keepCodes, Adapt: func(v any) (any, bool, error) {
			tree, err := e.root(v)
			return tree, true, err
		}})
		return tree, err
	}
	cast := cmp.Or(s.castFloats, s.scope.CastFloats)
	castBefore := cast
	if s.rules.Derives() { // its function gets the tensors as they are, and its results are cast
		castBefore = ""
	}
	// Codes cannot be cast or densified, but the rules may yet drop or decode them.
	again := (cast != "" || s.scope.Densify) && (e.filtered || s.rules.Derives())
	top, below := s.rules.TopLevelKey, *s // a save adds this key, and does not select by it
	below.rules.TopLevelKey = ""
	tree, err := e.root(src)
	if err == nil {
		tree, err = prepared(tree, castBefore, again)
	}
	if err == nil {
		tree, err = below.selectFrom(tree)
	}
	if err == nil && again {
		tree, err = prepared(tree, cast, false)
	}
	if err != nil || top == "" {
		return tree, err
	}
	for _, key := range slices.Backward(strings.Split(top, ".")) {
		tree = nested.NewDict(nested.Entry{Key: key, Value: tree})
	}
	return tree, nil
}
