package tensor

import (
	"slices"

	"github.com/tensorio/tensorio/internal/engine/array"
)

// Layout is a way of storing a sparse tensor.
type Layout string

// PyTorch's layouts. MATLAB's sparse matrices are CSC.
const (
	COO Layout = "coo" // coordinates
	CSR Layout = "csr" // compressed rows
	CSC Layout = "csc" // compressed columns
	BSR Layout = "bsr" // compressed rows of blocks
	BSC Layout = "bsc" // compressed columns of blocks
)

// Sparse holds the parts of a sparse tensor, shaped as in PyTorch. Indexes
// count from 0, and values at one index add up.
type Sparse struct {
	Layout Layout
	// Pointers says where each row (or column) starts among the entries, and
	// then where the last ends. COO has none.
	Pointers *Tensor
	// Indices has each entry's column (or row). For COO it has a row for each
	// indexed axis.
	Indices *Tensor
	// Values has each entry's element, or its block, or its dense trailing axes.
	Values *Tensor
}

// NewSparse returns the sparse tensor with the given parts and dense shape.
func NewSparse(parts Sparse, shape ...int) (*Tensor, error) {
	s := array.Sparse{Layout: array.SparseLayout(parts.Layout), Indices: parts.Indices.array(), Values: parts.Values.array()}
	if parts.Layout != COO {
		s.Pointers = parts.Pointers.array()
	}
	return wrap(array.NewSparse(s, slices.Clone(shape)))
}

// Sparse returns t's parts, if t is sparse. Reads and views of a sparse tensor
// work on its dense form.
func (t *Tensor) Sparse() (parts Sparse, ok bool) {
	s := t.array().Sparse()
	if s == nil {
		return Sparse{}, false
	}
	return Sparse{Layout(s.Layout), (*Tensor)(s.Pointers), (*Tensor)(s.Indices), (*Tensor)(s.Values)}, true
}

// Dense returns the dense form of a sparse tensor, and any other tensor itself.
// It reads nothing.
func (t *Tensor) Dense() *Tensor {
	if a := t.array(); a.Sparse() != nil {
		return (*Tensor)(a.Dense())
	}
	return t
}
