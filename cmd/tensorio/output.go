package main

import (
	"cmp"
	"fmt"

	"github.com/tensorio/tensorio/cmd/tensorio/internal/display"
	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
)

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
	metadata := in.fileMetadata()
	if config := in.config(); config != nil && !out.isIn(in.path) {
		o.config = "config.json"
		if _, isAdapter := config.Get("peft_type"); isAdapter {
			o.config = "adapter_config.json"
		}
	}
	o.metadata = metadata.Len() > 0 && codec.FormatMetadata(trees[0], out.format) != metadata
	sharded := c.shardSize > 0 || out.single != ""
	if keepsObjects := out.PythonObjects || out.SeveralValues; keepsObjects && !c.tensorsOnly && !sharded {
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
	if c.tensorsOnly || !sharded && !out.OnlyTensors {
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
	err = in.walk(tree, func(l leaf) (int64, error) {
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
		return 0, nil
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
func (in *input) config() *nested.Dict { return in.FormatMetadata("config") }

// hasConfig also counts one that could not be read.
func (in *input) hasConfig() bool {
	_, err := in.Metadata()
	return in.config() != nil || err != nil
}

// fileMetadata returns the metadata in the weights' own file, which a folder's config hides. It may be nil.
func (in *input) fileMetadata() *nested.Dict {
	if in.hasConfig() {
		return in.FormatMetadata(in.Format())
	}
	metadata, _ := in.Metadata() // hasConfig has seen no error
	return metadata
}

func (a *app) noteUnreadMetadata(in *input) {
	if _, err := in.Metadata(); err != nil {
		a.note(in.name, "its metadata was not read: %s", message(in.wrapErr("", err)))
	}
}
