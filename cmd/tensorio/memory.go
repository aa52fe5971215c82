package main

import (
	"runtime/debug"

	"github.com/tensorio/tensorio/codec"
)

// limitHeap has garbage collected before the process nears twice Limits.Memory.
// One verb makes several calls of the library, each of which may use that limit.
func (a *app) limitHeap() {
	const base = 32 << 20
	if memory := a.limits.Memory; memory > 0 {
		given := debug.SetMemoryLimit(-1)
		debug.SetMemoryLimit(min(given, saturatingAdd(memory, memory/2+base)))
	}
}

// keptLeaves counts the memory of what a verb keeps of the leaves of a walk,
// which shared references can make far more than the file has.
type keptLeaves struct {
	in      *input
	bytes   int64
	allowed int64 // for the size of the tree; 0 until that is needed
}

// add counts a leaf, with its path and what compares or prints it.
func (k *keptLeaves) add(path string) error {
	const leafBytes = 384
	return k.reserve(leafBytes + 2*int64(len(path)))
}

func (k *keptLeaves) reserve(bytes int64) error {
	const bytesPerShared, bytesPerStored = 16, 2 << 10
	k.bytes += bytes
	limits := k.in.Limits()
	if k.bytes > limits.Memory/2 { // the rest is for the file, or for the other side of a diff
		return errTooMany("Memory", limits.Memory)
	}
	if k.bytes/bytesPerShared <= limits.SharedValues {
		return nil
	}
	if k.allowed == 0 {
		eachStored(k.in.Root(), func(any) { k.allowed += bytesPerStored })
	}
	if k.bytes > k.allowed {
		return errTooMany("SharedValues", limits.SharedValues)
	}
	return nil
}

func errTooMany(field string, limit int64) error {
	return codec.Errorf(codec.ErrLimit, "keeping all its paths exceeds the limit of %d; to allow it, raise codec.Limits.%s", limit, field)
}
