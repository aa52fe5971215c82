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
func Format(t *tensor.Tensor, threshold int64) (_ string, err error) {
	if t.Len() == 0 {
		return "[]", nil
	}
	l := layout{abridged: make([]bool, len(t.Shape()))}
	tooLong := t.Len() > threshold
	for axis, n := range t.Shape() {
		l.abridged[axis] = tooLong && n > 2*edge
		if !l.abridged[axis] {
			continue
		}
		t, err = t.Take(axis, []int{0, 1, 2, n - 3, n - 2, n - 1})
		if err != nil {
			return "", err
		}
	}
	if t.Len() > max(threshold, maxShown) {
		return "", ErrTooMany
	}
	l.shape = t.Shape()
	data, err := tensor.Bytes(t) // read once, though words may pass over it several times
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
