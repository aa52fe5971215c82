package textfile

import (
	"errors"
	"math"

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
	p, err := newPrinter(dst, tree, "JSON")
	if err != nil {
		return err
	}
	p.indent = spaces
	j := jsonPrinter{printer: p}
	return j.finish(j.value(tree))
}

type jsonPrinter struct {
	printer
	depth int
}

func (j *jsonPrinter) value(v any) error {
	v = simplified(v)
	switch v := v.(type) {
	case float64:
		j.put(jsonFloat(v))
		return nil
	case string:
		if err := j.checkString(v); err != nil {
			return err
		}
		j.text = pyjson.AppendString(j.text, v, true)
		return nil
	case *tensor.Tensor:
		return j.asLists(v, j.value)
	case *nested.Dict:
		return j.dict(v)
	}
	if s, ok := sequenceOf(v); ok {
		return j.list(s)
	}
	return j.common(v)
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

func (j *jsonPrinter) list(s sequence) error {
	j.open("[")
	err := j.each(s, func(i int, item any) error {
		j.startItem(i)
		return j.value(item)
	})
	j.close("]", s.len)
	return err
}

func (j *jsonPrinter) dict(d *nested.Dict) error {
	j.open("{")
	err := j.entries(d, func(i int, key, value any) error {
		name, err := j.key(d, key)
		if err == nil {
			j.startItem(i)
			err = j.value(name)
		}
		if err != nil {
			return err
		}
		j.put(": ")
		return j.value(value)
	})
	j.close("}", d.Len())
	return err
}

// key returns the string that stands for a key of d.
func (j *jsonPrinter) key(d *nested.Dict, key any) (any, error) {
	keyText := printer{out: j.out, digits: j.digits}
	if _, ok := key.(string); ok {
		return key, nil
	}
	switch simple := simplified(key).(type) {
	case string:
		keyText.put(simple)
	case float64:
		keyText.put(jsonFloat(simple))
	default:
		err := keyText.common(simple)
		if err != nil && !errors.Is(err, fault.ErrType) {
			return nil, err
		}
		if err != nil {
			return nil, fault.Type("JSON cannot have %s as a key; replace it, or save as a pickle", nested.Describe(key))
		}
	}
	name := string(keyText.text)
	if _, taken := d.Get(name); taken {
		return nil, fault.New(fault.ErrAmbiguous, "the keys %s and %q are one key in JSON", nested.Repr(key), name)
	}
	return name, nil
}

func (j *jsonPrinter) open(bracket string) {
	j.put(bracket)
	j.depth++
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

func (j *jsonPrinter) close(bracket string, items int) {
	j.depth--
	if items > 0 {
		j.startItem(0)
	}
	j.put(bracket)
}
