package unpickle

import (
	"encoding/binary"
	"math"

	"github.com/tensorio/tensorio/internal/fault"
	"github.com/tensorio/tensorio/internal/opcode"
	"github.com/tensorio/tensorio/nested"
)

// machine is the state of one pickle. Its errors stick to the input.
type machine struct {
	loader     *Loader
	in         *Input
	persistent func(id any) (any, error)
	protocol   byte

	stack []slot
	floor int   // where the values above the last mark start
	marks []int // the earlier floors
	memo  memo
	slabs

	made               int // values not yet counted
	counted, textBytes int64
}

// Run reads one pickle. Its value may hold stand-ins until it is given to
// Settle. With no function for them, persistent ids become inert objects.
func (l *Loader) Run(in *Input, persistent func(id any) (any, error)) (any, error) {
	m := machine{loader: l, in: in, persistent: persistent}
	for {
		offset := in.Offset()
		op := in.uint8()
		if op == opcode.Stop {
			root := m.pop()
			m.account()
			in.fail(l.config.Limits.CheckDepth(root.depth))
			return root.value, fault.AtOffset(in.err, offset)
		}
		if m.step(op); m.made >= countEvery {
			m.account()
		}
		if in.err != nil {
			return nil, fault.AtOffset(in.err, offset)
		}
	}
}

func (m *machine) step(op byte) {
	in := m.in
	switch op {
	case opcode.Proto:
		if m.protocol = in.uint8(); m.protocol > opcode.HighestProtocol {
			in.fail(fault.Unsupported("pickle protocol %d is newer than %d, or this is no pickle", m.protocol, opcode.HighestProtocol))
		}
	case opcode.Frame:
		in.frame(in.length())

	case opcode.Mark:
		m.mark()
	case opcode.PopMark:
		m.marked()
	case opcode.Pop:
		if len(m.stack) == m.floor {
			m.marked()
		} else {
			m.pop()
		}
	case opcode.Dup:
		s := m.top()
		m.push(s.value, s.depth)

	case opcode.Memoize:
		m.put(m.memo.count)
	case opcode.BinPut:
		m.put(int64(in.uint8()))
	case opcode.LongBinPut:
		m.put(in.uint32())
	case opcode.Put:
		m.put(m.memoIndex())
	case opcode.BinGet:
		m.get(int64(in.uint8()))
	case opcode.LongBinGet:
		m.get(in.uint32())
	case opcode.Get:
		m.get(m.memoIndex())

	case opcode.None:
		m.push(nil, 0)
	case opcode.NewTrue, opcode.NewFalse:
		m.push(op == opcode.NewTrue, 0)
	case opcode.BinInt1:
		m.push(int64(in.uint8()), 0)
	case opcode.BinInt2:
		m.push(m.ints.Box(int64(binary.LittleEndian.Uint16(in.take(2)))), 0)
	case opcode.BinInt:
		m.push(m.ints.Box(int64(int32(in.uint32()))), 0)
	case opcode.Long1:
		m.push(twosComplement(in.take(int(in.uint8()))), 0)
	case opcode.Long4:
		m.push(twosComplement(in.owned(m.signedLength())), 0)
	case opcode.BinFloat:
		m.push(m.floats.Box(math.Float64frombits(binary.BigEndian.Uint64(in.take(8)))), 0)
	case opcode.Int, opcode.Long, opcode.Float, opcode.String, opcode.Unicode:
		m.result(parseLine(op, in.line()))

	case opcode.ShortBinUnicode:
		m.text(int64(in.uint8()), unicodeText)
	case opcode.BinUnicode:
		m.text(in.uint32(), unicodeText)
	case opcode.BinUnicode8:
		m.text(in.length(), unicodeText)
	case opcode.ShortBinString:
		m.text(int64(in.uint8()), python2Text)
	case opcode.BinString:
		m.text(m.signedLength(), python2Text)
	case opcode.ShortBinBytes:
		m.text(int64(in.uint8()), binaryText)
	case opcode.BinBytes:
		m.text(in.uint32(), binaryText)
	case opcode.BinBytes8, opcode.ByteArray8:
		m.text(in.length(), binaryText)
	case opcode.ReadOnlyBuffer:
		m.top()

	case opcode.EmptyTuple:
		m.push(emptyTuple, 1)
	case opcode.Tuple1, opcode.Tuple2, opcode.Tuple3:
		m.push(m.tuple(m.last(int(op-opcode.Tuple1) + 1)))
	case opcode.Tuple:
		m.push(m.tuple(m.marked()))
	case opcode.EmptyList:
		m.push(&take(m, &m.lists, 1)[0], 1)
	case opcode.EmptyDict:
		m.push(&take(m, &m.dicts, 1)[0], 1)
	case opcode.EmptySet:
		m.push(new(nested.Set), 1)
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

func (m *machine) signedLength() int64 {
	n := m.in.uint32()
	if n > math.MaxInt32 {
		m.in.fail(fault.Damaged("a length of %d bytes is negative", int32(n)))
	}
	return n
}
