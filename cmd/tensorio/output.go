package main

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/tensorio/tensorio/cmd/tensorio/internal/display"
	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
)

// omissions returns a note for each kind of thing that a save of the trees to out leaves behind.
// It fails if no tensor would be left, or if the save would destroy the only copy of the metadata.
func (c *converter) omissions(in *input, trees []any, out target) (notes []string, err error) {
	sharded := c.shardSize > 0 || out.indexed
	var n leafCounts
	if keepsObjects := out.PythonObjects || out.SeveralValues; !keepsObjects || c.tensorsOnly || sharded {
		for _, tree := range trees {
			if err := in.walk(tree, n.add); err != nil {
				return nil, err
			}
		}
	}
	if c.tensorsOnly && n.tensors == 0 {
		return nil, fmt.Errorf("--tensors-only leaves nothing to write: there is no tensor to keep, and %s",
			display.Count(n.others+n.extraTensors, "other value"))
	}
	dropsValues := c.tensorsOnly && n.others > 0 // that makes a new root, without the metadata
	metadata, err := in.Metadata()
	hasConfig := in.FormatMetadata("config") != nil
	listCommand := `"tensorio ls --metadata"`
	if hasConfig || err != nil { // a folder's config hides the metadata of its weights
		metadata = in.FormatMetadata(in.Format())
		listCommand += " of its file of weights"
	}
	losesMetadata := metadata.Len() > 0 && (dropsValues || in.FormatMetadata(out.format) != metadata || codec.FormatMetadata(trees[0], out.format) == nil)
	if losesMetadata && out.is(in.path) {
		return nil, errors.New("the save would replace its own source and lose its metadata; save under another name")
	}
	note := func(when bool, format string, args ...any) {
		if when {
			notes = append(notes, fmt.Sprintf(format, args...))
		}
	}
	form, err := c.formOfWeights(in, trees[0], out)
	if err != nil {
		return nil, err
	}
	_, keepsScales := in.FormatMetadata("config").Get("quantization_config") // if only the cache is quantized
	note(form == decodedUnasked, "its quantized weights are written as float32, since they cannot stay as stored; --cast chooses another dtype")
	note(form == asStored && !out.folder && !out.isIn(in.path),
		"its weights are written as codes and scales, which need its config; end OUT in a separator, or give --densify")
	note(form != notQuantized && form != asStored && n.extraTensors > 0, "left out %s of the quantized model, such as %q", display.Count(n.extraTensors, "scale"), n.firstExtra)
	note(dropsValues, "--tensors-only left out %s", display.Count(n.others, "other value"))
	rules, _ := c.options()
	keepsExtras := in.Format() == out.format && rules == nil && c.cast == "" && !c.tensorsOnly && !sharded // such as a table's UserData
	note(form == notQuantized && n.extraTensors > 0 && !keepsScales && !keepsExtras, "left out %s outside a module's state_dict, such as %q", display.Count(n.extraTensors, "tensor"), n.firstExtra)
	note(n.empty > 0 && !c.tensorsOnly && (sharded || out.OnlyTensors), "left out %s", display.Count(n.empty, "empty group"))
	note(n.blocks > 0 && c.cast != "" && !c.densify, "--cast left %s alone; add --densify to cast those too", display.Count(n.blocks, "block tensor"))
	note(hasConfig && !out.folder && !out.isIn(in.path), "its config is left behind, as are the folder's other files")
	note(!hasConfig && out.folder && len(c.metadata) == 0, "it has no config, which Python needs to open OUT; if its folder has one, convert the folder")
	note(losesMetadata, "its metadata is left behind; see %s", listCommand)
	return notes, nil
}

// weightsForm is how a save writes the weights of a quantized model.
type weightsForm int

const (
	notQuantized weightsForm = iota
	asStored
	decodedAsAsked
	decodedUnasked // some were merged, renamed or joined
)

func (c *converter) formOfWeights(in *input, tree any, out target) (weightsForm, error) {
	quantized, kept := map[string]any{}, 0
	err := in.walk(in.Root(), func(l leaf) (int64, error) {
		if t, ok := l.value.(*tensor.Tensor); ok && t.Stored() != nil {
			quantized[l.path] = t
			return keptBytes(l.path), nil
		}
		return 0, nil
	})
	switch {
	case errors.Is(err, codec.ErrLimit) && len(quantized) == 0: // a pickle can still hold a tree with too many paths to list
		return notQuantized, nil
	case err != nil || len(quantized) == 0:
		return notQuantized, err
	case c.cast != "" || c.densify || out.Text:
		return decodedAsAsked, nil
	}
	moved := false
	err = in.walk(tree, func(l leaf) (int64, error) {
		if t, ok := l.value.(*tensor.Tensor); ok && t.Stored() != nil {
			kept++
			moved = moved || quantized[l.path] != l.value
		}
		return 0, nil
	})
	switch changed := c.adapters != nil || c.remaps != nil && kept < len(quantized); {
	case moved || changed:
		return decodedUnasked, err
	case kept == 0:
		return notQuantized, err
	}
	return asStored, err
}

// leftOutNote names the files that the save of a folder did not copy.
func leftOutNote(names []string, reason string) string {
	const most = 8
	if len(names) > most {
		return fmt.Sprintf("left out %q and %d more: %s", names[:most], len(names)-most, reason)
	}
	return fmt.Sprintf("left out %q: %s", names, reason)
}

// leafCounts counts the leaves of trees by how a save treats them.
type leafCounts struct {
	tensors      int64
	blocks       int64 // the tensors of a block dtype, which --cast leaves alone
	others       int64 // entries that are not tensors
	empty        int64 // the others that are empty containers
	extraTensors int64 // of modules, outside their state_dict
	firstExtra   string
}

// add is a visitor.
func (n *leafCounts) add(l leaf) (int64, error) {
	switch t, ok := l.value.(*tensor.Tensor); {
	case ok && l.extra:
		n.extraTensors++
		n.firstExtra = cmp.Or(n.firstExtra, l.path)
	case ok:
		n.tensors++
		if t.DType().Kind() == tensor.KindBlock {
			n.blocks++
		}
	case !l.extra:
		n.others++
		if _, isContainer := nested.Children(l.value); isContainer {
			n.empty++
		}
	}
	return 0, nil
}

func (a *app) noteUnreadMetadata(in *input) {
	if _, err := in.Metadata(); err != nil {
		a.note(in.name, "its metadata was not read: %s", message(in.wrapErr("", err)))
	}
}
