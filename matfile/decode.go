package matfile

import (
	"bytes"
	"cmp"
	"errors"
	"math"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/saturate"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/internal/engine/parallel"
	"github.com/tensorio/tensorio/internal/engine/storage"
	"github.com/tensorio/tensorio/internal/file/source"
	"github.com/tensorio/tensorio/nested"
)

// decoder is what the readers of one file share.
type decoder struct {
	endian
	file     *storage.File
	scope    *scope.Scope
	linux    bool // MATLAB wrote the file on Linux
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
	d := &decoder{file: file, scope: in.Scope()}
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
	return root, nil
}

// minParallelSize is the file size from which goroutines are worth starting.
const minParallelSize = 64 << 10

func (d *decoder) version5(head []byte) ([]*variable, error) {
	var err error
	d.endian, err = checkHeader(head)
	if err != nil {
		return nil, err
	}
	d.linux = bytes.Contains(head[:subsystemAt], []byte("Platform: GLNX"))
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
		return r.wrapErr(r.compressedVariable())
	})
	if err != nil {
		return nil, err
	}
	attachSubsystem(variables)
	return variables, nil
}

// scan calls next for each variable from offset to the end of the file.
func (d *decoder) scan(offset int64, next func(*reader) error) ([]*variable, error) {
	var variables []*variable
	r := reader{decoder: d, at: offset}
	for r.at < d.file.Size() {
		r.variable = &variable{offset: r.at}
		r.end = d.file.Size()
		variables = append(variables, r.variable)
		err := d.scope.Limits.CheckMembers(int64(len(variables)))
		if err == nil {
			err = d.scope.CountValues(1)
		}
		if err == nil {
			err = next(&r)
		}
		if err != nil {
			return nil, r.wrapErr(err)
		}
	}
	return variables, nil
}

// topLevel reads a plain variable, and only notes where a compressed one lies.
func (r *reader) topLevel() error {
	e, err := r.tag()
	if err != nil {
		return err
	}
	if e.typ != miMatrix && e.typ != miCompressed || e.size < tagSize {
		return fault.Damaged("expected a variable, found an element of type %d and %d bytes", e.typ, e.size)
	}
	end := e.offset + e.size
	r.end = min(end, r.file.Size())
	r.overstated = 0
	if e.typ == miCompressed {
		r.compressed = e.size
	} else {
		r.value, err = r.matrixBody(end, 1)
	}
	if r.at == end-r.overstated {
		end = r.at
	}
	r.at = end // there is no padding between variables
	return cmp.Or(r.file.Check(e.offset, end-e.offset), err)
}

func (r *reader) compressedVariable() error {
	err := r.inflatedVariable(math.MaxInt64)
	if !errors.Is(err, fault.ErrTruncated) {
		return err
	}
	// The stream may be whole, and its tag overstated; see reader.overstated.
	if size, whole := r.measure(); whole {
		r.errPath = nil
		return r.inflatedVariable(size)
	}
	return err
}

// inflatedVariable reads a compressed variable that has no more than maxSize bytes.
func (r *reader) inflatedVariable(maxSize int64) error {
	err := r.peek(min(r.compressed, peekStored), maxSize)
	if err != nil && r.compressed > peekStored {
		err = r.peek(r.compressed, maxSize)
	}
	if err == nil {
		r.value, err = r.matrixBody(r.end, 1)
	}
	return err
}

// wrapErr adds the path of the value that failed, and the offset of its variable.
func (r *reader) wrapErr(err error) error {
	if err == nil {
		return nil
	}
	path := append(r.errPath, r.name)
	slices.Reverse(path)
	return fault.AtOffset(fault.AtKey(err, strings.Join(path, ".")), r.offset)
}

// attachSubsystem gives each opaque value the nameless variable that holds its
// contents, so that it can be saved wherever in a tree it is moved to.
func attachSubsystem(variables []*variable) {
	var subsystem any
	for _, v := range variables {
		if v.name == "" {
			subsystem = v.value
		}
	}
	for _, v := range variables {
		for _, o := range v.opaques {
			o.Args[opaqueSubsystem] = subsystem
		}
	}
}

// unbackedAllowance is the memory that any file may ask for without storing data for it.
const unbackedAllowance = 16 << 20

// reserveUnbacked accounts for memory that dimensions ask for but the file has no data for.
func (d *decoder) reserveUnbacked(size int64) error {
	ratio := d.scope.Limits.ExpansionRatio
	maxSize := max(unbackedAllowance, saturate.Mul(d.file.Size(), ratio))
	if size > maxSize || d.unbacked.Add(size) > maxSize {
		return fault.Limit("ExpansionRatio", ratio, "allocating %d bytes of values that a file of %d bytes does not store", size, d.file.Size())
	}
	return d.scope.Reserve(size)
}
