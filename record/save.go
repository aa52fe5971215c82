package record

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/core/options"
	"github.com/tensorio/tensorio/internal/tree/dispatch"
	"github.com/tensorio/tensorio/internal/tree/prepare"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/registry"
	"github.com/tensorio/tensorio/tensor"
)

// Save writes src to path, in the format that its name says, under the keys
// that [Load] looks for; see codec.Save. A Go name becomes snake case (UpProj
// is up_proj), tags' transposes are undone, and optional fields that are nil
// are left out.
//
// A struct that holds only tensors becomes a flat state dict, and any other a
// dict; in JSON, YAML and MAT-files all are nested. A number is a tensor if
// its tag has a shape, its key is num_batches_tracked, it is a float32 or a
// half beside tensors, or the format holds nothing else.
//
// Users' own types are saved by their adapters (see registry.RegisterAdapter),
// or else by their [Marshaler], encoding.TextMarshaler or json.Marshaler methods.
// A slice of structs of scalars is saved to an .npy as a structured array.
func Save(path string, src any, opts ...Option) error {
	s, err := newSettings(saveCall, opts)
	if err != nil {
		return err
	}
	late := dispatch.Late(func(saver *dispatch.Saver) (any, error) {
		if codec.TraitsOf(saver.Codec).ChoosesCasts { // the format leaves some tensors alone
			s.castFloats = ""
			s.scope.CastFloats = ""
		}
		return s.encode(src, saver)
	})
	if s.castFloats != "" {
		s.codecOptions = append(s.codecOptions, codec.CastFloats(tensor.DType(s.castFloats)))
	}
	return registry.Save(path, late, s.codecOptions...)
}

// Encode returns the tree that [Save] would write, for the format that
// codec.Format names, if any. Its tensors share src's memory.
func Encode(src any, opts ...Option) (any, error) {
	s, err := newSettings(encodeCall, opts)
	if err != nil {
		return nil, err
	}
	s.scope.Use(options.Format, options.CastFloats, options.Densify, options.TensorsOnly)
	if err := s.scope.Check(options.Load); err != nil { // the result is a tree, as a load's is
		return nil, err
	}
	tree, err := s.encode(src, dispatch.SaverFor(s.scope.Format, registry.Formats(), &s.scope.Options))
	if err == nil && s.scope.TensorsOnly {
		tree, _, err = prepare.Tree(tree, s.scope, prepare.Rules{})
	}
	return tree, err
}

func (s *settings) encode(src any, saver *dispatch.Saver) (any, error) {
	traits := codec.TraitsOf(saver.Codec)
	e := encoder{settings: s, saver: saver, text: traits.Text, tensorsOnly: traits.NumbersAsTensors, nests: traits.Nested}
	tree, err := e.root(src)
	if err != nil {
		return nil, err
	}
	// The dicts and lists that src held may still have Go's own values in it.
	sc := s.scope.Fresh()
	sc.TensorsOnly = false
	adapt := func(v any) (any, bool, error) {
		tree, err := e.root(v)
		return tree, true, err
	}
	castFloats := cmp.Or(s.castFloats, sc.CastFloats)
	sc.CastFloats = castFloats
	if s.rules.Derives() {
		sc.CastFloats = "" // it is for the results, not for what they are made of
	}
	tree, _, err = prepare.Tree(tree, sc, prepare.Rules{Adapt: adapt})
	if err != nil {
		return nil, err
	}
	top, below := s.rules.TopLevelKey, *s
	below.rules.TopLevelKey = ""
	tree, err = below.selectFrom(tree)
	if err == nil && sc.CastFloats != castFloats {
		sc = s.scope.Fresh()
		sc.TensorsOnly = false
		sc.CastFloats = castFloats
		tree, _, err = prepare.Tree(tree, sc, prepare.Rules{Adapt: adapt})
	}
	if err != nil || top == "" {
		return tree, err
	}
	for _, key := range slices.Backward(strings.Split(top, ".")) {
		tree = nested.NewDict(nested.Entry{Key: key, Value: tree})
	}
	return tree, nil
}
