package opcode

import "strings"

// ReachesGlobal reports whether Python could come to an instruction of data that names a global.
// It follows only the lengths of the instructions, so it also answers for a pickle that cannot be run.
func ReachesGlobal(data string) bool {
	for data != "" {
		op, size := data[0], uint64(NumberSize[data[0]])
		if data = data[1:]; size > uint64(len(data)) {
			return false
		}
		var number uint64
		for i := range size {
			number |= uint64(data[i]) << (8 * i)
		}
		data = data[size:]
		switch op {
		case Global, Inst: // prose has these letters too, but no module has a space
			module, rest, _ := strings.Cut(data, "\n")
			top, _, _ := strings.Cut(module, ".")
			return strings.Contains(rest, "\n") && !strings.Contains(top, " ")
		case StackGlobal, Ext1, Ext2, Ext4:
			return true
		case Int, Long, Float, String, Unicode, Put, Get:
			_, data, _ = strings.Cut(data, "\n")
		case Long1, Long4, ShortBinString, BinString, ShortBinBytes, BinBytes, BinBytes8, ByteArray8, ShortBinUnicode, BinUnicode, BinUnicode8:
			data = data[min(number, uint64(len(data))):]
		case Mark, Pop, PopMark, Dup, None, List, Tuple, Dict, Append, Appends, SetItem, SetItems, Build,
			EmptyList, EmptyTuple, EmptyDict, EmptySet, Tuple1, Tuple2, Tuple3, NewTrue, NewFalse, AddItems, FrozenSet, Memoize, ReadOnlyBuffer:
		default:
			if size == 0 { // the end, a call with nothing to call, or no instruction
				return false
			}
		}
	}
	return false
}
