// Package subscript indexes a tensor with Python's syntax: "[0, -2:, ..., ::2]".
package subscript

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/tensorio/tensorio/tensor"
)

// Subscript has an item for each of the first axes.
type Subscript []item

type item struct {
	from, to, step   int
	single, ellipsis bool
}

var whole = item{to: math.MaxInt, step: 1}

func isEllipsis(it item) bool { return it.ellipsis }

// Cut splits "key[...]" into the key and what is between the brackets.
func Cut(text string) (key, inside string, found bool) {
	open := strings.LastIndexByte(text, '[')
	if open < 0 || !strings.HasSuffix(text, "]") {
		return text, "", false
	}
	return text[:open], text[open+1 : len(text)-1], true
}

// Parse parses the text between the brackets.
func Parse(text string) (s Subscript, err error) {
	for field := range strings.SplitSeq(strings.TrimSuffix(strings.TrimSpace(text), ","), ",") {
		it, err := parseItem(strings.TrimSpace(field))
		if err != nil {
			return nil, err
		}
		if it.ellipsis && slices.ContainsFunc(s, isEllipsis) {
			return nil, errors.New(`"..." can appear only once`)
		}
		s = append(s, it)
	}
	return s, nil
}

func parseItem(text string) (it item, err error) {
	if text == "..." {
		return item{ellipsis: true}, nil
	}
	it = whole
	numbers := strings.SplitN(text, ":", 3)
	it.single = len(numbers) == 1
	for i, to := range []*int{&it.from, &it.to, &it.step}[:len(numbers)] {
		if number := strings.TrimSpace(numbers[i]); number != "" || it.single {
			*to, err = strconv.Atoi(number)
			if err != nil {
				return it, fmt.Errorf("%q is neither an index nor a slice such as 2:10:2", text)
			}
		}
	}
	if it.step < 1 {
		return it, fmt.Errorf("the step of %q must be 1 or more", text)
	}
	return it, nil
}

// Apply returns the view of t that s names. It reads nothing.
func (s Subscript) Apply(t *tensor.Tensor) (_ *tensor.Tensor, err error) {
	shape := t.Shape()
	if at := slices.IndexFunc(s, isEllipsis); at >= 0 {
		s = slices.Concat(s[:at], slices.Repeat(Subscript{whole}, max(len(shape)-len(s)+1, 0)), s[at+1:])
	}
	if len(s) > len(shape) {
		return nil, fmt.Errorf("too many indexes: %d, for a tensor of rank %d", len(s), len(shape))
	}
	var kept []int
	for axis, it := range s {
		t, err = it.apply(t, axis, shape[axis])
		if err != nil {
			return nil, err
		}
		if !it.single {
			kept = append(kept, t.Shape()[axis])
		}
	}
	if len(kept) == len(s) {
		return t, nil
	}
	return t.Reshape(append(kept, shape[len(s):]...)...)
}

func (it item) apply(t *tensor.Tensor, axis, length int) (*tensor.Tensor, error) {
	clamp := func(index int) int {
		if index < 0 {
			index += length
		}
		return min(max(index, 0), length)
	}
	from := clamp(it.from)
	to := max(from, clamp(it.to))
	if it.single {
		if it.from < -length || it.from >= length {
			return nil, fmt.Errorf("index %d is out of bounds for axis %d, of length %d", it.from, axis, length)
		}
		to = from + 1
	}
	t, err := t.Slice(axis, from, to)
	if err != nil || it.step == 1 {
		return t, err
	}
	return t.Step(axis, it.step)
}
