package npz

import (
	"io"
	"math"
	"strings"
	"unicode/utf8"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/core/budget"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/options"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/file/sink"
	"github.com/tensorio/tensorio/internal/file/zipfile"
	"github.com/tensorio/tensorio/internal/npyfile"
	"github.com/tensorio/tensorio/internal/tree/prepare"
	"github.com/tensorio/tensorio/internal/tree/walk"
	"github.com/tensorio/tensorio/nested"
)

// Encode implements [codec.Encoder].
func (Codec) Encode(dst *codec.Sink, tree any) error {
	e := newEncoder((*sink.Sink)(dst))
	if err := e.add(keepPickled(tree)); err != nil {
		return err
	}
	return e.Finish()
}

// encoder writes one archive. It is a codec.EntryWriter.
type encoder struct {
	out *sink.Sink
	zip *zipfile.Writer
}

func newEncoder(out *sink.Sink) encoder {
	out.Scope().Use(options.Compress)
	if out.Scope().Compress {
		return encoder{out, zipfile.NewWriter(out, zipfile.Deflated)}
	}
	return encoder{out, zipfile.NewWriter(out, zipfile.Stored)}
}

func (e encoder) Add(entry *nested.Dict) error { return e.add(entry) }

func (e encoder) Finish() error { return e.zip.Close() }

// add writes the leaves of tree, once it knows that the format can hold them all.
func (e encoder) add(tree any) error {
	sc := e.out.Scope()
	if err := sc.Check(options.Save); err != nil {
		return err
	}
	size, err := walk.Measure(tree, nested.Children, sc)
	if err == nil {
		err = size.Check(walk.Cost{Value: budget.Item, TextByte: 4}, sc) // every string becomes an array of UTF-32
	}
	if err != nil {
		return err
	}
	leaves, err := leavesOf(tree, sc)
	if err != nil {
		return err
	}
	files := make([]*npyfile.File, len(leaves))
	var textBytes int64
	for i, leaf := range leaves {
		files[i], err = npyfile.New(memberValue(leaf.Value), sc)
		if err == nil {
			err = checkKey(leaf.Path)
		}
		if err == nil && npyfile.IsText(leaf.Value) {
			textBytes += files[i].Size()
			err = npyfile.CheckPadding(textBytes, size.Stored, sc)
		}
		if err != nil {
			return fault.AtKey(err, leaf.Path)
		}
	}
	npyfile.ReadAhead(e.out, files)
	defer npyfile.ReadAhead(e.out, nil) // so that no read outlasts a failed Add
	for i, f := range files {
		err := e.zip.Add(leaves[i].Path+suffix, f.Size(), func(w io.Writer) error { return f.Write(e.out, w) })
		if err != nil {
			return fault.AtKey(err, leaves[i].Path)
		}
	}
	return nil
}

// leavesOf returns what becomes a member: each leaf, each list of strings and each empty container.
func leavesOf(tree any, sc *scope.Scope) ([]prepare.Leaf, error) {
	if isEmpty(tree) {
		return nil, nil
	}
	if _, container := nested.Children(tree); !container || npyfile.IsText(tree) {
		tree = nested.NewDict(nested.Entry{Key: "arr_0", Value: tree})
	}
	columns := columnsOf(tree)
	return prepare.FlattenUntil(tree, func(v any) bool {
		list, _ := v.(*nested.List)
		return npyfile.IsText(v) || isEmpty(v) || columns[list] || list != nil && isTextWithGaps(list)
	}, sc)
}

// columnsOf returns the lists that are columns of the tree's frames.
func columnsOf(tree any) map[*nested.List]bool {
	columns := map[*nested.List]bool{}
	walk.Once([]any{tree}, func(v any) {
		if frame, ok := v.(*nested.Dict); ok && walk.Tree.IsFrame(frame) {
			for _, column := range frame.All() {
				list, _ := column.(*nested.List)
				columns[list] = list != nil
			}
		}
	})
	return columns
}

// isTextWithGaps reports whether a list is an array of strings from a file, of which some are missing.
func isTextWithGaps(list *nested.List) bool {
	isArray := list.Origin != nil && list.Origin.Construction == nested.Named
	hasText, hasNaN := false, false
	for _, item := range list.Items {
		x, _ := item.(float64)
		_, isString := item.(string)
		if !isString && item != nil && !math.IsNaN(x) {
			return false
		}
		hasText, hasNaN = hasText || isString, hasNaN || math.IsNaN(x)
	}
	return isArray || hasText && hasNaN
}

// isEmpty reports whether v is a dict, a list or a set with nothing in it.
func isEmpty(v any) bool {
	if sized, ok := v.(interface{ Len() int }); ok {
		_, container := nested.Children(v)
		return container && sized.Len() == 0
	}
	items, isList := nested.Items(v)
	return isList && len(items) == 0
}

// memberValue returns the value to save for a leaf.
func memberValue(leaf any) any {
	if w, ok := leaf.(*whole); ok {
		return w.value
	}
	if list, ok := leaf.(*nested.List); ok && len(list.Items) > 0 {
		return nested.NewList(list.Items...) // without an Origin, strings from MATLAB or pandas need no pickle
	}
	return leaf
}

// checkKey refuses what a reader would not give back.
func checkKey(key string) error {
	if !utf8.ValidString(key) || strings.Contains(key, "\x00") || zipfile.InMacFolder(key) {
		return fault.Type("a key must be UTF-8, with no NUL and no folder __MACOSX; rename it")
	}
	return nil
}
