package main

import (
	"cmp"
	"fmt"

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
	f, err := openTree(tree, in.Limits())
	if err != nil {
		return 0, err
	}
	defer f.Close()
	written := map[string]bool{}
	kept := keptLeaves{in: in}
	err = f.Walk(func(path string, value any) error {
		t, ok := value.(*tensor.Tensor)
		if !ok {
			return nil
		}
		if t.DType().Kind() == tensor.KindBlock {
			o.uncast++
		}
		written[path] = true
		return kept.add(path)
	})
	if err != nil {
		return 0, err
	}
	return len(written), f.WalkAll(func(path string, value any, extra bool) error {
		if !isTensor(value) && !extra {
			o.others++
		} else if isTensor(value) && !written[path] {
			o.extraTensors++
			o.firstExtra = cmp.Or(o.firstExtra, path)
		}
		return nil
	})
}

func (a *app) noteOmissions(in *input, o omissions) {
	if o.others > 0 {
		a.note(in.name, "--tensors-only left out %s", display.Count(o.others, "other value"))
	}
	if o.extraTensors > 0 {
		a.note(in.name, "left out %s outside a module's state_dict, such as %q", display.Count(o.extraTensors, "tensor"), o.firstExtra)
	}
	if o.uncast > 0 {
		a.note(in.name, "--cast left %s alone; add --densify to cast those too", display.Count(o.uncast, "block tensor"))
	}
	if o.config != "" {
		a.note(in.name, "%s is left behind, as are the folder's other files", o.config)
	}
	if o.metadata && o.config != "" {
		a.note(in.name, "its metadata is left behind; see \"tensorio ls --metadata\" of its file of weights")
	} else if o.metadata {
		a.note(in.name, "its metadata is left behind; see \"tensorio ls --metadata\"")
	}
}

// config returns a model folder's config.json, or nil.
func (in *input) config() *nested.Dict { return codec.FormatMetadata(in.Root(), "config") }

// fileMetadata returns the metadata in the weights' own file, which a folder's config hides.
func (in *input) fileMetadata() *nested.Dict {
	if in.config() == nil {
		return codec.Metadata(in.Root())
	}
	return cmp.Or(codec.FormatMetadata(in.Root(), in.Format()), new(nested.Dict))
}
