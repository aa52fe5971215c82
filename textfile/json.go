package textfile

import (
	"math"
	"math/big"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/file/source"
	"github.com/tensorio/tensorio/internal/python/pyjson"
	"github.com/tensorio/tensorio/internal/python/pyrepr"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
)

// JSON is the format of Python's json module: keys keep their order, integers
// have any size, 1.0 stays a float, and NaN and Infinity are numbers.
type JSON struct{}

// Name returns "json".
func (JSON) Name() string { return "json" }

// Extensions returns ".json".
func (JSON) Extensions() []string { return []string{".json"} }

// Decode implements [codec.Decoder].
func (JSON) Decode(src *codec.Source) (any, error) {
	in := (*source.Source)(src)
	text, err := readText(in, false)
	if err != nil {
		return nil, err
	}
	return pyjson.Parse(text, in.Scope())
}

// Encode implements [codec.Encoder]. It writes the bytes that json.dump would.
func (JSON) Encode(dst *codec.Sink, tree any) error {
	spaces := int(codec.OptionValue[indent](dst.Options()))
	j := jsonPrinter{printer: newPrinter(dst, tree, "JSON")}
	j.indent = spaces
	j.value(tree)
	return j.finish()
}

type jsonPrinter struct {
	printer
	depth int
}

func (j *jsonPrinter) value(v any) {
	switch v := simplified(v).(type) {
	case float64:
		j.put(jsonFloat(v))
	case string:
		if j.canWrite(v) {
			j.text = pyjson.AppendString(j.text, v)
		}
	case *tensor.Tensor:
		j.asLists(v, j.value)
	case *nested.Dict:
		j.dict(v)
	case sequence, *nested.List, nested.Tuple:
		j.list(v)
	default:
		j.common(v)
	}
}

func jsonFloat(f float64) string {
	switch {
	case math.IsNaN(f):
		return "NaN"
	case math.IsInf(f, 1):
		return "Infinity"
	case math.IsInf(f, -1):
		return "-Infinity"
	}
	return string(pyrepr.AppendFloat(make([]byte, 0, 32), f))
}

func (j *jsonPrinter) list(v any) {
	s, _ := sequenceOf(v)
	j.open("[")
	j.each(s, func(i int, item any) {
		j.startItem(i)
		j.value(item)
	})
	j.close("]", s.len)
}

func (j *jsonPrinter) dict(d *nested.Dict) {
	j.open("{")
	j.entries(d, func(i int, key, value any) {
		j.startItem(i)
		j.value(j.key(d, key))
		j.put(": ")
		j.value(value)
	})
	j.close("}", d.Len())
}

// key returns the string that stands for a key of d.
func (j *jsonPrinter) key(d *nested.Dict, key any) any {
	if _, ok := key.(string); ok {
		return key
	}
	name := simplified(key)
	switch name.(type) {
	case string:
	case nil, bool, int64, *big.Int, float64:
		start := len(j.text)
		j.value(name)
		name = string(j.text[start:])
		j.text = j.text[:start]
	default:
		j.Fail(fault.Type("JSON cannot have %s as a key; replace it, or save as a pickle", nested.Describe(key)))
		return nil
	}
	if _, taken := d.Get(name); taken {
		j.Fail(fault.New(fault.ErrAmbiguous, "the keys %s and %q are one key in JSON", nested.Repr(key), name))
	}
	return name
}

func (j *jsonPrinter) open(bracket string) {
	j.put(bracket)
	j.depth++
}

func (j *jsonPrinter) close(bracket string, items int) {
	j.depth--
	if items > 0 {
		j.startItem(0)
	}
	j.put(bracket)
}

func (j *jsonPrinter) startItem(i int) {
	if i > 0 {
		j.put(",")
	}
	if j.indent > 0 {
		j.newLine(j.depth * j.indent)
	} else if i > 0 {
		j.put(" ")
	}
}
