package matfile

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"math"
	"slices"
	"sync/atomic"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/saturate"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/internal/engine/parallel"
	"github.com/tensorio/tensorio/internal/engine/storage"
	"github.com/tensorio/tensorio/internal/file/source"
	"github.com/tensorio/tensorio/internal/tree/walk"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
)

// decoder is what the readers of one file share.
type decoder struct {
	binary.ByteOrder
	file     *storage.File
	size     int64 // of the file
	scope    *scope.Scope
	linux    bool // MATLAB wrote the file on Linux
	scipy    bool // SciPy wrote the file, and the caller wants what it meant
	unbacked atomic.Int64
}

// variable is one of the file's top-level values.
type variable struct {
	offset     int64 // of its tag
	compressed int64 // the size of its zlib stream, if it has one

	name    string
	value   any
	arrays  []*array.Array
	opaques []*nested.Object
}

func decode(in *source.Source) (any, error) {
	file, err := in.File()
	if err != nil {
		return nil, err
	}
	head, err := in.Head()
	if err != nil {
		return nil, err
	}
	d := &decoder{file: file, size: file.Size(), scope: in.Scope()}
	if version, _ := versionOf(head); version == version73 && !isVersion4(head) {
		in.Scope().Origin.PassOver("its version, 7.3, which cannot be written")
		return d.version73(in)
	}
	read := d.version5
	if isVersion4(head) {
		read = d.version4
	}
	variables, err := read(head)
	if err != nil {
		return nil, err
	}
	root := new(nested.Dict)
	root.Grow(len(variables))
	for _, v := range variables {
		if v.name != "" {
			root.Set(v.name, v.value)
		}
		for _, a := range v.arrays {
			in.TrackTensor(a) // in file order, which lets neighbours be read together
		}
	}
	if d.scope.Stored || !slices.ContainsFunc(variables, func(v *variable) bool { return len(v.opaques) > 0 }) {
		return root, nil
	}
	return root, d.resolveObjects(in, root, func() (*subsystem, error) { return d.subsystem5(head, variables) })
}

// subsystem5 returns nil if the file has none.
func (d *decoder) subsystem5(head []byte, variables []*variable) (*subsystem, error) {
	block := namelessIn(variables)
	if block == nil {
		if offset := head[subsystemAt:versionAt]; len(bytes.Trim(offset, " \x00")) > 0 {
			return nil, fault.Truncated("the file ends before it")
		}
		return nil, nil
	}
	var opaques []any
	for _, v := range variables {
		for _, o := range v.opaques {
			opaques = append(opaques, o)
		}
	}
	// The block and the references will be only in notes, where a load does not look for tensors.
	arrays, _ := walk.Reachable(opaques)
	if err := cmp.Or(d.scope.Reserve((*array.Array)(block).Size()), array.Load(arrays)); err != nil {
		return nil, err
	}
	return d.subsystemIn(block)
}

// minParallelSize is the file size from which goroutines are worth starting.
const minParallelSize = 64 << 10

func (d *decoder) version5(head []byte) ([]*variable, error) {
	order, err := checkHeader(head)
	if err != nil {
		return nil, err
	}
	d.ByteOrder = order
	d.linux = bytes.Contains(head[:subsystemAt], []byte("Platform: GLNX"))
	d.scipy = bytes.HasPrefix(head, []byte(scipyDescription)) && !d.scope.Stored
	variables, err := d.scan(headerSize, (*reader).topLevel)
	if err != nil {
		return nil, err
	}
	workers := 1
	if d.file.Size() >= minParallelSize && slices.ContainsFunc(variables, func(v *variable) bool { return v.compressed > 0 }) {
		workers = d.scope.Parallelism()
	}
	err = parallel.Do(workers, len(variables), func(i int) error {
		if variables[i].compressed == 0 {
			return nil
		}
		r := reader{decoder: d, variable: variables[i]}
		r.compressedVariable()
		return r.variableErr()
	})
	if err != nil {
		return nil, err
	}
	if block := namelessIn(variables); block != nil {
		(*array.Array)(block).SetOrigin(attachSubsystem(variables, block))
	}
	return variables, nil
}

// scan calls next for each variable from offset to the end of the file.
func (d *decoder) scan(offset int64, next func(*reader)) ([]*variable, error) {
	var variables []*variable
	r := reader{decoder: d, at: offset}
	for r.at < d.file.Size() && !r.Failed() {
		r.variable = &variable{offset: r.at}
		r.end = d.file.Size()
		variables = append(variables, r.variable)
		r.Fail(cmp.Or(d.scope.Limits.CheckMembers(int64(len(variables))), d.scope.CountValues(1)))
		next(&r)
	}
	return variables, r.variableErr()
}

// variableErr returns the error, with the name and the offset of the variable.
func (r *reader) variableErr() error {
	if !r.Failed() {
		return nil
	}
	r.FailedAt(r.name)
	return fault.AtOffset(r.Err(), r.offset)
}

// topLevel reads a plain variable. Of a compressed one it only records the position.
func (r *reader) topLevel() {
	e := r.tag()
	if e.typ != miMatrix && e.typ != miCompressed || e.size < tagSize {
		r.damaged("expected a variable, found an element of type %d and %d bytes", e.typ, e.size)
		return
	}
	end := e.offset + e.size
	r.end = min(end, r.file.Size())
	r.overstated = 0
	if e.typ == miCompressed {
		r.compressed = e.size
	} else {
		r.value = r.matrixBody(end, 1)
	}
	if r.at == end-r.overstated {
		end = r.at
	}
	r.at = end // there is no padding between variables
	if err := r.file.Check(e.offset, end-e.offset); err != nil && !errors.Is(r.Err(), fault.ErrTruncated) {
		r.Failure = walk.Failure{} // a file that is cut short explains any other error
		r.Fail(err)
	}
}

func (r *reader) compressedVariable() {
	r.inflatedVariable(math.MaxInt64)
	if !errors.Is(r.Err(), fault.ErrTruncated) {
		return
	}
	// The stream may be complete, and only the size in its tag too large; see reader.overstated.
	if size, whole := r.measure(); whole {
		r.Failure = walk.Failure{}
		r.inflatedVariable(size)
	}
}

// inflatedVariable reads a compressed variable that has no more than maxSize bytes.
func (r *reader) inflatedVariable(maxSize int64) {
	err := r.peek(min(r.compressed, peekStored), maxSize)
	if err != nil && r.compressed > peekStored {
		err = r.peek(r.compressed, maxSize)
	}
	r.Fail(err)
	r.value = r.matrixBody(r.end, 1)
}

// namelessIn returns the variable that holds the subsystem data, or nil.
func namelessIn(variables []*variable) (block *tensor.Tensor) {
	for _, v := range variables {
		if v.name == "" {
			block, _ = v.value.(*tensor.Tensor)
		}
	}
	return block
}

// attachSubsystem gives each opaque value the block that holds its
// contents, so that it can be saved wherever in a tree it is moved to.
func attachSubsystem(variables []*variable, block *tensor.Tensor) (all loadedContents) {
	for _, v := range variables {
		for _, o := range v.opaques {
			o.Args[opaqueSubsystem] = block
			all = append(all, o.Args[opaqueContents])
		}
	}
	return all
}

// unbackedAllowance is the memory that any file may ask for without storing data for it.
const unbackedAllowance = 16 << 20

// reserveUnbacked charges for memory that dimensions ask for, though the file stores no data for it.
func (d *decoder) reserveUnbacked(size int64) error {
	ratio := d.scope.Limits.ExpansionRatio
	maxSize := max(unbackedAllowance, saturate.Mul(d.size, ratio))
	if size > maxSize || d.unbacked.Add(size) > maxSize {
		return fault.Limit("ExpansionRatio", ratio, "allocating %d bytes of values that a file of %d bytes does not store", size, d.size)
	}
	return d.scope.Reserve(size)
}
