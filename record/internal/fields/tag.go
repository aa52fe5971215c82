package fields

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Any is a dimension of a Layout's shape that may have any length.
const Any = -1

// Layout is what a tag says about a tensor.
type Layout struct {
	Shape []int // of the field; nil if the tag has none
	Axes  []int // the field's axis i is the file's axis Axes[i]; nil if the tag keeps the order
}

// Fits reports whether shape is what the tag allows.
func (l *Layout) Fits(shape []int) bool {
	return l.Shape == nil || slices.EqualFunc(l.Shape, shape, func(want, dim int) bool { return want == Any || want == dim })
}

// Pattern spells the tag's shape as a shape is printed.
func (l *Layout) Pattern() string { return strings.ReplaceAll(fmt.Sprint(l.Shape), "-1", "*") }

// InverseAxes returns the inverse of Axes, which permutes the field's axes back to the file's.
func (l *Layout) InverseAxes() []int {
	undo := make([]int, len(l.Axes))
	for i, axis := range l.Axes {
		undo[axis] = i
	}
	return undo
}

// parse reads a tensor tag into f, and reports whether it has a name.
func (f *Field) parse(tag string) (named bool, err error) {
	f.Name, named, tag, err = cutName(tag)
	if err != nil {
		return false, err
	}
	var layout Layout
	for tag != "" {
		if rest, ok := strings.CutPrefix(tag, "fallback="); ok {
			var name string
			name, ok, tag, err = cutName(rest)
			if err == nil && (!ok || f.Fallback != nil) {
				err = errors.New("fallback takes one key")
			}
			f.Fallback = strings.Split(name, ".")
		} else {
			var option string
			option, tag, _ = strings.Cut(tag, ",")
			err = f.option(option, &layout)
		}
		if err != nil {
			return false, err
		}
	}
	if layout.Shape != nil && layout.Axes != nil && len(layout.Shape) != len(layout.Axes) {
		return false, fmt.Errorf("the shape has %d axes, but %d are permuted", len(layout.Shape), len(layout.Axes))
	}
	if layout.Shape != nil || layout.Axes != nil {
		f.Layout = &layout
	}
	return named, nil
}

func (f *Field) option(option string, layout *Layout) (err error) {
	word, value, hasValue := strings.Cut(option, "=")
	switch {
	case option == "optional":
		f.Optional = true
	case layout.Axes != nil && (word == "transpose" || word == "permute"):
		return errors.New("transpose and permute may be given only once")
	case option == "transpose":
		layout.Axes = []int{1, 0}
	case word == "permute" && value != "":
		layout.Axes, err = dimensions(value)
		for i, axis := range slices.Sorted(slices.Values(layout.Axes)) {
			if axis != i {
				return fmt.Errorf("%s does not name each axis once", option)
			}
		}
	case word == "shape" && hasValue:
		layout.Shape, err = dimensions(value)
	default:
		return fmt.Errorf("unknown option %q; there are optional, fallback=KEY, shape=*x768, transpose and permute=2x0x1", option)
	}
	return err
}

func dimensions(text string) ([]int, error) {
	dims := []int{}
	if text == "" {
		return dims, nil
	}
	for word := range strings.SplitSeq(text, "x") {
		dim, err := strconv.Atoi(word)
		if word == "*" {
			dim = Any
		} else if err != nil || dim < 0 {
			return nil, fmt.Errorf("%q is not numbers joined by x", text)
		}
		dims = append(dims, dim)
	}
	return dims, nil
}

// cutName cuts a key, which may be quoted, and the comma after it from the start of text.
func cutName(text string) (name string, named bool, rest string, err error) {
	rest, quoted := strings.CutPrefix(text, "'")
	if !quoted {
		name, rest, _ = strings.Cut(text, ",")
		return name, name != "", rest, nil
	}
	for {
		piece, after, closed := strings.Cut(rest, "'")
		name += piece
		switch {
		case closed && strings.HasPrefix(after, "'"):
			name += "'"
			rest = after[1:]
		case closed && (after == "" || after[0] == ','):
			return name, true, strings.TrimPrefix(after, ","), nil
		default:
			return "", false, "", errors.New("a quoted key must end in ' before a comma or the end; double a ' inside it")
		}
	}
}
