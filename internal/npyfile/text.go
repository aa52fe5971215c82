package npyfile

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"fmt"
	"io"

	"github.com/tensorio/tensorio/internal/core/budget"
	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/core/saturate"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/internal/engine/storage"
	"github.com/tensorio/tensorio/internal/python/pyrepr"
	"github.com/tensorio/tensorio/internal/tree/walk"
	"github.com/tensorio/tensorio/nested"
)

// charBytes is the size of a character in a NumPy string, which is UTF-32.
const charBytes = 4

// text is strings to be written as one array. They are encoded as they are
// written, since the array is at least four times their size.
type text struct {
	tree  any // a string, or lists of them
	shape []int
	width int64 // of the longest, in characters
	size  int64 // of the array, in bytes
}

// IsText reports whether tree is a string, or lists of strings in rows of one length.
// It follows every shared reference, so the tree must have passed walk.Measure.
func IsText(tree any) bool {
	shape, ok := textShape(tree)
	return ok && eachString(tree, shape, func(string) bool { return true })
}

// textShape returns the lengths of the first rows of tree, and reports whether the first item is a string.
func textShape(tree any) (shape []int, ok bool) {
	for len(shape) < maxRank {
		row, _ := nested.Items(tree)
		if len(row) == 0 {
			break
		}
		shape = append(shape, len(row))
		tree = row[0]
	}
	_, ok = tree.(string)
	return shape, ok
}

// eachString visits the strings of tree in row-major order. It stops and
// returns false if visit does, or if tree is not strings of the given shape.
func eachString(tree any, shape []int, visit func(string) bool) bool {
	if len(shape) == 0 {
		s, ok := tree.(string)
		return ok && visit(s)
	}
	row, _ := nested.Items(tree)
	ok := len(row) == shape[0]
	for i := 0; ok && i < len(row); i++ {
		ok = eachString(row[i], shape[1:], visit)
	}
	return ok
}

// textOf returns nil unless an array of NumPy's strings can hold tree exactly.
func textOf(tree any, sc *scope.Scope) (*text, error) {
	shape, ok := textShape(tree)
	if !ok {
		return nil, nil
	}
	size, err := walk.Measure(tree, nested.Children, sc)
	if err != nil || size.Cyclic {
		return nil, err
	}
	t := &text{tree: tree, shape: shape, width: 1}
	var count int64
	ok = eachString(tree, shape, func(s string) bool {
		length, ok := pyrepr.NumPyLength(s)
		t.width = max(t.width, int64(length))
		count++
		return ok
	})
	if !ok {
		return nil, nil
	}
	t.size = saturate.Mul(charBytes*t.width, count)
	return t, CheckPadding(t.size, size.Stored, sc)
}

// CheckPadding refuses text arrays of the given size that are out of proportion
// to the tree that they come from, as when one long string widens a million others.
func CheckPadding(size int64, stored walk.Amount, sc *scope.Scope) error {
	const usualPadding = 64
	return sc.Limits.CheckCopies(size, usualPadding*(budget.Item*stored.Values+stored.Text))
}

func (t *text) dtype() dtype.Type { return dtype.Type(fmt.Sprint("U", t.width)) }

func (t *text) writeTo(w io.Writer) error {
	const bufferSize = 256 << 10
	out := bufio.NewWriterSize(w, int(min(t.size, bufferSize)))
	var err error
	eachString(t.tree, t.shape, func(s string) bool {
		for left := t.width; left > 0 && err == nil; {
			piece := out.AvailableBuffer()
			for ; left > 0 && len(piece) < cap(piece); left-- {
				var r rune // zero pads the string
				if len(s) > 0 {
					var n int
					r, n = pyrepr.DecodeRune(s)
					s = s[n:]
				}
				piece = binary.LittleEndian.AppendUint32(piece, uint32(r))
			}
			_, err = out.Write(piece)
			if out.Available() == 0 {
				err = out.Flush()
			}
		}
		return err == nil
	})
	return out.Flush() // which also returns an earlier error
}

// array encodes all of t in memory.
func (t *text) array(sc *scope.Scope) (*array.Array, error) {
	if err := sc.Reserve(t.size); err != nil {
		return nil, err
	}
	data := bytes.NewBuffer(make([]byte, 0, t.size))
	if err := t.writeTo(data); err != nil {
		return nil, err
	}
	return array.New(storage.InMemory(data.Bytes(), sc), array.Layout{DType: t.dtype(), Order: dtype.LittleEndian, Shape: t.shape})
}
