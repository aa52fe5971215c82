package matfile

import (
	"bytes"
	"encoding/binary"
	"errors"
	"slices"

	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/internal/tree/walk"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
)

// references is what the opaque values of a save need of the subsystem data.
type references struct {
	block    *tensor.Tensor
	contents []any
	written  []raw // the same, as the plans will write them
}

// loadedContents is the note on the subsystem data. It has the contents of all the opaque values of its file.
type loadedContents []any

func (b *builder) opaque(name string, o *nested.Object) {
	system, ok := o.Args[opaqueSystem].(string)
	switch block := blockOf(o); {
	case !ok:
		b.Fail(errCannotHold(o))
	case block == nil:
	case b.references.block != nil && b.references.block.Identity() != block.Identity():
		b.Fail(fault.Type("a MAT-file cannot hold opaque values from two loads, since each refers to its own file's subsystem data; save them to separate files"))
	default:
		b.references.block = block
	}
	b.matrix(header{name: name, class: mxOpaque}, func() {
		b.element(miInt8, []byte(system))
		b.element(miInt8, []byte(o.Class.Name))
		b.contents(o.Args[opaqueContents])
	})
}

// contents adds what an opaque value holds, as bytes that can still be renumbered.
func (b *builder) contents(v any) {
	outer, inner := b.plan, new(plan)
	b.plan = inner
	b.value("", v)
	b.plan = outer
	var written bytes.Buffer
	if b.Failed() || b.Fail(b.scope.Reserve(inner.size())) || b.Fail(inner.emit(&written, streamUncounted)) {
		return
	}
	b.references.contents = append(b.references.contents, v)
	b.references.written = append(b.references.written, raw{binary.LittleEndian, written.Bytes()})
	if a, err := array.Wrap(written.Bytes(), dtype.Uint8, dtype.Native, []int{written.Len()}); !b.Fail(err) {
		b.stream(a)
	}
}

// subsystem returns the data to write. It lacks the objects that the save has no reference to, whose contents would otherwise leak.
func (r *references) subsystem(sc *scope.Scope) (*tensor.Tensor, error) {
	a := (*array.Array)(r.block)
	if err := sc.Reserve(a.Size()); err != nil {
		return nil, err
	}
	block, err := a.Bytes(dtype.Native)
	if err == nil {
		block, err = prune(block, r.written, sc)
	}
	switch {
	case errors.Is(err, errInseparable) && r.isWhole():
		return r.block, nil
	case err != nil:
		return nil, err
	}
	return tensor.New(block, 1, len(block))
}

// isWhole reports whether the save has every opaque value that the file had.
func (r *references) isWhole() bool {
	loaded, ok := (*array.Array)(r.block).Origin().(loadedContents)
	saved := map[array.Identity]bool{}
	arrays, _ := walk.Reachable(r.contents)
	for _, a := range arrays {
		saved[a.Identity()] = true
	}
	arrays, _ = walk.Reachable(loaded)
	return ok && !slices.ContainsFunc(arrays, func(a *array.Array) bool { return a.Count() > 0 && !saved[a.Identity()] })
}
