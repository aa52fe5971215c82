package datafile

import (
	"cmp"
	"math"
	"strings"

	"github.com/tensorio/tensorio/internal/core/budget"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/lazy"
	"github.com/tensorio/tensorio/internal/python/classes/pandas"
	"github.com/tensorio/tensorio/internal/tree/walk"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
	"golang.org/x/text/encoding/charmap"
)

const pandasKey = "pandas_type"

func isPandas(n *Node) bool { return n.Children != nil && n.text(pandasKey) != "" }

func decodePandas(f *file, n, _ *Node) (*Node, error) {
	r := frameReader{Builder: pandas.NewBuilder(f.scope), file: f, group: n}
	var frame *nested.Dict
	switch kind := n.text(pandasKey); kind {
	case "frame":
		frame = r.fixedFrame()
	case "series":
		frame = r.fixedSeries()
	case "frame_table", "series_table":
		frame = r.table()
	default:
		return nil, fault.Unsupported("the %s %s is not known", pandasKey, fault.Quote(kind))
	}
	r.addOthers(frame, n)
	layoutKey := fixedKey()
	if strings.HasSuffix(n.text(pandasKey), "_table") {
		layoutKey = tableKey()
	}
	layout := []string{pandasKey, "pandas_version", "encoding", "errors"}
	for key := range n.Attributes.Keys() {
		if name := key.(string); layoutKey.MatchString(name) {
			layout = append(layout, name)
		}
	}
	return n.as(frame, layout...), r.Err
}

// These match the attributes in which each format describes its own arrays.
var (
	fixedKey = lazy.Regexp(`^(ndim|nblocks|(axis\d|block\d+_items|index)_(variety|nlevels))$`)
	tableKey = lazy.Regexp(`^(table_type|(index|values)_cols|non_index_axes|data_columns|nan_rep|levels|info)$`)
)

// partName matches the names of the arrays in which pandas keeps a frame.
var partName = lazy.Regexp(`^(axis\d|block\d+_(items|values)|index|values|table)(_(level|label)\d+)?$`)

// addOthers adds the children of a group that are not parts of a frame. pandas stores the key a/b inside a.
func (r frameReader) addOthers(to *nested.Dict, group *Node) {
	for name, child := range group.children() {
		isPart := child.Children == nil && partName().MatchString(name) || name == "meta" && !isPandas(child) && group.child("table") != nil
		if isPart && isPandas(group) {
			continue
		}
		if !r.Expect(!r.file.inFrame[child]) { // several links to it could make a cycle
			return
		}
		r.file.inFrame = put(r.file.inFrame, child, true)
		value := child.Value
		if isPandas(child) {
			if inner, err := decodePandas(r.file, child, group); r.Check(err) {
				value = inner.Value
			}
		} else if child.Children != nil {
			inner := new(nested.Dict)
			r.addOthers(inner, child)
			value = inner
		}
		r.AddColumn(to, name, value)
	}
}

// frameReader has what pandas' two formats share.
type frameReader struct {
	*pandas.Builder
	file  *file
	group *Node
}

// later returns a column that is made when it is asked for, by a reader of its own.
func (r frameReader) later(hasTensors bool, read func(frameReader) any) any {
	return r.file.later(r.group.Path, hasTensors, func(b *pandas.Builder) any { return read(frameReader{b, r.file, r.group}) })
}

func (r frameReader) attribute(n *Node, name string) any {
	v, err := r.file.pyAttribute(n, name)
	r.Check(err)
	return v
}

func (r frameReader) text(n *Node, name string) string {
	text, _ := r.attribute(n, name).(string)
	return text
}

func (r frameReader) tensor(t *tensor.Tensor, err error) *tensor.Tensor {
	r.Check(err)
	return t
}

// now returns a column that is needed at once.
func (r frameReader) now(column any) any {
	v, err := walk.Read(column)
	r.Check(err)
	return v
}

// labels returns the labels of an index of columns.
func (r frameReader) labels(index any) []any {
	if index = r.now(index); !r.Check(r.file.count(index, budget.Tensor)) {
		return nil
	}
	return r.Labels(index)
}

// typed returns a stored block as the dtype that pandas names for it, unless that needs a list.
func (r frameReader) typed(t *tensor.Tensor, name string) *tensor.Tensor {
	switch isTime := strings.HasPrefix(name, "datetime64") || strings.HasPrefix(name, "timedelta64"); {
	case r.Err != nil:
		return nil
	case isTime && !strings.Contains(name, "["):
		return r.tensor(t.Reinterpret(tensor.DType(name + "[ns]")))
	case isTime:
		unit, _, _ := strings.Cut(strings.TrimSuffix(name, "]"), ",") // a zone may follow
		return r.tensor(t.Reinterpret(tensor.DType(unit + "]")))
	case name == "bool":
		return r.tensor(t.Reinterpret(tensor.Bool))
	}
	return t
}

// column returns a vector of the named dtype. missing is the text that stands for NaN.
func (r frameReader) column(v any, name, missing string) any {
	t, _ := v.(*tensor.Tensor)
	switch {
	case !r.Expect(t != nil && len(t.Shape()) == 1):
		return nil
	case name == "date":
		return r.later(true, func(r frameReader) any { return r.dates(t) })
	case t.DType().Kind() == tensor.KindBytes:
		decode := r.decoder()
		return r.later(false, func(r frameReader) any {
			return r.file.strings(r.Builder, t, func(text string) any {
				if text == missing {
					return math.NaN()
				}
				return decode(text)
			})
		})
	}
	return t
}

const defaultMissing = "nan"

func (r frameReader) decoder() func(string) string {
	encoding := cmp.Or(r.text(r.group, "encoding"), "UTF-8")
	switch strings.NewReplacer("-", "", "_", "").Replace(strings.ToLower(encoding)) {
	case "utf8", "ascii":
	case "latin1", "iso88591":
		return func(text string) string {
			decoded, _ := charmap.ISO8859_1.NewDecoder().String(text) // it takes any byte
			return decoded
		}
	default:
		r.Check(fault.Unsupported("its text has the encoding %s, and not UTF-8 or Latin-1", fault.Quote(encoding)))
	}
	return func(text string) string { return text }
}

// dates reads Python's ordinals, which count days from the year 1.
func (r frameReader) dates(ordinals *tensor.Tensor) any {
	const epoch = 719163
	if !r.Check(r.file.count(ordinals, budget.Item)) {
		return nil
	}
	days := r.Integers(ordinals)
	for i := range days {
		days[i] -= epoch
	}
	return r.typed(r.tensor(tensor.New(days)), "datetime64[D]")
}

// index returns the values of one level of an index, whose kind is a dtype. With integers, a frequency means periods.
func (r frameReader) index(t *tensor.Tensor, kind string, frequency any) any {
	offset, isPeriod := frequency.(*nested.Object)
	if !isPeriod || kind != "integer" {
		return r.column(r.typed(t, kind), kind, defaultMissing)
	}
	name := map[string]string{"MonthEnd": "M", "Day": "D", "Hour": "h", "Minute": "min", "Second": "s", "Milli": "ms", "Micro": "us", "Nano": "ns"}
	if len(offset.Args) == 3 && offset.Args[2] == int64(12) { // the year ends in December
		name = map[string]string{"YearEnd": "Y-DEC", "QuarterEnd": "Q-DEC"}
	}
	return r.Periods(t, cmp.Or(name[offset.Class.Name], nested.Repr(offset)))
}

// newFrame leaves out an index that is 0, 1, ..., unless it is too long to read now.
func (r frameReader) newFrame(index any) *nested.Dict {
	const mostRead = 1 << 16
	t, ok := index.(*tensor.Tensor)
	if !ok || t.DType().Kind() != tensor.KindInt || t.Len() > mostRead {
		return newFrame(index)
	}
	for i, label := range r.Integers(t) {
		if label != int64(i) {
			return newFrame(index)
		}
	}
	return newFrame(nil)
}

// blocks holds the columns of a frame by their labels, until their order is known.
type blocks map[string][]any

func (b blocks) add(r frameReader, labels, columns []any) {
	for i := 0; r.Expect(len(labels) == len(columns)) && i < len(labels); i++ {
		key := nested.Repr(labels[i])
		b[key] = append(b[key], columns[i])
	}
}

// moveTo adds all the columns to a frame, in the order of the labels.
func (b blocks) moveTo(r frameReader, frame *nested.Dict, labels []any) {
	for _, label := range labels {
		key := nested.Repr(label)
		if !r.Expect(len(b[key]) > 0) {
			return
		}
		r.AddColumn(frame, label, b[key][0])
		if b[key] = b[key][1:]; len(b[key]) == 0 {
			delete(b, key)
		}
	}
	r.Expect(len(b) == 0)
}

// split returns the n columns of a block whose rows come first.
func (r frameReader) split(block *tensor.Tensor, n int) []any {
	if r.Err != nil {
		return nil
	}
	shape := block.Shape()
	switch {
	case len(shape) == 1:
		return []any{block}
	case r.Expect(len(shape) == 2 && shape[1] == n):
		return r.Split(r.tensor(block.Permute(1, 0)))
	}
	return nil
}
