package matfile

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/tensorio/tensorio/internal/core/saturate"
	"github.com/tensorio/tensorio/nested"
)

// grid is the dimensions of items that the file has in column-major order. In
// the tree they are one list, or lists of rows if two dimensions exceed 1.
type grid []int

func (g grid) flat() bool {
	count := countOf(g)
	return count == 0 || count == int64(slices.Max(g))
}

// levels returns how deep the lists nest.
func (g grid) levels() int {
	if g.flat() {
		return 1
	}
	return len(g)
}

// innerLists counts the lists below the outermost.
func (g grid) innerLists() (n int64) {
	for axis := 1; axis < g.levels(); axis++ {
		n = saturate.Add(n, countOf(g[:axis]))
	}
	return n
}

// path returns the path of item i.
func (g grid) path(i int64) string {
	if g.flat() {
		return strconv.FormatInt(i, 10)
	}
	indexes := make([]string, len(g))
	for axis, dim := range g {
		indexes[axis] = strconv.FormatInt(i%int64(dim), 10)
		i /= int64(dim)
	}
	return strings.Join(indexes, ".")
}

func (g grid) arrange(items []any) *nested.List {
	if g.flat() {
		return nested.NewList(items...)
	}
	return g.rows(items, 1)
}

func (g grid) rows(items []any, stride int) *nested.List {
	row := make([]any, g[0])
	for i := range row {
		row[i] = items[i*stride]
		if len(g) > 1 {
			row[i] = g[1:].rows(items[i*stride:], stride*g[0])
		}
	}
	return nested.NewList(row...)
}

// gather undoes arrange, if the items still have the grid's shape.
func (g grid) gather(items []any) ([]any, bool) {
	if g.flat() {
		return items, int64(len(items)) == countOf(g)
	}
	if len(items) != g[0] {
		return nil, false
	}
	for _, dim := range g[1:] {
		rows := make([][]any, len(items))
		for i, item := range items {
			row, ok := item.(*nested.List)
			if !ok || len(row.Items) != dim {
				return nil, false
			}
			rows[i] = row.Items
		}
		items = make([]any, 0, len(rows)*dim)
		for column := range dim {
			for _, row := range rows {
				items = append(items, row[column])
			}
		}
	}
	return items, true
}

// What a list was in MATLAB, other than an array of some class of objects.
const (
	cellKind   = "cell"
	structKind = "struct"
	charKind   = "char"
	scipyKind  = "SciPy char" // its strings run along the last axis, and not the second
)

// shapeNote is a list's MATLAB kind and shape, kept in its Origin so that a save can restore them.
type shapeNote struct {
	kind   string
	dims   grid  // of a char matrix, without the axis that its strings run along
	fields []any // of a struct array with no elements
}

// origin returns nil for a row of cells, which is how any list is saved.
func (n shapeNote) origin() *nested.Object {
	if n.kind == cellKind && len(n.dims) == 2 && n.dims[0] == 1 {
		return nil
	}
	o := marker(n.kind)
	o.ListItems = n.fields
	for _, dim := range n.dims {
		o.Args = append(o.Args, int64(dim))
	}
	return o
}

// shapeNoteOf undoes origin.
func shapeNoteOf(o *nested.Object) (shapeNote, bool) {
	if o == nil || o.Class.Module != module || o.Construction != nested.Named || len(o.Args) == 0 {
		return shapeNote{}, false
	}
	n := shapeNote{kind: o.Class.Name, fields: o.ListItems}
	for _, arg := range o.Args {
		dim, ok := arg.(int64)
		if !ok || dim < 0 || dim > math.MaxInt32 {
			return shapeNote{}, false
		}
		n.dims = append(n.dims, int(dim))
	}
	return n, true
}

// marker returns an Origin that says what a dict or a list was in MATLAB.
func marker(class string) *nested.Object {
	return &nested.Object{Class: nested.Global{Module: module, Name: class}, Construction: nested.Named}
}
