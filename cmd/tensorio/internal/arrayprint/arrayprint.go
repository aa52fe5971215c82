// Package arrayprint formats a tensor as NumPy prints an array. The small
// floats that NumPy lacks are formatted as their float32 values.
package arrayprint

import (
	"errors"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tensorio/tensorio/tensor"
)

const (
	lineWidth = 75
	edge      = 3       // the items kept at each end of a long axis
	maxShown  = 1 << 16 // abridging does not shorten a tensor with many short axes
)

// ErrTooMany means that even the abridged form is too long to be of use.
var ErrTooMany = errors.New("too many values to print")

// Format returns the text of t. If t has more than threshold elements, only its corners are read and shown.
func Format(t *tensor.Tensor, threshold int64) (string, error) {
	if t.Len() == 0 {
		return "[]", nil
	}
	l := layout{shape: t.Shape(), abridged: make([]bool, len(t.Shape()))}
	shown := int64(1)
	for axis, length := range l.shape {
		l.abridged[axis] = t.Len() > threshold && length > 2*edge
		if l.abridged[axis] {
			l.shape[axis] = 2 * edge
		}
		shown *= int64(l.shape[axis])
	}
	if shown > max(threshold, maxShown) {
		return "", ErrTooMany
	}
	data, err := l.corners(t, 0)
	if err != nil {
		return "", err
	}
	t, err = tensor.FromBytes(t.DType(), data, l.shape...)
	if err != nil {
		return "", err
	}
	if len(l.shape) == 0 {
		return scalar(t)
	}
	l.words, err = words(t)
	if err != nil {
		return "", err
	}
	l.block(0)
	return l.text.String(), nil
}

type layout struct {
	shape    []int // of what is shown
	abridged []bool
	words    []string // those not yet written
	text     strings.Builder
}

// corners returns the bytes of the elements that are shown, given that the axes before from are cut already.
func (l *layout) corners(t *tensor.Tensor, from int) ([]byte, error) {
	axis := from + slices.Index(l.abridged[from:], true)
	if axis < from {
		return tensor.Bytes(t)
	}
	shape := t.Shape()
	var ends [2][]byte
	for i, start := range []int{0, shape[axis] - edge} {
		end, err := t.Slice(axis, start, start+edge)
		if err != nil {
			return nil, err
		}
		ends[i], err = l.corners(end, axis+1)
		if err != nil {
			return nil, err
		}
	}
	run := len(ends[0])
	for _, length := range shape[:axis] {
		run /= length
	}
	var data []byte
	for at := 0; at < len(ends[0]); at += run {
		data = append(append(data, ends[0][at:at+run]...), ends[1][at:at+run]...)
	}
	return data, nil
}

func (l *layout) block(axis int) {
	l.text.WriteByte('[')
	defer l.text.WriteByte(']')
	below := len(l.shape) - 1 - axis
	if below == 0 {
		l.row()
		return
	}
	gap := strings.Repeat("\n", below) + strings.Repeat(" ", axis+1)
	for i := range l.shape[axis] {
		if i == edge && l.abridged[axis] {
			l.text.WriteString(gap + "...")
		}
		if i > 0 {
			l.text.WriteString(gap)
		}
		l.block(axis + 1)
	}
}

func (l *layout) row() {
	rank := len(l.shape)
	row := l.words[:l.shape[rank-1]]
	l.words = l.words[len(row):]
	if l.abridged[rank-1] {
		row = slices.Concat(row[:edge], []string{"..."}, row[edge:])
	}
	line := row[0]
	room := lineWidth - 2*rank // brackets take a column on each side for each axis
	for _, word := range row[1:] {
		if utf8.RuneCountInString(line)+1+utf8.RuneCountInString(word) > room {
			l.text.WriteString(strings.TrimRight(line, " ") + "\n" + strings.Repeat(" ", rank))
			line = word
		} else {
			line += " " + word
		}
	}
	l.text.WriteString(line)
}
