package array

import (
	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/engine/storage"
)

// WrapRows is Wrap for native elements that lie in pieces of one length, as
// those of a [][]float32 do. The pieces must fill the shape.
func WrapRows(pieces [][]byte, t dtype.Type, shape []int) (*Array, error) {
	switch {
	case len(pieces) == 0 || len(pieces[0]) == 0:
		return Wrap(nil, t, dtype.Native, shape)
	case len(pieces) == 1:
		return Wrap(pieces[0], t, dtype.Native, shape)
	}
	size := int64(len(pieces)) * int64(len(pieces[0]))
	return New(storage.New(rows{pieces: pieces}, size, scope.Default), Layout{DType: t, Order: dtype.Native, Shape: shape})
}

// rows is the backing that is several slices of one length.
type rows struct {
	storage.Stateless
	pieces [][]byte
}

func (r rows) Open(storage.Request) (storage.Pass, error) { return r, nil }

func (r rows) Traits() storage.Traits {
	return storage.Traits{Stored: int64(len(r.pieces)) * int64(len(r.pieces[0]))}
}

func (r rows) Fill(b []byte, offset int64) error {
	each := int64(len(r.pieces[0]))
	for len(b) > 0 {
		n := copy(b, r.pieces[offset/each][offset%each:])
		b = b[n:]
		offset += int64(n)
	}
	return nil
}
