// Package opcode lists the instructions of Python's pickle format.
package opcode

// HighestProtocol is the newest protocol.
const HighestProtocol = 5

// Protocol 0.
const (
	Mark    = '('
	Stop    = '.'
	Pop     = '0'
	Dup     = '2'
	Int     = 'I'
	Long    = 'L'
	Float   = 'F'
	String  = 'S'
	Unicode = 'V'
	None    = 'N'
	List    = 'l'
	Tuple   = 't'
	Dict    = 'd'
	Append  = 'a'
	SetItem = 's'
	Put     = 'p'
	Get     = 'g'
	Global  = 'c'
	Inst    = 'i'
	Reduce  = 'R'
	Build   = 'b'
	PersID  = 'P'
)

// Protocol 1.
const (
	BinInt         = 'J'
	BinInt1        = 'K'
	BinInt2        = 'M'
	BinFloat       = 'G'
	BinString      = 'T'
	ShortBinString = 'U'
	BinUnicode     = 'X'
	EmptyList      = ']'
	EmptyTuple     = ')'
	EmptyDict      = '}'
	Appends        = 'e'
	SetItems       = 'u'
	BinPut         = 'q'
	LongBinPut     = 'r'
	BinGet         = 'h'
	LongBinGet     = 'j'
	PopMark        = '1'
	Obj            = 'o'
	BinPersID      = 'Q'
)

// Protocol 2.
const (
	Proto = 0x80 + iota
	NewObj
	Ext1
	Ext2
	Ext4
	Tuple1
	Tuple2
	Tuple3
	NewTrue
	NewFalse
	Long1
	Long4
)

// Protocol 3.
const (
	BinBytes      = 'B'
	ShortBinBytes = 'C'
)

// Protocols 4 and, from ByteArray8 on, 5.
const (
	ShortBinUnicode = 0x8c + iota
	BinUnicode8
	BinBytes8
	EmptySet
	AddItems
	FrozenSet
	NewObjEx
	StackGlobal
	Memoize
	Frame
	ByteArray8
	NextBuffer
	ReadOnlyBuffer
)

// NumberSize is the size in bytes of the little-endian number that follows an opcode:
// a value, a length or an index.
var NumberSize = [256]uint8{
	Proto: 1, BinInt1: 1, BinPut: 1, BinGet: 1, Long1: 1, ShortBinString: 1, ShortBinBytes: 1, ShortBinUnicode: 1,
	BinInt2: 2,
	BinInt:  4, LongBinPut: 4, LongBinGet: 4, Long4: 4, BinString: 4, BinBytes: 4, BinUnicode: 4,
	BinFloat: 8, Frame: 8, BinBytes8: 8, ByteArray8: 8, BinUnicode8: 8,
}
