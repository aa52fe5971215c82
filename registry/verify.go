package registry

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"slices"
	"sync"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/options"
	"github.com/tensorio/tensorio/internal/core/saturate"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/internal/file/source"
	"github.com/tensorio/tensorio/internal/tree/walk"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
)

// Verification is what [Verify] found.
type Verification struct {
	// Errors has all that is wrong. Notes has what could not be checked
	// and fails nothing: metadata that a server refuses.
	Errors, Notes []error
	// Undecoded, if not nil, is why the model's weights cannot be decoded, such as a method of
	// quantization that is unknown. It fails nothing: the rest is as with [codec.Stored].
	Undecoded error
	// Tensors and Bytes count the first value or the folder's model or, if that has no
	// tensor, the other files. Tied counts the further paths that lead to those tensors.
	// A quantized weight counts as one tensor, of the bytes that are stored.
	Tensors, Tied, Bytes int64
	// Checksums counts the members of zip archives that were checked.
	Checksums int64
	// Globals has the Python classes and functions that are named. One is
	// true if it is understood; see [codec.OnGlobal].
	Globals map[nested.Global]bool
	// OtherFiles and Unchecked name the files beside a folder's or an archive's model.
	// Unchecked omits those that a format read as parts of a model, such as its chunks.
	OtherFiles, Unchecked []string
	// HasMore and Ignored are what the methods of [codec.File] return.
	HasMore bool
	Ignored []string
}

// Verify reads every tensor of every value of the file at path, checks the checksums of the
// archives that it consists of, and lists its Python globals. The error joins the result's Errors.
//
// In a folder or an archive it also checks each other file that Python might load, subfolders
// too: one whose name or content is of a binary format, a pickle under any name, and YAML
// that has a tag. With [codec.Member], it checks only that member.
func Verify(path string, opts ...codec.Option) (*Verification, error) {
	return standard().Verify(path, opts...)
}

// VerifyReaderAt is [Verify] for the size bytes of r.
func VerifyReaderAt(r io.ReaderAt, size int64, opts ...codec.Option) (*Verification, error) {
	return standard().VerifyReaderAt(r, size, opts...)
}

// Verify is [Verify] with r's formats.
func (r *Registry) Verify(path string, opts ...codec.Option) (*Verification, error) {
	return verify(opts, func(opts ...codec.Option) (*codec.File, error) { return r.Open(path, opts...) })
}

// VerifyReaderAt is [VerifyReaderAt] with r's formats.
func (r *Registry) VerifyReaderAt(input io.ReaderAt, size int64, opts ...codec.Option) (*Verification, error) {
	return verify(opts, func(opts ...codec.Option) (*codec.File, error) { return r.OpenReaderAt(input, size, opts...) })
}

// verifier is the state of one Verify.
type verifier struct {
	*Verification
	scope    *scope.Scope
	progress progress
	zips     zips
	parts    sync.Map   // the cleaned names of the files that decoders opened
	mu       sync.Mutex // guards Globals, since shards open in parallel
}

func verify(opts []codec.Option, open func(...codec.Option) (*codec.File, error)) (*Verification, error) {
	found := verifyOnce(opts, open)
	if at := slices.IndexFunc(found.Errors, needsStored); at >= 0 {
		why := found.Errors[at]
		found = verifyOnce(append(slices.Clip(opts), codec.Stored()), open)
		found.Undecoded = why
	}
	return found, errors.Join(found.Errors...)
}

// needsStored reports whether err is about a sound model that only codec.Stored can open.
func needsStored(err error) bool {
	return errors.Is(err, errors.ErrUnsupported) && errors.Is(err, fault.Cure(options.Stored.Name))
}

func verifyOnce(opts []codec.Option, open func(...codec.Option) (*codec.File, error)) *Verification {
	v := &verifier{Verification: &Verification{Globals: map[nested.Global]bool{}}, scope: scope.New(opts)}
	v.progress.report = v.scope.Progress
	opts = slices.Concat([]codec.Option{codec.OnGlobal(v.addGlobal)}, opts,
		[]codec.Option{AllShards(), codec.OnZip(v.zips.add), codec.Progress(v.progress.update)},
		[]codec.Option{options.Set(func(on *source.OnSibling) { *on = v.addPart })})
	v.addError(v.checkAll(opts, open))
	v.Unchecked = slices.DeleteFunc(v.Unchecked, v.isPart) // only now, since a chunk's file is opened when it is read
	return v.Verification
}

func (v *verifier) addPart(name string) { v.parts.Store(filepath.Clean(name), true) }

func (v *verifier) isPart(name string) bool {
	_, ok := v.parts.Load(filepath.Clean(name))
	return ok
}

func (v *verifier) addGlobal(g nested.Global, understood bool) error {
	v.mu.Lock()
	defer v.mu.Unlock()
	before, seen := v.Globals[g]
	v.Globals[g] = understood && (before || !seen)
	return nil
}

func (v *verifier) addError(err error) {
	if err != nil {
		v.Errors = append(v.Errors, err)
	}
}

func (v *verifier) checkAll(opts []codec.Option, open func(...codec.Option) (*codec.File, error)) error {
	var ofOthers Verification
	f, err := open(append(opts, OtherFiles(func(name string, f *codec.File, err error) {
		if f == nil && err == nil {
			v.Unchecked = append(v.Unchecked, name)
			return
		}
		v.OtherFiles = append(v.OtherFiles, name)
		var tensors []namedTensor
		if err == nil {
			tensors, err = listTensors(f, &ofOthers)
		}
		if err == nil {
			v.checkFile(f, tensors)
		}
		v.addError(fault.InFile(err, name))
	}))...)
	if err != nil {
		return err
	}
	defer f.Close() // it is only read
	v.HasMore, v.Ignored = f.HasMore(), f.Ignored()
	tensors, err := listTensors(f, v.Verification)
	if err == nil && v.HasMore {
		f, err = open(append(opts, codec.AllValues())...)
		if err != nil {
			return fmt.Errorf("after the first value: %w", err)
		}
		defer f.Close()
		tensors, err = listTensors(f, new(Verification))
	}
	if err != nil {
		return err
	}
	if len(tensors) == 0 {
		v.Tensors, v.Tied, v.Bytes = ofOthers.Tensors, ofOthers.Tied, ofOthers.Bytes
	}
	v.checkFile(f, tensors)
	return nil
}

// checkFile reads f's tensors and metadata, and the archives that were opened since the last call.
func (v *verifier) checkFile(f *codec.File, tensors []namedTensor) {
	before := len(v.Errors)
	for _, t := range tensors {
		v.progress.expect(storedBytes(t.Tensor))
	}
	for _, t := range tensors {
		v.addError(fault.InFile(fault.AtKey(readTensor(t.Tensor), t.path), f.Name()))
		v.progress.advance(storedBytes(t.Tensor))
		if v.scope.Canceled() != nil && len(v.Errors) > before {
			return
		}
	}
	// Some object stores refuse a file that does not exist.
	if _, err := f.Metadata(); v.scope.FS != nil && errors.Is(err, fs.ErrPermission) {
		v.Notes = append(v.Notes, err)
	} else {
		v.addError(fault.InFile(err, f.Name()))
	}
	zips := v.zips.take()
	if len(v.Errors) > before { // a member's checksum would report the same damage again
		return
	}
	for _, z := range zips {
		checked, err := z.check(v.scope, &v.progress)
		v.Checksums += checked
		if !errors.Is(err, fs.ErrClosed) { // as is a folder's file that turned out to be of no format
			v.addError(fault.InFile(err, cmp.Or(z.name, f.Name())))
		}
	}
}

type namedTensor struct {
	path string
	*tensor.Tensor
}

// listTensors returns each of f's tensors once, and counts those that have a path.
func listTensors(f *codec.File, counts *Verification) (tensors []namedTensor, err error) {
	seen := map[any]bool{}
	add := func(path string, t *tensor.Tensor) (isNew bool) {
		id := any((*array.Array)(t).Resolve())
		if t.Err() == nil {
			id = t.Identity()
		}
		if seen[id] {
			return false
		}
		seen[id] = true
		tensors = append(tensors, namedTensor{path, t})
		return true
	}
	err = f.WalkAll(func(path string, leaf any, _ bool) error {
		t, ok := leaf.(*tensor.Tensor)
		if !ok {
			return nil
		}
		switch isNew := add(path, t); {
		case t.Err() != nil:
		case isNew || t.Len() == 0:
			counts.Tensors++
			counts.Bytes = saturate.Add(counts.Bytes, storedBytes(t))
		default:
			counts.Tied++
		}
		return nil //nolint:nilerr // a tensor's error is reported when it is read
	})
	walk.Once(f.Root(), func(v any) {
		if t, ok := v.(*tensor.Tensor); ok {
			add("", t)
		}
	})
	return tensors, err
}

// storedParts returns the tensors that hold t's data.
func storedParts(t *tensor.Tensor) []*tensor.Tensor {
	if form := t.Stored(); form != nil {
		var parts []*tensor.Tensor
		for _, part := range form.Parts {
			parts = append(parts, part.Tensor)
		}
		return parts
	}
	parts, sparse := t.Sparse()
	switch {
	case t.IsMeta():
		return nil
	case !sparse:
		return []*tensor.Tensor{t}
	case parts.Layout == tensor.COO:
		return []*tensor.Tensor{parts.Indices, parts.Values}
	}
	return []*tensor.Tensor{parts.Pointers, parts.Indices, parts.Values}
}

func storedBytes(t *tensor.Tensor) (size int64) {
	for _, part := range storedParts(t) {
		size = saturate.Add(size, (*array.Array)(part).Resolve().Size())
	}
	return size
}

// readTensor reads all that t consists of.
func readTensor(t *tensor.Tensor) error {
	const maxDenseElements = 1 << 23
	if err := t.Err(); err != nil || t.IsMeta() {
		return err
	}
	parts := storedParts(t)
	if q, ok := t.Quantized(); ok {
		parts = append(parts, q.Scales, q.ZeroPoints)
	} else if _, sparse := t.Sparse(); sparse && t.Len() <= maxDenseElements {
		parts = append(parts, t) // making it dense checks its indexes
	} else if t.Stored() != nil && t.Len() > 0 {
		parts = append(parts, firstElement(t)) // any decoding checks the indexes of the groups
	}
	for _, part := range parts {
		if _, err := part.WriteTo(io.Discard); err != nil {
			return err
		}
	}
	return nil
}

// firstElement returns a view of the first element of t, which must have one.
func firstElement(t *tensor.Tensor) *tensor.Tensor {
	for axis := range t.Shape() {
		t, _ = t.Slice(axis, 0, 1)
	}
	return t
}

// progress reports a series of reads as one.
type progress struct {
	report      func(done, total int64) // may be nil
	done, total int64
}

func (p *progress) expect(bytes int64)  { p.total = saturate.Add(p.total, bytes) }
func (p *progress) advance(bytes int64) { p.done = saturate.Add(p.done, bytes) }

// update is the codec.Progress of the read that is under way.
func (p *progress) update(done, _ int64) {
	if p.report != nil {
		p.report(min(saturate.Add(p.done, done), p.total), p.total)
	}
}
