package datafile

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/python"
	"github.com/tensorio/tensorio/internal/python/pickle/opcode"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
)

// PyTables, with which pandas reads HDF5, has pickles in attributes and in arrays of byte sequences.

func (f *file) unpickle(data []byte) (any, error) {
	l := python.NewLoader(f.in.Untracked())
	v, err := l.Run(l.FromReader(bytes.NewReader(data), int64(len(data))), nil)
	if err != nil {
		return nil, err
	}
	return l.Finalize(v)
}

// pyAttribute returns an attribute as PyTables does, which tries to unpickle any string that ends in a dot.
func (f *file) pyAttribute(n *Node, name string) (any, error) {
	text := n.exactText(name)
	if !strings.HasSuffix(text, ".") {
		return n.attribute(name), nil
	}
	v, err := f.unpickle([]byte(text))
	// Python runs some pickles that are damaged, so those are text only if they call nothing.
	if (errors.Is(err, fault.ErrDamaged) || errors.Is(err, fault.ErrTruncated)) && !opcode.ReachesGlobal(text) {
		return n.attribute(name), nil
	}
	if err != nil {
		return nil, fmt.Errorf("the attribute %s: %w", fault.Quote(name), err)
	}
	return v, nil
}

// holdsPickles reports whether each row of n is a pickle.
func (f *file) holdsPickles(n *Node) (bool, error) {
	atom, atomErr := f.pyAttribute(n, "PSEUDOATOM")
	flavor, flavorErr := f.pyAttribute(n, "FLAVOR") // before PyTables 2
	// In Python, an array of one such string is equal to it too.
	_, atomIsText := atom.(string)
	_, flavorIsText := flavor.(string)
	inDoubt := (atom != nil && !atomIsText || flavor != nil && !flavorIsText) && n.tensor() == nil
	return atom == "object" || flavor == "Object" || inDoubt, cmp.Or(atomErr, flavorErr)
}

// objects returns the values of the rows of a node that holds pickles.
func (f *file) objects(n *Node) (objects []any, err error) {
	v, err := n.read()
	if err != nil {
		return nil, err
	}
	if t, ok := v.(*tensor.Tensor); ok && t.Err() != nil {
		return nil, t.Err()
	}
	rows, _ := nested.Items(v)
	for _, row := range rows {
		t, _ := row.(*tensor.Tensor)
		data, err := tensor.Bytes(t)
		if err != nil {
			return nil, err
		}
		object, err := f.unpickle(data)
		if err != nil {
			return nil, err
		}
		objects = append(objects, object)
	}
	return objects, nil
}

// reportPickles runs all that PyTables might, so that codec.OnGlobal sees their globals.
func (f *file) reportPickles() (failure error) {
	f.root.each(func(n *Node) {
		if failure == nil {
			failure = fault.AtKey(f.reportPicklesOf(n), n.Path)
		}
	})
	return failure
}

func (f *file) reportPicklesOf(n *Node) error {
	// PyTables may rename this module before it unpickles, which would shift the instructions that follow.
	if strings.Contains(n.exactText("FILTERS"), "tables.Leaf\n") {
		if err := f.scope.OnGlobal("tables.Leaf", "Filters", false); err != nil {
			return err
		}
	}
	for name := range n.Attributes.Keys() {
		if _, err := f.pyAttribute(n, name.(string)); err != nil {
			return err
		}
	}
	pickled, err := f.holdsPickles(n)
	if pickled && err == nil {
		_, err = f.objects(n)
	}
	return err
}
