package unpickle

import (
	"bytes"
	"errors"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/engine/mem"
	"github.com/tensorio/tensorio/internal/python/pickle/opcode"
	"github.com/tensorio/tensorio/internal/python/pyrepr"
)

// text pushes the next n bytes as a string or bytes.
func (m *machine) text(n int64, kind textKind) {
	in := m.in
	var text []byte
	switch {
	case n >= large && in.file != nil:
		m.loader.unfinalized = true
		m.push(&blob{file: in.file, offset: in.Offset(), size: n, kind: kind}, 0)
		in.Skip(n)
		return
	case kind == binaryText:
		m.push(in.owned(n), 0)
		return
	case n >= large:
		text = in.owned(n)
		m.push(mem.Text(text), 0)
	case n > shortText:
		text = in.take(int(n))
		in.fail(m.loader.scope.Reserve(n))
		m.push(string(text), 0)
	default:
		text = in.take(int(n))
		m.heapBytes += n
		m.push(m.texts.String(text), 0)
	}
	if kind == unicodeText && !utf8.Valid(text) && !pyrepr.IsText(string(text)) {
		in.fail(errNotUTF8)
	}
}

var smallInts = func() (boxed [256]any) {
	for i := range boxed {
		boxed[i] = int64(i)
	}
	return boxed
}()

// recentInts spares an allocation for a number that comes again, as a checkpoint's dimensions do.
type recentInts [16]any

func (r *recentInts) box(n int64) any {
	const spread = 0x9e3779b1 // dimensions are often multiples of a power of two
	boxed := &r[uint32(n)*spread>>28]
	if known, ok := (*boxed).(int64); !ok || known != n {
		*boxed = n
	}
	return *boxed
}

func (m *machine) long(n int64) any {
	if n < large && m.in.has(n) {
		m.heapBytes += n
		return twosComplement(m.in.take(int(n)))
	}
	return twosComplement(m.in.owned(n))
}

// twosComplement reads a little-endian integer of any length.
func twosComplement(b []byte) any {
	if len(b) > 8 {
		b = slices.Clone(b)
		slices.Reverse(b)
		n := new(big.Int).SetBytes(b)
		if b[0] >= 0x80 {
			n.Sub(n, new(big.Int).Lsh(big.NewInt(1), 8*uint(len(b))))
		}
		return narrowed(n)
	}
	n := int64(0)
	for i, c := range slices.Backward(b) {
		n = n<<8 | int64(c)
		if i == len(b)-1 {
			n = int64(int8(c))
		}
	}
	return n
}

func narrowed(n *big.Int) any {
	if n.IsInt64() {
		return n.Int64()
	}
	return n
}

func (m *machine) memoIndex() int64 {
	line := m.in.line()
	i, err := strconv.ParseUint(string(bytes.TrimSpace(line)), 10, 62)
	if err != nil {
		m.in.fail(fault.Damaged("%s is not a memo index", fault.Quote(string(line))))
	}
	return int64(i)
}

// parseLine reads a value of protocol 0. The line may end in a carriage
// return, from a file that Python 2 opened as text on Windows.
func parseLine(op byte, line []byte) (any, error) {
	if op == opcode.Unicode {
		return rawUnicode(line)
	}
	text := strings.TrimSpace(string(line))
	switch {
	case op == opcode.String:
		return quoted(text)
	case op == opcode.Float:
		if f, err := strconv.ParseFloat(text, 64); err == nil || errors.Is(err, strconv.ErrRange) {
			return f, nil
		}
		return nil, fault.Damaged("%s is not a float", fault.Quote(text))
	case op == opcode.Int && (text == "00" || text == "01"):
		return text == "01", nil
	}
	return decimal(strings.TrimSuffix(text, "L"))
}

func decimal(text string) (any, error) {
	const maxDigits = 100_000 // parsing takes quadratic time
	if n, err := strconv.ParseInt(text, 10, 64); err == nil {
		return n, nil
	}
	if len(text) > maxDigits {
		return nil, fault.Unsupported("an integer has more than %d digits", maxDigits)
	}
	n, ok := new(big.Int).SetString(text, 10)
	if !ok {
		return nil, fault.Damaged("%s is not an integer", fault.Quote(text))
	}
	return narrowed(n), nil
}

// rawUnicode undoes Python's raw-unicode-escape: Latin-1, with \u and \U as the only escapes.
func rawUnicode(line []byte) (string, error) {
	text := make([]byte, 0, len(line))
	for s := string(line); s != ""; {
		r, size := rune(s[0]), 1
		switch s[:min(len(s), 2)] {
		case `\u`, `\U`:
			r, size = pyrepr.Unescape(s)
		case `\\`: // both stay, and the second starts no escape
			text = append(text, '\\')
			size = 2
		}
		if size == 0 {
			return "", fault.Damaged("a string has a bad Unicode escape")
		}
		text = pyrepr.AppendRune(text, r)
		s = s[size:]
	}
	return string(text), nil
}

// quoted undoes the repr of a Python 2 string, which is bytes.
func quoted(literal string) (string, error) {
	last := len(literal) - 1
	if last < 1 || literal[0] != literal[last] || literal[0] != '\'' && literal[0] != '"' {
		return "", fault.Damaged("the string %s is not in quotes", fault.Quote(literal))
	}
	var text strings.Builder
	for s := literal[1:last]; s != ""; {
		r, size := rune(s[0]), 1
		if r == '\\' && !strings.HasPrefix(s, `\u`) && !strings.HasPrefix(s, `\U`) {
			r, size = pyrepr.Unescape(s)
		}
		if size == 0 {
			return "", fault.Damaged("a string has the bad escape %s", fault.Quote(s[:min(len(s), 4)]))
		}
		text.WriteByte(byte(r))
		s = s[size:]
	}
	return text.String(), nil
}
