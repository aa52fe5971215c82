package main

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"

	"github.com/tensorio/tensorio/cmd/tensorio/internal/display"
	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
)

// holdsSeveral reports whether values can follow each other in a file of the format.
func holdsSeveral(format string) bool { return format == "pickle" || format == "npy" }

// omissions is what a conversion leaves out without being told to by a path.
type omissions struct {
	others       int64 // values that --tensors-only drops
	extraTensors int64 // of modules, outside their state_dict
	firstExtra   string
	empty        int64 // containers, for which a format of only tensors has no place
	uncast       int64 // block tensors, which --cast leaves as they are
	metadata     bool
	config       string // the name of a folder's file
}

// omissionsOf counts what a save of the trees to out leaves out. It fails if --tensors-only leaves nothing.
func (c *converter) omissionsOf(in *input, trees []any, out target) (o omissions, err error) {
	format := out.format
	metadata := in.fileMetadata()
	if config := in.config(); config != nil && !out.isIn(in.path) {
		o.config = "config.json"
		if _, isAdapter := config.Get("peft_type"); isAdapter {
			o.config = "adapter_config.json"
		}
	}
	o.metadata = metadata.Len() > 0 && codec.FormatMetadata(trees[0], format) != metadata
	sharded := c.shardSize > 0 || out.single != ""
	if keepsObjects := isPython(format) || holdsSeveral(format); keepsObjects && !c.tensorsOnly && !sharded {
		return o, nil
	}
	tensors := 0
	for _, tree := range trees {
		n, err := o.count(tree, in)
		if err != nil {
			return o, in.wrapErr("", err)
		}
		tensors += n
	}
	if c.cast == "" || c.densify {
		o.uncast = 0
	}
	if c.tensorsOnly || !sharded && format != "safetensors" && format != "gguf" {
		o.empty = 0
	}
	if !c.tensorsOnly {
		o.others = 0
		return o, nil
	}
	if tensors == 0 {
		return o, in.wrapErr("", fmt.Errorf("--tensors-only leaves nothing to write: there is no tensor to keep, and %s",
			display.Count(o.others+o.extraTensors, "other value")))
	}
	o.metadata = o.metadata || metadata.Len() > 0 && o.others > 0 // the root is made anew
	return o, nil
}

// count adds what is in tree besides the tensors that a flat save writes, and returns the number of those.
func (o *omissions) count(tree any, in *input) (tensors int, err error) {
	err = walk(tree, in.Limits(), func(l leaf) error {
		switch t, ok := l.value.(*tensor.Tensor); {
		case ok && l.extra:
			o.extraTensors++
			o.firstExtra = cmp.Or(o.firstExtra, l.path)
		case ok:
			tensors++
			if t.DType().Kind() == tensor.KindBlock {
				o.uncast++
			}
		case !l.extra:
			o.others++
			if _, isContainer := nested.Children(l.value); isContainer {
				o.empty++
			}
		}
		return nil
	})
	return tensors, err
}

func (a *app) noteOmissions(in *input, o omissions) {
	if o.others > 0 {
		a.note(in.name, "--tensors-only left out %s", display.Count(o.others, "other value"))
	}
	if o.extraTensors > 0 {
		a.note(in.name, "left out %s outside a module's state_dict, such as %q", display.Count(o.extraTensors, "tensor"), o.firstExtra)
	}
	if o.empty > 0 {
		a.note(in.name, "left out %s", display.Count(o.empty, "empty group"))
	}
	if o.uncast > 0 {
		a.note(in.name, "--cast left %s alone; add --densify to cast those too", display.Count(o.uncast, "block tensor"))
	}
	a.noteUnreadMetadata(in)
	if o.config != "" {
		a.note(in.name, "%s is left behind, as are the folder's other files", o.config)
	}
	if o.metadata && in.hasConfig() {
		a.note(in.name, "its metadata is left behind; see \"tensorio ls --metadata\" of its file of weights")
	} else if o.metadata {
		a.note(in.name, "its metadata is left behind; see \"tensorio ls --metadata\"")
	}
}

// config returns a model folder's config.json, or nil.
func (in *input) config() *nested.Dict { return codec.FormatMetadata(in.Root(), "config") }

// hasConfig also counts one that could not be read.
func (in *input) hasConfig() bool { return in.config() != nil || codec.MetadataErr(in.Root()) != nil }

// fileMetadata returns the metadata in the weights' own file, which a folder's config hides.
func (in *input) fileMetadata() *nested.Dict {
	if !in.hasConfig() {
		return codec.Metadata(in.Root())
	}
	return cmp.Or(codec.FormatMetadata(in.Root(), in.Format()), new(nested.Dict))
}

func (a *app) noteUnreadMetadata(in *input) {
	if err := codec.MetadataErr(in.Root()); err != nil {
		a.note(in.name, "its metadata was not read: %s", explain(in.wrapErr("", err)))
	}
}

// checkMetadata fails for metadata that could not be read. It only notes a
// refusal, which is how some object stores say that there is no such file.
func (a *app) checkMetadata(in *input) error {
	err := codec.MetadataErr(in.Root())
	if in.remote != nil && errors.Is(err, fs.ErrPermission) {
		a.noteUnreadMetadata(in)
		return nil
	}
	return in.wrapErr("", err)
}
