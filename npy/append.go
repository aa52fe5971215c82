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
	"github.com/tensorio/tensorio/internal/compress"
	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/options"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/internal/file/atomicfile"
	"github.com/tensorio/tensorio/internal/file/sink"
	"github.com/tensorio/tensorio/internal/file/source"
	"github.com/tensorio/tensorio/internal/npyfile"
	"github.com/tensorio/tensorio/internal/tree/prepare"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
)

// Append adds rows to the array at path, along its first axis, or saves them
// there if the file is missing or empty. They are a tensor or Go slices, with
// the array's other dimensions and, unless [AllowConversion] is given, its dtype.
//
// Whenever the process dies, the file holds the array as it was before the
// call or after it. Other data after the array stays after it. A compressed
// file is refused, and so is its name. Appends to one file, from any process, take turns.
func Append(path string, rows any, opts ...codec.Option) error {
	if _, method := compress.CutExtension(path); method != nil {
		return fault.InFile(fault.Unsupported("rows cannot be appended to a file that is compressed with %s; "+
			"append to a plain .npy, and compress that when it is complete", method.Name), path)
	}
	sc := scope.New(opts)
	sc.UseFormat("npy")
	if err := sc.Check(options.Save); err != nil {
		return fault.InFile(err, path)
	}
	a, err := rowsOf(rows, path, sc)
	if err != nil {
		return fault.InFile(err, path)
	}
	if sc.FS != nil {
		return Save(path, (*tensor.Tensor)(a), opts...) // Save returns the error for a read-only fs.FS
	}
	target, unlock, err := lock(sc.Context, path)
	if err != nil {
		return fault.InFile(err, path)
	}
	defer unlock()
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) || err == nil && info.Mode().IsRegular() && info.Size() == 0 {
		return Save(path, (*tensor.Tensor)(a), opts...)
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
	after  int64 // the bytes of other data that follow it
}

// sector is the size that a disk writes atomically.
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
	reshaped := a.rows.DType() != a.old.DType() || !slices.Equal(shape[1:], a.old.Shape()[1:])
	if !ok || reshaped || a.after > 0 || a.shared || at%sector+int64(len(patch)) > sector || a.header.Fortran && len(shape) > 1 {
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
	a.end = a.header.Start + a.header.Size
	if _, err := npyfile.ReadHeader(io.NewSectionReader(a.file, a.end, info.Size()-a.end), a.scope); err == nil {
		return fault.Unsupported("another array follows the first at byte %d, and rows can be appended only to a file of one", a.end)
	}
	if !a.header.Appending() { // otherwise the rest is the rows of an interrupted append
		a.after = info.Size() - a.end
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
	shape, ok := joinedShape(old, rows)
	if !ok {
		return nil, fault.Shape("rows of shape %v do not continue an array of shape %v", rows, old)
	}
	t := a.old.DType()
	switch bothText := t.Kind() == dtype.Text && a.rows.DType().Kind() == dtype.Text; {
	case a.rows.DType() == t:
	case bothText && (old[0] == 0 || rows[0] == 0): // an empty []string has no width either
	default:
		if !options.Get[npyfile.Converting](&a.scope.Options) {
			return nil, fault.Type("the rows have the dtype %s, but the array has %s; to convert, give npy.AllowConversion", a.rows.DType(), t)
		}
		a.rows, err = a.rows.Convert(t)
	}
	return shape, err
}

// joinedShape returns the shape of old with rows after it. Where either has no rows, its
// other axes of length 0 match any length, since an empty [][]float32 has no width.
func joinedShape(old, rows []int) (shape []int, ok bool) {
	if len(old) != len(rows) || rows[0] > math.MaxInt-old[0] {
		return nil, false
	}
	shape = []int{old[0] + rows[0]}
	for i := 1; i < len(old); i++ {
		unknown := old[0] == 0 && old[i] == 0 || rows[0] == 0 && rows[i] == 0
		if old[i] != rows[i] && !unknown {
			return nil, false
		}
		shape = append(shape, max(old[i], rows[i]))
	}
	return shape, true
}

// extend writes the rows after the array, where readers ignore them, and then
// commits them with one small write to the header.
func (a *appender) extend(patch []byte, at int64) error {
	before := make([]byte, len(patch))
	if _, err := a.file.ReadAt(before, at); err != nil {
		return err
	}
	if err := a.writeRows(); err != nil {
		return errors.Join(err, a.dropRows())
	}
	_, err := a.file.WriteAt(patch, at)
	if err == nil {
		err = a.header.SetAppending(a.file, false)
	}
	if err == nil {
		err = a.sync()
	}
	if err != nil {
		if _, undoErr := a.file.WriteAt(before, at); undoErr != nil {
			return errors.Join(err, undoErr)
		}
		return errors.Join(err, a.dropRows())
	}
	return a.file.Close()
}

// dropRows undoes writeRows.
func (a *appender) dropRows() error {
	if err := a.file.Truncate(a.end); err != nil {
		return err
	}
	return a.header.SetAppending(a.file, false)
}

func (a *appender) writeRows() error {
	if err := a.header.SetAppending(a.file, true); err != nil {
		return err
	}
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

// rewrite replaces a file that cannot grow in place.
func (a *appender) rewrite(shape []int) error {
	header, err := npyfile.FormatHeader(a.rows.DType(), shape)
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
	if _, err := io.Copy(out, io.NewSectionReader(a.file, a.end, a.after)); err != nil {
		return err
	}
	if err := a.file.Close(); err != nil { // Windows replaces no open file
		return err
	}
	return out.Commit()
}
