package unpickle

import (
	"encoding/binary"
	"math"
	"math/bits"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/python/pickle/opcode"
	"github.com/tensorio/tensorio/nested"
)

// machine is the state of one pickle. The first error is kept in in.err.
type machine struct {
	loader     *Loader
	in         *Input
	persistent func(id any) (any, error)
	protocol   byte

	stack   []slot
	floor   int   // where the values above the last mark start
	marks   []int // the earlier floors
	memo    memo
	scratch *scratch
	recent  recentInts
	slabs

	uncounted          int // values not yet counted against the limits
	counted, heapBytes int64
}

// Run reads one pickle. Its value may hold placeholders until it is given to
// Finalize. If persistent is nil, persistent ids become inert objects.
func (l *Loader) Run(in *Input, persistent func(id any) (any, error)) (any, error) {
	m := machine{loader: l, in: in, persistent: persistent}
	m.acquireScratch()
	defer m.releaseScratch()
	defer func(outer *Input) { l.input = outer }(l.input)
	l.input = in
	for {
		offset := in.Offset()
		var op byte
		var n uint64
		if next := in.buffer[in.at:]; len(next) > 8 { // in.instruction, inlined
			size := opcode.NumberSize[next[0]]
			op = next[0]
			n = binary.LittleEndian.Uint64(next[1:]) & numberMasks[size&15]
			in.at += 1 + int(size)
		} else {
			op, n = in.instruction()
			if in.err != nil {
				return nil, fault.AtOffset(in.err, offset)
			}
		}
		switch op { // the memo's are half of all instructions, so they skip the call to step
		case opcode.Memoize:
			m.put(m.memo.count)
		case opcode.BinPut, opcode.LongBinPut:
			m.put(int64(n))
		case opcode.BinGet, opcode.LongBinGet:
			m.get(int64(n))
		case opcode.Stop:
			root := m.pop()
			m.account()
			in.fail(l.scope.Limits.CheckDepth(root.depth))
			return root.value, fault.AtOffset(in.err, offset)
		default:
			m.step(op, n)
		}
		if m.uncounted >= countEvery {
			m.account()
		}
		if in.err != nil {
			return nil, fault.AtOffset(in.err, offset)
		}
	}
}

var numberMasks = [16]uint64{1: math.MaxUint8, 2: math.MaxUint16, 4: math.MaxUint32, 8: math.MaxUint64}

// step runs an instruction, given the number that follows its opcode.
func (m *machine) step(op byte, n uint64) {
	switch op {
	case opcode.Proto:
		m.protocol = byte(n)
		if n > opcode.HighestProtocol {
			m.in.fail(newerProtocol(n))
		}
	case opcode.Frame:
		m.in.frame(length(n))

	case opcode.Mark:
		m.mark()
	case opcode.PopMark:
		m.marked()
	case opcode.Pop:
		if len(m.stack) == m.floor {
			m.marked()
		} else if _, isCall := m.pop().value.(*nested.Object); isCall {
			m.loader.scope.Origin.PassOver("a call whose result its pickle discards")
		}
	case opcode.Dup:
		s := m.top()
		m.push(s.value, s.depth)

	case opcode.Put:
		m.put(m.memoIndex())
	case opcode.Get:
		m.get(m.memoIndex())

	case opcode.None:
		m.push(nil, 0)
	case opcode.NewTrue, opcode.NewFalse:
		m.push(op == opcode.NewTrue, 0)
	case opcode.BinInt1:
		m.push(smallInts[byte(n)], 0)
	case opcode.BinInt2, opcode.BinInt:
		m.push(m.recent.box(int64(int32(n))), 0)
	case opcode.Long1, opcode.Long4:
		m.push(m.long(m.signedLength(n)), 0)
	case opcode.BinFloat:
		m.push(math.Float64frombits(bits.ReverseBytes64(n)), 0)
	case opcode.Int, opcode.Long, opcode.Float, opcode.String, opcode.Unicode:
		line := m.in.line()
		m.heapBytes += 2 * int64(len(line)) // Latin-1 grows as UTF-8
		m.result(parseLine(op, line))

	case opcode.ShortBinUnicode, opcode.BinUnicode, opcode.BinUnicode8:
		m.text(length(n), unicodeText)
	case opcode.ShortBinString, opcode.BinString:
		m.text(m.signedLength(n), python2Text)
	case opcode.ShortBinBytes, opcode.BinBytes, opcode.BinBytes8, opcode.ByteArray8:
		m.text(length(n), binaryText)
	case opcode.ReadOnlyBuffer:
		m.top()

	case opcode.EmptyTuple:
		m.push(emptyTuple, 1)
	case opcode.Tuple1, opcode.Tuple2, opcode.Tuple3:
		m.push(m.tuple(m.last(int(op-opcode.Tuple1) + 1)))
	case opcode.Tuple:
		m.push(m.tuple(m.marked()))
	case opcode.EmptyList:
		m.pushContainer(new(nested.List))
	case opcode.EmptyDict:
		m.pushContainer(new(nested.Dict))
	case opcode.EmptySet:
		m.pushContainer(new(nested.Set))
	case opcode.List:
		m.collect(new(nested.List), m.appendTo)
	case opcode.Dict:
		m.collect(new(nested.Dict), m.setItems)
	case opcode.FrozenSet:
		set := new(nested.Set)
		m.collect(set, m.addItems)
		set.Frozen = true
	case opcode.Append:
		m.appendTo(m.last(1), m.top())
	case opcode.Appends:
		m.appendTo(m.marked(), m.top())
	case opcode.SetItem:
		m.setItems(m.last(2), m.top())
	case opcode.SetItems:
		m.setItems(m.marked(), m.top())
	case opcode.AddItems:
		m.addItems(m.marked(), m.top())

	default:
		m.objectStep(op)
	}
}

// objectStep runs the instructions that would run Python's code.
func (m *machine) objectStep(op byte) {
	switch op {
	case opcode.Global:
		m.result(m.namedByLines())
	case opcode.StackGlobal:
		parts := m.last(2)
		m.result(m.named(expect[string](m, parts[0], "a module's name"), expect[string](m, parts[1], "a name")))
	case opcode.Reduce:
		parts := m.last(2)
		m.construct(parts[0].value, nested.Called, parts[1], nil)
	case opcode.NewObj:
		parts := m.last(2)
		m.construct(parts[0].value, nested.Allocated, parts[1], nil)
	case opcode.NewObjEx:
		parts := m.last(3)
		m.construct(parts[0].value, nested.Allocated, parts[1], expect[*nested.Dict](m, parts[2], "keyword arguments"))
	case opcode.Inst:
		class, err := m.namedByLines()
		m.in.fail(err)
		m.instantiate(class, m.marked())
	case opcode.Obj:
		if parts := m.marked(); len(parts) > 0 {
			m.instantiate(parts[0].value, parts[1:])
		} else {
			m.in.fail(fault.Damaged("an instance has no class"))
		}
	case opcode.Build:
		m.build(m.pop(), m.top())
	case opcode.PersID:
		m.loadPersistent(slot{value: string(m.in.line())})
	case opcode.BinPersID:
		m.loadPersistent(m.pop())
	case opcode.Ext1, opcode.Ext2, opcode.Ext4:
		m.in.fail(fault.Unsupported("the pickle names a class by a code from copyreg's extension registry, which only its writer has"))
	case opcode.NextBuffer:
		m.in.fail(fault.Unsupported("the pickle keeps its data in out-of-band buffers; save it again without buffer_callback"))
	default:
		m.in.fail(fault.Damaged("0x%02x is not an opcode of pickle", op))
	}
}

func (m *machine) result(v any, err error) {
	m.in.fail(err)
	m.push(v, 0)
}

func expect[T any](m *machine, s slot, what string) T {
	v, ok := s.value.(T)
	if !ok {
		m.in.fail(fault.Damaged("expected %s, but found %s", what, brief(s.value)))
	}
	return v
}

func newerProtocol(n uint64) error {
	return fault.Unsupported("pickle protocol %d is newer than %d, or this is not a pickle", n, opcode.HighestProtocol)
}

// length caps n so that sums cannot overflow. The cap is past the end of any input.
func length(n uint64) int64 { return int64(min(n, math.MaxInt64/2)) }

func (m *machine) signedLength(n uint64) int64 {
	if n > math.MaxInt32 {
		m.in.fail(fault.Damaged("a length of %d bytes is negative", int32(n)))
	}
	return int64(n)
}
