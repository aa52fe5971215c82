// Package record loads a checkpoint, or any other file that package registry
// reads, into your own struct, and saves such a struct again.
//
//	type Linear struct {
//		Weight [][]float32
//		Bias   []float32 `tensor:"bias,optional"`
//	}
//	var m struct{ Layers []struct{ UpProj, DownProj Linear } } // layers.0.up_proj.weight, ...
//	err := record.Load("last.ckpt", &m, record.TopLevelKey("state_dict"))
//
// [Decode] does the same for an open file or a tree, and [Save] and [Encode] go
// the other way. [Select] only renames and filters keys.
//
// A load first matches keys to fields and checks that each value fits. One [*Error]
// lists all the problems, before any tensor is read or any field is changed.
// It then reads the tensors that the fields need, in one batch, and sets the fields.
//
// # Keys
//
// Flat dotted keys and nested containers are one namespace. Options change it in
// this order: [TopLevelKey]; [Remap] and the rules on tensors ([Concat], [Split],
// [SplitAt], [Stack], [Unstack], [Derive]), as they are given; [Keep] and [Drop];
// [CompactIndexes].
//
// A field's key is the name in its tensor tag, else in its json or yaml tag,
// else its Go name. An exact match wins; otherwise letter case and underscores
// are ignored. Embedded structs are flattened. Numeric segments fill slices,
// arrays and maps.
//
// A field with no key is an error, unless it is optional or [AllowMissing] is given.
// So is a tensor that no field takes, unless [AllowUnused] is given.
//
// # Tags
//
// A tensor tag is "-", which skips the field, or a name and options, joined by commas:
//
//	mlp.up.weight     the key, which may span dots; '...' quotes one, and '' in it is a '
//	optional          without a key, or with None, the field keeps its value
//	fallback=a.b      a second key, looked for in the same struct and then from the root
//	transpose         swaps the two axes of a matrix
//	permute=2x0x1     the field's axes are these axes of the file's tensor
//	shape=*x768       the field's shape; * is any length, and "shape=" a scalar
//
// # Values
//
// A tensor goes into a *tensor.Tensor, a flat slice, nested slices or arrays of
// its rank or, if it has one element, a scalar. It is converted as package tensor
// describes. An array, a slice that has elements and a tensor that alone owns its
// memory are filled in place, and must have the right shape. A view, from [Share]
// or tensor.View, is replaced instead.
//
// Other values go where encoding/json would put them, with their ranges checked.
// A Python object fills a field from its attributes, or from the simple value that
// it stands for, such as a Path's string. An any takes the tree as it is; see package
// nested. Your own types can use [Unmarshaler], UnmarshalText, UnmarshalJSON,
// [Converter] and [Variants].
package record

import (
	"cmp"
	"reflect"
	"slices"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/options"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/internal/file/source"
	"github.com/tensorio/tensorio/internal/tree/prepare"
	"github.com/tensorio/tensorio/record/internal/keyspace"
	"github.com/tensorio/tensorio/registry"
)

// Load fills what dst points to from the file at path. It reads only the tensors
// that dst asks for. The result is in memory, and the file is closed.
//
// After an error in the data, such as a bad checksum, the fields that are filled in
// place may be partly written. The other fields are unchanged.
func Load(path string, dst any, opts ...Option) error {
	s, err := newSettings(loadCall, opts)
	if err := cmp.Or(err, checkDestination(dst)); err != nil {
		return err
	}
	wanted := options.Set(func(only *options.MetadataOnly) { *only = options.MetadataOnly(s.fromMetadata) })
	atOnce := options.Set(func(reads *options.ReadsAtOnce) { *reads = true })
	all := append(slices.Clip(s.codecOptions), registry.AllShards(), wanted, atOnce)
	if key := s.rules.TopLevelKey; key != "" {
		all = append(all, codec.Only(key))
	}
	f, err := registry.Open(path, all...)
	if err != nil {
		return err
	}
	defer f.Close() // it was only read
	tree, err := s.unwrap(f)
	if err != nil {
		return err
	}
	owned := (*source.File)(f)
	s.scope.CountIn(&owned.Source().Scope().Budget)
	return decode(tree, dst, s, owned)
}

// Decode is [Load] from a tree (see package nested) or an open *codec.File.
// Fields of type *tensor.Tensor and any get the tree's own tensors, which stay
// lazy or mapped. Slices are copies, unless there is [Share].
//
// A context or limits that are given here replace, for this call, those that the file was opened with.
func Decode(tree, dst any, opts ...Option) error {
	s, err := newSettings(decodeCall, opts)
	if err = cmp.Or(err, checkDestination(dst)); err == nil {
		tree, err = s.unwrapChecked(tree)
	}
	if err != nil {
		return err
	}
	return decode(tree, dst, s, nil)
}

// Select applies [TopLevelKey], [Remap], the rules on tensors, [Keep], [Drop]
// and [CompactIndexes] to a tree or an open *codec.File. It reads no tensor.
// Containers that the rules leave alone are the tree's own; the others are new
// dicts and lists, in which flat keys stay flat.
func Select(tree any, opts ...Option) (any, error) {
	s, err := newSettings(selectCall, opts)
	if err = cmp.Or(err, s.scope.Canceled()); err == nil {
		tree, err = s.unwrapChecked(tree)
	}
	if err != nil {
		return nil, err
	}
	return s.selectFrom(tree)
}

func (s *settings) selectFrom(tree any) (any, error) {
	s.rules.Spiller = new(array.Spiller)
	selected, space, err := keyspace.Select(tree, &s.rules, s.scope)
	if err == nil && space == nil && s.debug != nil {
		space, err = keyspace.New(tree, &s.rules, s.scope)
	}
	if err != nil {
		return nil, fault.InFile(err, s.file)
	}
	if space == nil {
		return selected, nil
	}
	if err := s.writeDebug(space, nil); err != nil {
		return nil, err
	}
	problems := problemList{file: s.file}
	problems.checkRules(space, nil)
	if err := problems.report(s.report, nil); err != nil {
		return nil, err
	}
	return selected, nil
}

// unwrap returns the root of a tree or an open file or, with FromMetadata, its metadata.
// For a file, it also keeps the name for errors, and takes the file's limits where the call sets none.
func (s *settings) unwrap(tree any) (any, error) {
	f, isFile := tree.(*codec.File)
	switch {
	case !isFile && s.fromMetadata:
		return codec.Metadata(tree), codec.MetadataErr(tree)
	case !isFile:
		return tree, nil
	case f == nil || (*source.File)(f).Source() == nil:
		return nil, f.Close() // Close returns the error for a file that was never opened
	}
	s.file = f.Name()
	s.scope = scope.New(append([]codec.Option{codec.WithLimits(f.Limits())}, s.codecOptions...))
	s.scope.UseAsIn(&(*source.File)(f).Source().Scope().Options)
	if s.report != nil {
		s.report.File = s.file
	}
	if s.fromMetadata {
		return f.Metadata()
	}
	return f.Root(), nil
}

// unwrapChecked unwraps the tree of a call that opens no file. It refuses codec options that would have no effect.
func (s *settings) unwrapChecked(tree any) (any, error) {
	tree, err := s.unwrap(tree)
	if err != nil {
		return nil, err
	}
	return tree, fault.InFile(prepare.CheckLoad(tree, s.scope), s.file)
}

func checkDestination(dst any) error {
	switch v := reflect.ValueOf(dst); {
	case v.Kind() != reflect.Pointer:
		return fault.Type("the destination must be a pointer, not %T", dst)
	case v.IsNil():
		return fault.Type("the destination is a nil %T; pass the address of a variable", dst)
	}
	return nil
}

// decode runs the three parts of a load. The matcher hands each value and its field to the placer,
// and the committer carries out the finished plan.
// Closing is the tree's file if that will be closed afterwards, and otherwise nil.
func decode(tree, dst any, s *settings, closing *source.File) error {
	s.rules.LeaveUnread = true
	space, err := keyspace.New(tree, &s.rules, s.scope)
	if err != nil {
		return fault.InFile(err, s.file)
	}
	meter := newMeter(space, s.scope)
	problems := &problemList{file: s.file, meter: meter}
	place := newPlacer(s, meter, closing != nil)
	m := newMatcher(space, s, place, problems)

	m.match(space.Root, slot{v: reflect.ValueOf(dst).Elem()})
	if meter.workLeft < 0 {
		_ = meter.fail(fault.Limit("SharedValues", s.scope.Limits.SharedValues, "the work of matching these keys to %T", dst))
	}
	if meter.err != nil {
		return fault.InFile(meter.err, s.file)
	}
	if meter.hasRead {
		return decode(tree, dst, s, closing)
	}
	problems.reject(place.tensors.fillTensorsInPlace()...)
	problems.reject(place.overlaps()...)
	uses := m.uses.byLeaf(space)
	problems.checkLeaves(space, uses, s.allowUnused)
	problems.checkRules(space, uses)
	if s.report != nil {
		problems.noteViews(place.fills)
	}

	err = cmp.Or(meter.err, s.writeDebug(space, uses))
	if err == nil && len(problems.problems) == 0 {
		var failures []failure
		failures, err = (&committer{*place.plan, s.scope, closing, s.castFloats}).commit()
		problems.reject(failures...)
	}
	if err != nil || len(problems.problems) == 0 && s.report == nil {
		return fault.InFile(err, s.file)
	}

	problems.noteUnused(space, uses, place.kept, s.allowUnused)
	return problems.report(s.report, newAdviser(space, uses, m.find).advise(problems.problems, problems.notes))
}
