package main

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tensorio/tensorio/cmd/tensorio/internal/display"
	"github.com/tensorio/tensorio/tensor"
)

// lister is the command ls.
type lister struct {
	*app
	filter
	scope      scope
	hash, fold bool

	in     *input
	table  display.Table
	first  map[tensor.Identity]original
	totals totals
}

// original is the first path under which a tied tensor was listed.
type original struct{ path, sha256 string }

// entry is a line of the listing.
type entry struct {
	path   string
	leaf   any
	tied   *original
	sha256 string
	err    error
	count  int64 // the leaves that a folded line stands for
}

func (a *app) lsCommand() *cobra.Command {
	l := &lister{app: a, first: map[tensor.Identity]original{}, table: display.Table{Out: a.out, Right: 3}}
	cmd := &cobra.Command{
		Use:   "ls FILE",
		Short: "List a file's tensors and other values",
		Long: `List the path, dtype, shape and size of each tensor, and the other values.
A quantized model's weights also show their method and their stored size.
No tensor data is read, unless --sha256 asks for it.`,
		Example: `  tensorio ls last.ckpt --drop '^optimizer'
  tensorio ls --fold model.safetensors.index.json
  cat features.npz | tensorio ls --json --sha256 -`,
		Args: arguments(1, 1),
		RunE: a.run(l.list),
	}
	a.addJSONFlag(cmd)
	l.addFlags(cmd)
	l.scope.addFlags(cmd)
	cmd.Flags().BoolVar(&l.hash, "sha256", false, "hash each tensor's elements, row-major and little-endian")
	cmd.Flags().BoolVar(&l.fold, "fold", false, "give repeated layers one line")
	cmd.MarkFlagsMutuallyExclusive("sha256", "fold")
	return cmd
}

func (l *lister) list(args []string) (err error) {
	l.in, err = l.openWithProgress(args[0])
	if err != nil {
		return err
	}
	defer l.in.close()
	defer l.noteMore(l.in)
	if l.hash {
		total, err := bytesToRead(l.in, l.scope, l.takes)
		if err != nil {
			return err
		}
		l.bar.Begin("hashing", total)
	}
	folded := layerGroups{byKey: map[groupKey]*group{}}
	err = l.scope.walk(l.in, func(found leaf) (int64, error) {
		if !l.takes(found.path) || !l.scope.lists(found) {
			return 0, nil
		}
		e := l.examine(found.path, found.value)
		if l.fold {
			return folded.add(e), nil
		}
		return 0, l.print(e)
	})
	if err := cmp.Or(err, l.checkKeeps()); err != nil {
		return l.in.wrapErr("", err)
	}
	for e := range folded.lines {
		if err := l.print(e); err != nil {
			return err
		}
	}
	if l.json {
		return nil
	}
	if err := l.table.Flush(); err != nil {
		return err
	}
	_, err = fmt.Fprintln(l.out, l.totals)
	return err
}

func (l *lister) examine(path string, leaf any) entry {
	e := entry{path: path, leaf: leaf}
	t, ok := leaf.(*tensor.Tensor)
	if !ok {
		l.totals.others++
		return e
	}
	e.err = t.Err()
	if e.err == nil {
		id := t.Identity()
		if first, tied := l.first[id]; tied && t.Len() > 0 {
			l.totals.tied++
			e.tied = &first
			e.sha256 = first.sha256
			return e
		}
		l.totals.add(t)
		if _, sparse := t.Sparse(); l.hash && !t.IsMeta() && (!sparse || t.Len() <= maxDenseElements) {
			e.sha256, e.err = hashOf(t)
			l.bar.Advance(sizeOf(t))
		}
		l.first[id] = original{path, e.sha256}
	}
	if e.err != nil {
		l.fail(l.in.wrapErr(path, e.err))
	}
	return e
}

func hashOf(t *tensor.Tensor) (_ string, err error) {
	if t.DType().Kind() == tensor.KindBlock {
		if t, err = t.Dequantize(); err != nil {
			return "", err
		}
	}
	hash := sha256.New()
	if _, err := t.WriteTo(hash); err != nil {
		return "", err
	}
	return hex.EncodeToString(hash.Sum(nil)), nil
}

func (l *lister) print(e entry) error {
	if l.json {
		return e.object().Print(l.out)
	}
	return l.table.Add(e.cells()...)
}

func (e entry) object() display.Object {
	o := display.Object{}.With("path", e.path)
	if t, ok := e.leaf.(*tensor.Tensor); !ok {
		o = o.WithLeaf(e.leaf)
	} else if t.Err() == nil {
		o = withTensor(o, t).With("bytes", sizeOf(t))
	}
	if e.count > 0 {
		o = o.With("count", e.count)
	}
	if e.sha256 != "" {
		o = o.With("sha256", e.sha256)
	}
	if e.tied != nil {
		o = o.With("tied_to", e.tied.path)
	}
	if e.err != nil {
		o = o.With("error", message(e.err))
	}
	return o
}

func withTensor(o display.Object, t *tensor.Tensor) display.Object {
	o = o.With("dtype", t.DType().String()).With("shape", t.Shape())
	if parts, sparse := t.Sparse(); sparse {
		o = o.With("sparse", string(parts.Layout))
	}
	if t.IsMeta() {
		o = o.With("meta", true)
	}
	if form := t.Stored(); form != nil {
		o = o.With("method", form.Method).With("stored_bytes", form.Size)
	}
	return o
}

func (e entry) cells() []string {
	t, ok := e.leaf.(*tensor.Tensor)
	if !ok {
		return []string{display.Path(e.path), display.Type(e.leaf), display.Brief(e.leaf)}
	}
	if t.Err() != nil {
		return []string{display.Path(e.path), "tensor", "unreadable"}
	}
	var notes []string
	note := func(when bool, text string) {
		if when {
			notes = append(notes, text)
		}
	}
	parts, sparse := t.Sparse()
	note(e.sha256 != "", e.sha256)
	note(e.count > 1, fmt.Sprint("x", e.count))
	note(sparse, "sparse "+string(parts.Layout))
	note(t.IsMeta(), "meta")
	if form := t.Stored(); form != nil {
		notes = append(notes, fmt.Sprintf("%s, %s stored", display.Escape(form.Method), display.Bytes(form.Size)))
	}
	note(e.err != nil, "unreadable")
	if e.tied != nil {
		notes = append(notes, "tied to "+display.Path(e.tied.path))
	}
	dtype := display.Clip(display.Escape(t.DType().String()), 48)
	return []string{display.Path(e.path), dtype, display.Shape(t.Shape()), display.Bytes(sizeOf(t)), strings.Join(notes, "  ")}
}

// totals counts tied tensors' elements once.
type totals struct{ tensors, tied, elements, bytes, stored, others int64 }

func (s *totals) add(t *tensor.Tensor) {
	s.tensors++
	s.elements = saturatingAdd(s.elements, t.Len())
	s.bytes = saturatingAdd(s.bytes, sizeOf(t))
	stored := sizeOf(t)
	if form := t.Stored(); form != nil {
		stored = form.Size
	}
	s.stored = saturatingAdd(s.stored, stored)
}

func tensorCount(tensors, tied int64) string {
	text := display.Count(tensors+tied, "tensor")
	if tied > 0 {
		text += fmt.Sprintf(" (%s tied)", display.Number(tied))
	}
	return text
}

func (s totals) String() string {
	text := tensorCount(s.tensors, s.tied)
	if s.tensors > 0 {
		text += fmt.Sprintf(", %s, %s", display.Count(s.elements, "element"), display.Bytes(s.bytes))
	}
	if s.stored != s.bytes {
		text += fmt.Sprintf(" (%s stored)", display.Bytes(s.stored))
	}
	if s.others > 0 {
		text += "; " + display.Count(s.others, "other value")
	}
	return text
}
