// Package pickler writes the tree of package nested as a pickle. With protocol
// 2 it keeps to the instructions that torch.load's weights_only mode takes.
package pickler

import (
	"encoding/binary"
	"io"
	"math"
	"math/big"
	"slices"

	"golang.org/x/text/transform"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/options"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/python/pickle/opcode"
	"github.com/tensorio/tensorio/internal/tree/walk"
	"github.com/tensorio/tensorio/nested"
)

// Reducer returns what to write in place of a tensor, a list or an object: a
// tree, in which a Payload may stand for bytes. Nil means the value itself.
type Reducer func(v any) (replacement any, err error)

// Pickler writes one pickle. After an error it writes nothing more.
type Pickler struct {
	walk.Failure
	w        io.Writer
	protocol int
	scope    *scope.Scope
	reduce   Reducer

	frame    []byte
	memo     map[any]uint32
	memoized uint32
	depth    int

	latin1    *transform.Writer // made once, because of its buffers
	latin1Out struct{ io.Writer }
}

var le = binary.LittleEndian

// frameSize is the size at which Python ends a frame. Larger values are written outside frames.
const frameSize = 64 << 10

// New starts a pickle with a protocol from 2 to 5.
func New(w io.Writer, protocol int, sc *scope.Scope, reduce Reducer) *Pickler {
	p := &Pickler{w: w, protocol: protocol, scope: sc, reduce: reduce, memo: map[any]uint32{}}
	if sc.Insists(options.KnownGlobalsOnly) && !sc.LoadAndSave {
		p.Fail(fault.Unsupported("codec.KnownGlobalsOnly checks a load, and not the pickle that a save writes; give it to the load alone"))
	}
	p.write([]byte{opcode.Proto, byte(protocol)})
	return p
}

// Dump writes the pickle's value, and ends it.
func (p *Pickler) Dump(v any) error {
	p.value(v)
	return p.Close()
}

// StartDict makes the pickle's value a dict, which AddItems fills.
func (p *Pickler) StartDict() { p.op(opcode.EmptyDict) }

// AddItems adds the entries of d, and keeps no reference to them.
func (p *Pickler) AddItems(d *nested.Dict) error {
	p.entries(d)
	for key := range p.memo {
		if _, isGlobal := key.(nested.Global); !isGlobal {
			delete(p.memo, key)
		}
	}
	return p.Err()
}

// Close ends the pickle.
func (p *Pickler) Close() error {
	p.op(opcode.Stop)
	p.flush()
	return p.Err()
}

func (p *Pickler) write(b []byte) {
	if !p.Failed() {
		_, err := p.w.Write(b)
		p.Fail(err)
	}
}

func (p *Pickler) op(ops ...byte) { p.frame = append(p.frame, ops...) }

func (p *Pickler) flush() {
	const smallestFrame = 4
	if p.protocol >= 4 && len(p.frame) >= smallestFrame {
		p.write(le.AppendUint64([]byte{opcode.Frame}, uint64(len(p.frame))))
	}
	p.write(p.frame)
	p.frame = p.frame[:0]
}

// memoize numbers the value just written, so that writeRef can refer to it.
func (p *Pickler) memoize(key any) {
	if key == nil {
		return
	}
	p.memo[key] = p.memoized
	if p.protocol >= 4 {
		p.op(opcode.Memoize)
	} else {
		p.opWithNumber(opcode.BinPut, opcode.LongBinPut, p.memoized)
	}
	p.memoized++
}

// writeRef writes a reference to key's value if that is in the memo, and reports whether it was.
func (p *Pickler) writeRef(key any) bool {
	i, ok := p.memo[key]
	if ok {
		p.opWithNumber(opcode.BinGet, opcode.LongBinGet, i)
	}
	return ok
}

func (p *Pickler) opWithNumber(short, long byte, i uint32) {
	if i <= math.MaxUint8 {
		p.op(short, byte(i))
	} else {
		p.frame = le.AppendUint32(append(p.frame, long), i)
	}
}

func (p *Pickler) value(v any) {
	if len(p.frame) >= frameSize {
		p.flush()
	}
	if p.Failed() {
		return
	}
	switch v := v.(type) {
	case nil:
		p.op(opcode.None)
	case bool:
		if v {
			p.op(opcode.NewTrue)
		} else {
			p.op(opcode.NewFalse)
		}
	case int64:
		p.integer(v)
	case *big.Int:
		p.long(v)
	case float64:
		p.frame = binary.BigEndian.AppendUint64(append(p.frame, opcode.BinFloat), math.Float64bits(v))
	case complex128:
		p.object(Call("builtins", "complex", real(v), imag(v)), nil)
	case string:
		p.text(v)
	case []byte:
		p.bytes(v)
	case Payload:
		p.payload(v)
	default:
		p.composite(v)
	}
}

func (p *Pickler) integer(n int64) {
	switch {
	case 0 <= n && n <= math.MaxUint8:
		p.op(opcode.BinInt1, byte(n))
	case 0 <= n && n <= math.MaxUint16:
		p.op(opcode.BinInt2, byte(n), byte(n>>8))
	case n == int64(int32(n)):
		p.frame = le.AppendUint32(append(p.frame, opcode.BinInt), uint32(n))
	default:
		p.frame = le.AppendUint64(append(p.frame, opcode.Long1, 8), uint64(n))
	}
}

// long writes two's complement, little-endian.
func (p *Pickler) long(n *big.Int) {
	if p.writeRef(n) {
		return
	}
	digits := make([]byte, n.BitLen()/8+1)
	unsigned := n
	if n.Sign() < 0 {
		unsigned = new(big.Int).Add(n, new(big.Int).Lsh(big.NewInt(1), 8*uint(len(digits))))
	}
	slices.Reverse(unsigned.FillBytes(digits))
	p.opWithNumber(opcode.Long1, opcode.Long4, uint32(len(digits)))
	p.op(digits...)
	if len(digits) >= longText {
		p.memoize(n)
	}
}
