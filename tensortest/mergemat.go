package tensortest

import (
	"bytes"
	"compress/zlib"
	"encoding/binary"
	"slices"
)

// A MAT-file of version 5 is a header, then a tag and the data of each variable.
const (
	matSubsystemAt = 116 // the offset of the last variable, if that holds MATLAB's objects
	matVersionAt   = 124
	matHeaderSize  = 128
	matTagSize     = 8 // the type, then the size
	matPlain       = 14
	matCompressed  = 15
)

var little = binary.LittleEndian

func checkMATVersion(data []byte) error {
	if len(data) < matHeaderSize || string(data[matVersionAt:matHeaderSize]) != "\x00\x01IM" {
		return cannotKeep("a MAT-file of version 4 or 7.3, or a big-endian one")
	}
	return nil
}

// mergeMAT keeps the header and the bytes of each variable that has not changed.
func mergeMAT(v versions) ([]byte, error) {
	old, before := matVariables(v.old), matVariables(v.before)
	if len(old) != len(before) {
		return nil, cannotKeep("the variables that have no name, or the same one")
	}
	merged := bytes.Clone(v.old[:matHeaderSize])
	last := 0
	for i, variable := range matVariables(v.after) {
		last = len(merged)
		same := slices.IndexFunc(before, func(b []byte) bool { return bytes.Equal(b, variable) })
		switch {
		case isCompressed(variable): // codec.Compress was given
		case same >= 0:
			variable = old[same]
		case len(old) > 0 && isCompressed(old[min(i, len(old)-1)]):
			variable = compressVariable(variable)
		}
		merged = append(merged, variable...)
	}
	if little.Uint64(v.after[matSubsystemAt:]) != 0 {
		little.PutUint64(merged[matSubsystemAt:], uint64(last))
	} else if little.Uint64(v.before[matSubsystemAt:]) != 0 {
		little.PutUint64(merged[matSubsystemAt:], 0)
	}
	return merged, nil
}

func matVariables(file []byte) (variables [][]byte) {
	for rest := file[matHeaderSize:]; len(rest) >= matTagSize; {
		size := min(matTagSize+int64(little.Uint32(rest[4:])), int64(len(rest)))
		for size > matTagSize && !startsVariable(rest[size:]) { // Octave overstates the size of short text
			size -= 4
		}
		variables = append(variables, rest[:size])
		rest = rest[size:]
	}
	return variables
}

// startsVariable is also true at the end of the file.
func startsVariable(rest []byte) bool {
	return len(rest) < matTagSize || little.Uint32(rest) == matPlain || isCompressed(rest)
}

func isCompressed(variable []byte) bool { return little.Uint32(variable) == matCompressed }

func compressVariable(variable []byte) []byte {
	var stream bytes.Buffer
	z := zlib.NewWriter(&stream)
	_, _ = z.Write(variable) // a write to memory cannot fail
	_ = z.Close()
	tag := little.AppendUint32(little.AppendUint32(nil, matCompressed), uint32(stream.Len()))
	return append(tag, stream.Bytes()...)
}
