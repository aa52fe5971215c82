package hdf5file

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"sync"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/core/budget"
	"github.com/tensorio/tensorio/tensor"
)

// sourceSet holds the sources that the virtual datasets of one file have opened, at any depth.
// It parses even that file again, since the first parse has ended by then.
type sourceSet struct {
	mu       sync.Mutex
	files    map[string]*File // by path
	datasets map[*Object]*source
	mappings int64 // of all those datasets
}

// source is a dataset that a mapping names.
type source struct {
	*Dataset
	tensor *tensor.Tensor
	err    error

	depth    int   // of the virtual datasets from this one down
	expanded int64 // their mappings, with those of a shared one counted each time
}

// selected returns the elements that m takes from its source, as d's dtype.
func (d *Dataset) selected(m mapping) (*tensor.Tensor, error) {
	set := d.file.sources
	set.mu.Lock()
	defer set.mu.Unlock()
	s, err := set.open(d.file, m, 1)
	var t *tensor.Tensor
	if err == nil {
		t, err = s.view(m, d)
	}
	if err != nil {
		return nil, fmt.Errorf("its source %.200q in the file %.200q: %w", m.dataset, m.file, asDamaged(err))
	}
	return t, nil
}

// view returns what m takes from s for the dataset d.
func (s *source) view(m mapping, d *Dataset) (*tensor.Tensor, error) {
	from, inside := m.from.in(s.Shape)
	switch {
	case !slices.Equal(s.Type.axes, d.Type.axes):
		return nil, unsupported("its elements are arrays of the shape %v, not %v", s.Type.axes, d.Type.axes)
	case !inside || from.len() != m.to[:len(d.Shape)].len():
		return nil, damaged("it has the shape %v, which does not fit the mapping", s.Shape)
	}
	t, err := s.tensor.Convert(d.Type.DType)
	if err != nil {
		return nil, unsupported("its elements are %s, not %s", s.Type.DType, d.Type.DType)
	}
	for k := 0; k < len(from) && err == nil; k++ {
		t, err = d.file.takeSpan(t, k, from[k])
	}
	return t, cmp.Or(err, d.file.budget.CountTensor(len(from)))
}

func (f *File) takeSpan(t *tensor.Tensor, axis int, s span) (*tensor.Tensor, error) {
	const indexSize = 8
	if s.count > 1 && s.block > 1 {
		if err := f.Reserve(times(s.len(), 2*indexSize)); err != nil { // Take copies them
			return nil, err
		}
		indexes := make([]int, s.len())
		for i := range indexes {
			indexes[i] = int(s.at(int64(i)))
		}
		return t.Take(axis, indexes)
	}
	t, err := t.Slice(axis, int(s.start), int(s.end()))
	if err != nil || s.count == 1 {
		return t, err
	}
	return t.Step(axis, int(s.stride))
}

// open returns the source of a mapping in f, which is depth virtual datasets down.
func (set *sourceSet) open(f *File, m mapping, depth int) (*source, error) {
	o, err := set.object(f, m)
	if err := cmp.Or(err, f.budget.CheckDepth(depth)); err != nil {
		return nil, err
	}
	s := set.datasets[o]
	if s == nil {
		s = &source{err: damaged("virtual datasets are each other's sources, in a cycle")} // until it is open
		set.datasets[o] = s
		s.err = set.load(s, o, ErrorPath("", m.dataset), depth)
	}
	return s, cmp.Or(s.err, f.budget.CheckDepth(depth+s.depth))
}

// load reads o into s. If it is virtual too, it opens all its sources, so that no read can meet a cycle.
func (set *sourceSet) load(s *source, o *Object, path string, depth int) (err error) {
	if s.Dataset, err = o.Dataset(path); err != nil {
		return err
	}
	if !s.IsTensor() {
		return unsupported("the source %.200q is null, or holds references or variable-length items", path)
	}
	if s.tensor, err = s.elements(); err != nil {
		return err
	}
	set.mappings += int64(len(s.mappings))
	for _, m := range s.mappings {
		inner, err := set.open(o.file, m, depth+1)
		if err != nil {
			return err
		}
		s.depth = max(s.depth, inner.depth+1)
		s.expanded = plus(s.expanded, plus(inner.expanded, 1))
	}
	return o.file.budget.CheckCopies(times(s.expanded, budget.Item), set.mappings*budget.Item)
}

// object returns the dataset that a mapping in f names.
func (set *sourceSet) object(f *File, m mapping) (*Object, error) {
	holder, err := set.file(f, m.file)
	if err != nil {
		return nil, err
	}
	root, err := holder.Root()
	if err != nil {
		return nil, err
	}
	o, err := root.Child(m.dataset)
	if err == nil && (o == nil || o.IsGroup() || o.IsDatatype()) {
		err = codec.Errorf(fs.ErrNotExist, "there is no dataset %.200q", m.dataset)
	}
	return o, err
}

func (set *sourceSet) file(f *File, name string) (_ *File, err error) {
	src := f.src
	if name != thisFile {
		if src, err = sibling(src, name); err != nil {
			return nil, err
		}
	}
	path := filepath.Clean(src.Name())
	if known := set.files[path]; known != nil {
		return known, nil
	}
	if src.IsFolder() {
		return nil, damaged("%.200q is a folder", name)
	}
	opened, err := Open(src)
	if err != nil {
		return nil, err
	}
	opened.sources = set
	set.files[path] = opened
	return opened, f.budget.CheckMembers(int64(len(set.files)))
}

// sibling opens a file in the folder of src. h5py stores a source's path as it was typed, so
// this also takes one that leads into that folder from the root or from the working directory.
func sibling(src *codec.Source, name string) (*codec.Source, error) {
	found, err := src.Sibling(name)
	if err == nil || filepath.IsLocal(name) && !errors.Is(err, fs.ErrNotExist) || !src.IsLocal() {
		return found, err
	}
	folder, _ := filepath.Abs(filepath.Dir(src.Name())) // if either fails, so does Rel
	path, _ := filepath.Abs(name)
	if inside, failed := filepath.Rel(folder, path); failed == nil && filepath.IsLocal(inside) {
		return src.Sibling(filepath.ToSlash(inside))
	}
	return nil, err
}
