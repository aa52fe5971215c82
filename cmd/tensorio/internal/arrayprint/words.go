package arrayprint

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tensorio/tensorio/cmd/tensorio/internal/display"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
)

// words formats the elements of a small tensor, padded so that they line up.
func words(t *tensor.Tensor) ([]string, error) {
	switch t.DType().Kind() {
	case tensor.KindBool:
		values, err := tensor.Values[bool](t)
		return each(values, func(v bool) string { return fmt.Sprintf("%5s", nested.Repr(v)) }), err
	case tensor.KindInt:
		return integers[int64](t)
	case tensor.KindUint:
		return integers[uint64](t)
	case tensor.KindFloat:
		values, err := tensor.Values[float64](t)
		return precisionOf(t.DType()).column(values, ""), err
	case tensor.KindComplex:
		values, err := tensor.Values[complex128](t)
		return precisionOf(t.DType()).complexColumn(values), err
	case tensor.KindText:
		values, err := tensor.Strings(t)
		return each(values, func(s string) string { return nested.Repr(s) }), err
	case tensor.KindBytes:
		values, err := tensor.Strings(t)
		return each(values, func(s string) string { return nested.Repr([]byte(s)) }), err
	case tensor.KindDateTime, tensor.KindTimeDelta:
		return times(t)
	case tensor.KindRecord:
		return records(t)
	}
	data, err := tensor.Bytes(t)
	formatted := make([]string, t.Len())
	size := t.DType().Size()
	for i := 0; i < len(formatted) && err == nil; i++ {
		hex := each(data[i*size:][:size], func(b byte) string { return fmt.Sprintf(`\x%02X`, b) })
		formatted[i] = "b'" + strings.Join(hex, "") + "'"
	}
	return formatted, err
}

// scalar formats a tensor with no axes, which NumPy does as Python would.
func scalar(t *tensor.Tensor) (string, error) {
	formatted, err := words(t)
	if err != nil {
		return "", err
	}
	// From here on no read fails, since words has made the same one.
	switch d := t.DType(); d.Kind() {
	case tensor.KindFloat:
		v, _ := tensor.Values[float64](t)
		return Float(v[0], d), nil
	case tensor.KindComplex:
		v, _ := tensor.Values[complex128](t)
		return precisionOf(d).complexScalar(v[0]), nil
	case tensor.KindText:
		v, _ := tensor.Strings(t)
		return display.Escape(v[0]), nil
	case tensor.KindDateTime, tensor.KindTimeDelta:
		return timeScalar(strings.Trim(formatted[0], "'"), d), nil
	}
	return strings.TrimSpace(formatted[0]), nil
}

func each[T, U any](values []T, f func(T) U) []U {
	mapped := make([]U, len(values))
	for i, v := range values {
		mapped[i] = f(v)
	}
	return mapped
}

func integers[T int64 | uint64](t *tensor.Tensor) ([]string, error) {
	values, err := tensor.Values[T](t)
	return alignRight(each(values, func(v T) string { return fmt.Sprint(v) })), err
}

func alignRight(formatted []string) []string {
	width := 0
	for _, word := range formatted {
		width = max(width, len(word))
	}
	return each(formatted, func(word string) string { return fmt.Sprintf("%*s", width, word) })
}

func records(t *tensor.Tensor) ([]string, error) {
	rows := make([][]string, t.Len())
	for _, f := range t.DType().Fields() {
		field, err := t.Field(f.Name)
		if err != nil {
			return nil, err
		}
		if field.Len() > max(t.Len(), maxShown) {
			return nil, ErrTooMany
		}
		formatted, err := words(field)
		if err != nil {
			return nil, err
		}
		for i := range rows {
			n := len(formatted) / len(rows)
			rows[i] = append(rows[i], nest(formatted[i*n:][:n], f.Shape))
		}
	}
	return each(rows, func(fields []string) string {
		if len(fields) == 1 {
			return "(" + fields[0] + ",)"
		}
		return "(" + strings.Join(fields, ", ") + ")"
	}), nil
}

// nest formats a field that is an array.
func nest(formatted []string, shape []int) string {
	if len(shape) == 0 {
		return formatted[0]
	}
	if len(formatted) == 0 {
		return "[]"
	}
	rows := slices.Collect(slices.Chunk(formatted, len(formatted)/shape[0]))
	return "[" + strings.Join(each(rows, func(row []string) string { return nest(row, shape[1:]) }), ", ") + "]"
}
