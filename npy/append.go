package npy

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/options"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/internal/file/atomicfile"
	"github.com/tensorio/tensorio/internal/file/sink"
	"github.com/tensorio/tensorio/internal/file/source"
	"github.com/tensorio/tensorio/internal/npyfile"
	"github.com/tensorio/tensorio/internal/tree/bridge"
	"github.com/tensorio/tensorio/internal/tree/prepare"
	"github.com/tensorio/tensorio/nested"
)

// Append adds rows to the array at path, along its first axis, or saves them
// there if the file is missing or empty. They are a tensor or Go slices, with
// the array's other dimensions and, unless [AllowConversion] is given, its dtype.
//
// Whenever the process dies, the file holds the array as it was before the
// call or after it. Appends to one file, from any process, take turns.
func Append(path string, rows any, opts ...codec.Option) error {
	sc := scope.New(opts)
	a, err := rowsOf(rows, path, sc)
	if err != nil {
		return fault.InFile(err, path)
	}
	if sc.FS != nil {
		return Save(path, bridge.Tensor(a), opts...) // which says why not
	}
	target, unlock, err := lock(sc.Context, path)
	if err != nil {
		return fault.InFile(err, path)
	}
	defer unlock()
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) || err == nil && info.Mode().IsRegular() && info.Size() == 0 {
		return Save(path, bridge.Tensor(a), opts...)
	}
	_, notLink := os.Readlink(target)
	f, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	defer f.Close() // a commit has synced or replaced it
	return fault.InFile((&appender{file: f, scope: sc, rows: a, shared: notLink == nil}).run(), path)
}

// lock locks the file that path leads to, whose folder it makes.
func lock(ctx context.Context, path string) (target string, unlock func(), err error) {
	target, err = atomicfile.Target(path)
	if err != nil {
		return "", nil, err
	}
	if folder, _ := filepath.Split(target); folder != "" {
		if err := os.MkdirAll(folder, 0o777); err != nil {
			return "", nil, err
		}
	}
	unlock, err = atomicfile.Lock(ctx, target)
	return target, unlock, err
}

func rowsOf(v any, path string, sc *scope.Scope) (*array.Array, error) {
	tree, _, err := prepare.Tree(v, sc, prepare.RulesFor(Codec{}, path, Codec{}.Traits().TypedScalars, sc))
	if err != nil {
		return nil, err
	}
	a, err := npyfile.ArrayOf(tree, sc)
	switch {
	case err != nil:
		return nil, err
	case a == nil:
		return nil, fault.Type("rows must be of one length and one dtype, but got %s", nested.Describe(tree))
	case len(a.Shape()) == 0:
		return nil, fault.Shape("a scalar has no rows; put it in a slice")
	}
	return a, nil
}

// appender adds rows to one existing file.
type appender struct {
	file   *os.File
	scope  *scope.Scope
	rows   *array.Array
	shared bool // the file is a blob that other snapshots may have, so it must not change

	header *npyfile.Header
	old    *array.Array
	end    int64 // of the old data
}

// sector is what a disk writes wholly or not at all.
const sector = 512

func (a *appender) run() error {
	if err := a.open(); err != nil {
		return err
	}
	shape, err := a.fit()
	if err != nil || a.rows.Shape()[0] == 0 {
		return err
	}
	patch, at, ok := a.header.Patch(shape[0])
	if !ok || a.shared || at%sector+int64(len(patch)) > sector || a.header.Fortran && len(shape) > 1 {
		return a.rewrite(shape)
	}
	return a.extend(patch, at)
}

func (a *appender) open() error {
	info, err := a.file.Stat()
	if err != nil {
		return err
	}
	if !info.Mode().IsRegular() {
		return errors.New("rows can be appended only to a regular file")
	}
	// Closing a.file is all that this open needs.
	if _, err := source.Open(source.ReaderAt(a.file, info.Size()), a.scope.Detached(), a.decode); err != nil {
		return err
	}
	// Other bytes after the array are what an interrupted append left.
	a.end = a.header.Start + a.header.Size
	if _, err := npyfile.ReadHeader(io.NewSectionReader(a.file, a.end, info.Size()-a.end), a.scope); err == nil {
		return fault.Unsupported("another array follows the first at byte %d, and new rows would overwrite it", a.end)
	}
	return nil
}

func (a *appender) decode(in *source.Source) (any, error) {
	header, whole, err := headerOf(in)
	if err != nil {
		return nil, err
	}
	a.header = header
	a.old, err = header.Array(whole)
	return nil, err
}

// fit gives the rows the file's dtype, and returns the shape that the file will have.
func (a *appender) fit() (shape []int, err error) {
	old, rows := a.old.Shape(), a.rows.Shape()
	if len(old) == 0 || !slices.Equal(old[1:], rows[1:]) || rows[0] > math.MaxInt-old[0] {
		return nil, fault.Shape("rows of shape %v do not continue an array of shape %v", rows, old)
	}
	if t := a.old.DType(); a.rows.DType() != t {
		if !options.Get[npyfile.Converting](&a.scope.Options) {
			return nil, fault.Type("the rows have the dtype %s, but the array has %s; to convert, give npy.AllowConversion", a.rows.DType(), t)
		}
		a.rows, err = a.rows.Convert(t)
	}
	return append([]int{old[0] + rows[0]}, old[1:]...), err
}

// extend writes the rows where readers ignore them, and then makes them count
// with one small write to the header.
func (a *appender) extend(patch []byte, at int64) error {
	before := make([]byte, len(patch))
	if _, err := a.file.ReadAt(before, at); err != nil {
		return err
	}
	if err := a.writeRows(); err != nil {
		return errors.Join(err, a.file.Truncate(a.end))
	}
	_, err := a.file.WriteAt(patch, at)
	if err == nil {
		err = a.sync()
	}
	if err != nil {
		if _, undoErr := a.file.WriteAt(before, at); undoErr != nil {
			return errors.Join(err, undoErr)
		}
		return errors.Join(err, a.file.Truncate(a.end))
	}
	return a.file.Close()
}

func (a *appender) writeRows() error {
	if err := a.file.Truncate(a.end); err != nil {
		return err
	}
	out := sink.New(io.NewOffsetWriter(a.file, a.end), a.scope)
	out.SetMeter(a.scope.NewMeter(a.rows.Size()))
	if err := out.Stream(out, a.rows, a.header.Order); err != nil {
		return err
	}
	if err := out.Commit(); err != nil {
		return err
	}
	if err := a.sync(); err != nil {
		return err
	}
	return a.scope.Canceled()
}

func (a *appender) sync() error {
	if a.scope.NoSync {
		return nil
	}
	return atomicfile.Sync(a.file)
}

// rewrite replaces a file that cannot grow in place with one that can.
func (a *appender) rewrite(shape []int) error {
	header, err := npyfile.FormatHeader(a.old.DType(), shape)
	if err != nil {
		return err
	}
	out, err := sink.Create(a.file.Name(), a.scope)
	if err != nil {
		return err
	}
	defer out.Abort()
	out.SetMeter(a.scope.NewMeter(a.old.Size() + a.rows.Size()))
	_, _ = out.Write(header) // Commit returns the error
	for _, part := range []*array.Array{a.old, a.rows} {
		if err := out.Stream(out, part, dtype.LittleEndian); err != nil {
			return err
		}
	}
	if err := a.file.Close(); err != nil { // Windows replaces no open file
		return err
	}
	return out.Commit()
}
