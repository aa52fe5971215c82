package source

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/options"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/internal/engine/storage"
	"github.com/tensorio/tensorio/internal/tree/metadata"
	"github.com/tensorio/tensorio/internal/tree/prepare"
	"github.com/tensorio/tensorio/internal/tree/stored"
	"github.com/tensorio/tensorio/internal/tree/walk"
	"github.com/tensorio/tensorio/tensor"
)

// Decode returns the tree of an input, with its tensors unread.
type Decode func(*Source) (any, error)

// File is an input that has been decoded and is still open. It is the inside of codec.File.
type File struct {
	root     any
	metadata metadata.Table
	source   *Source
}

// Open decodes an input, and leaves it open.
func Open(in Input, sc *scope.Scope, decode Decode) (*File, error) {
	return open(in, sc, decode, false)
}

// Load decodes an input, reads all its tensors into memory and closes it.
func Load(in Input, sc *scope.Scope, decode Decode) (any, error) {
	f, err := open(in, sc, decode, true)
	if err != nil {
		return nil, err
	}
	defer f.Close() // in case the caller's code panics
	err = f.Finish(f.source.load.tracker.Stop())
	if closeErr := f.Close(); err == nil {
		err = closeErr
	}
	if err != nil {
		return nil, fault.InFile(err, f.source.name)
	}
	return f.root, nil
}

func open(in Input, sc *scope.Scope, decode Decode, eager bool) (*File, error) {
	s := &Source{scope: sc, load: newLoad(eager), metadata: new(metadata.Table)}
	s.tracker = &s.load.tracker
	sc.Unverified = new(sync.Map)
	f := &File{source: s}
	sc.Use(options.KnownGlobalsOnly) // every decoder that meets a global reports it
	sc.Use(options.Stored)           // a file that has no convention gives what it stores anyway
	err := sc.Canceled()
	if attachErr := in(s); err == nil { // also after an error, for the name
		err = attachErr
	}
	if err == nil {
		f.root, err = decode(s)
		err = s.load.checkVersions(sc, err)
		f.metadata = s.metadata.Attach(f.root)
		s.armGuard()
	}
	if err == nil && stored.FindCodes(f.root) != "" {
		stored.NoteCodes(sc)
	}
	if err == nil {
		err = cmp.Or(sc.CheckAlloc(0), prepare.CheckLoad(f.root, sc))
	}
	if arrays := s.load.tracker.Stop(); err == nil && !slices.ContainsFunc(arrays, isUnread) {
		err = f.VerifyRead() // the tree already has all its values
	}
	if err != nil {
		err = s.Explain(err, nil)
		_ = s.load.close() // err says more
		return nil, fault.InFile(err, s.name)
	}
	return f, nil
}

func isUnread(a *array.Array) bool { return a.Storage() != nil && !a.Storage().IsMemory() }

// Empty returns a file with no input and no tree.
func Empty() *File { return &File{source: &Source{scope: scope.Default, load: newLoad(false)}} }

// Root returns the tree.
func (f *File) Root() any { return f.root }

// Metadata returns the file's metadata.
func (f *File) Metadata() metadata.Table { return f.metadata }

// HasMore reports whether NoteMore was called.
func (f *File) HasMore() bool { return f.source.load.more.Load() }

// Format returns the name that NoteFormat was given.
func (f *File) Format() string { return *cmp.Or(f.source.load.format.Load(), new("")) }

// Source returns the input.
func (f *File) Source() *Source { return f.source }

// Finish brings some of f's arrays into memory, and does the other reads in the
// same batch. From then on the context and the progress of the load no longer apply.
func (f *File) Finish(arrays []*array.Array, others ...array.Read) error {
	for _, a := range arrays {
		if a := a.Resolve(); a.Err() != nil && !a.IsMeta() {
			return a.Err()
		}
	}
	err := array.Load(arrays, others...)
	if checked := f.source.load.checked; checked != nil {
		err = cmp.Or(checked(), err) // a change is the cause of a failed read
	}
	if err != nil {
		return err
	}
	if err := f.VerifyRead(); err != nil {
		return err
	}
	if err := f.source.guard.check(); err != nil {
		return err
	}
	sc := f.source.scope
	for _, inner := range f.source.load.innerScopes {
		inner.Options = sc.Options
		inner.Detach()
	}
	sc.Detach()
	return nil
}

// VerifyRead verifies the checksum of each archive member that has been read only in part.
func (f *File) VerifyRead() error {
	return fault.InFile(storage.VerifyRead(f.source.scope), f.source.name)
}

// Close closes all that the load opened. A second call does nothing.
func (f *File) Close() error { return fault.InFile(f.source.load.close(), f.source.name) }

// ArraysOf returns the arrays that some values of f's tree may hold. A value of a
// user's type is opaque: one from a codec may hold any array, and one from a pickle
// class any array that a class was given, or that is not in the tree.
func (f *File) ArraysOf(values []any) []*array.Array {
	arrays, opaque := walk.Reachable(values)
	if !opaque {
		return arrays
	}
	l := f.source.load
	if !l.usesClasses.Load() {
		return slices.Concat(arrays, l.tracker.Stop())
	}
	all, _ := walk.Reachable([]any{f.root})
	inTree := make(map[*array.Array]bool, len(all))
	for _, a := range all {
		inTree[a] = true
	}
	for _, a := range l.tracker.Stop() {
		if !inTree[a] {
			arrays = append(arrays, a)
		}
	}
	return slices.Concat(arrays, l.lent)
}

// load is what a source shares with its siblings and with what it wraps.
type load struct {
	eager   bool
	tracker array.Tracker
	ctx     context.Context // ends, with errClosed as its cause, when closing begins
	cancel  context.CancelCauseFunc
	checked func() error // waits for startCheck, or is nil

	format      atomic.Pointer[string]
	modelFolder atomic.Pointer[Source]
	more        atomic.Bool
	usesClasses atomic.Bool

	later sync.Mutex // see Later

	mu          sync.Mutex
	lent        []*array.Array
	innerScopes []*scope.Scope
	closers     []io.Closer
	decoded     bool
	unchecked   map[string]*version // by path, to be checked when the decoding ends
}

func newLoad(eager bool) *load {
	l := &load{eager: eager}
	l.ctx, l.cancel = context.WithCancelCause(context.Background())
	return l
}

// finishes reports whether File.Finish will end the load.
func (l *load) finishes(sc *scope.Scope) bool {
	return l.eager || bool(options.Get[options.ReadsAtOnce](&sc.Options))
}

// TrackTensor returns a finished array as a tensor for the tree. Every tensor
// that a decoder returns goes through it, so that Load can read them all
// together. Intermediate arrays do not.
//
// It is also where a tensor is counted in the budget. If that is used up, the
// next array, the next reservation or the end of the decoding fails.
func (s *Source) TrackTensor(a *array.Array) *tensor.Tensor {
	if !a.Tracked() {
		_ = s.scope.Reserve(a.Footprint())
	}
	s.tracker.Track(a)
	return (*tensor.Tensor)(a)
}

// NoteClass says that a caller's class makes some of the tree's values.
func (s *Source) NoteClass() { s.load.usesClasses.Store(true) }

// Try calls decode and, if that fails, forgets the tensors and the metadata that it made.
func (s *Source) Try(decode Decode) (any, error) {
	outer, before := s.tracker, *s.metadata
	s.tracker = new(array.Tracker)
	tree, err := decode(s)
	made := s.tracker.Stop()
	s.tracker = outer
	if err != nil {
		*s.metadata = before
		return nil, err
	}
	for _, a := range made {
		outer.Track(a)
	}
	return tree, nil
}

// related returns a source with no input yet, in the same load as s.
func (s *Source) related(name string) *Source {
	return &Source{name: name, scope: s.scope, load: s.load, tracker: s.tracker, metadata: s.metadata}
}

// LendTensor is TrackTensor for a tensor that a caller's class is given.
func (s *Source) LendTensor(a *array.Array) *tensor.Tensor {
	s.load.mu.Lock()
	defer s.load.mu.Unlock()
	s.load.lent = append(s.load.lent, a)
	return s.TrackTensor(a)
}

var errClosed = fault.New(fs.ErrClosed, "the file is closed; read tensors before Close, or use Load")

// closeLater has the end of the load close the closers, the last first. If the load has ended, it closes them itself.
func (l *load) closeLater(closers ...io.Closer) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.ctx.Err() != nil {
		return errors.Join(errClosed, closeAll(closers))
	}
	l.closers = append(l.closers, closers...)
	return nil
}

func (l *load) close() error {
	l.cancel(errClosed) // ends the remote reads, for which the closers wait
	l.mu.Lock()
	defer l.mu.Unlock()
	closers := l.closers
	l.closers = nil
	return closeAll(closers)
}

func closeAll(closers []io.Closer) error {
	var errs []error
	for _, c := range slices.Backward(closers) {
		errs = append(errs, c.Close())
	}
	return errors.Join(errs...)
}
