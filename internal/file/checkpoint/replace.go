package checkpoint

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/origin"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/file/atomicfile"
)

// Finder returns the names of older files that a save replaces, in the order in
// which to remove them, or the reason to refuse the save.
type Finder func(from *origin.Origin) ([]string, error)

// Replacement is what one save replaces: the file at Path, and what the finders find beside it.
type Replacement struct {
	Path    string
	Finders []Finder
	Scope   *scope.Scope
}

func (r *Replacement) folder() string {
	folder, _ := filepath.Split(r.Path)
	return folder
}

// Check returns the mode of the save's new files, or why it must not be made.
func (r *Replacement) Check() (atomicfile.Mode, error) {
	old, err := r.older()
	mode := atomicfile.Mode{Limit: r.Scope.Origin.Perm()}
	if len(old) == 0 {
		return mode, err
	}
	mode.Inherited = fs.ModePerm
	for _, name := range old {
		if info, err := os.Stat(r.folder() + name); err == nil {
			mode.Inherited &= info.Mode()
		}
	}
	mode.Limit &= mode.Inherited
	mode.Inherited &^= 0o111
	return mode, nil
}

func (r *Replacement) older() (old []string, err error) {
	from := r.Scope.Origin
	for _, find := range r.Finders {
		found, err := find(from)
		if err != nil {
			return nil, err
		}
		old = append(old, found...)
	}
	if from.Loads() == 0 {
		return old, nil
	}
	for _, name := range append([]string{filepath.Base(r.Path)}, old...) {
		if info, err := os.Stat(r.folder() + name); err == nil {
			if lost, _ := from.Loss(info); lost != "" {
				return nil, errLoss(name, lost)
			}
		}
	}
	return old, nil
}

// IsSource reports whether a save takes values from the file at path.
func IsSource(from *origin.Origin, path string) bool {
	info, err := os.Stat(path)
	if err != nil {
		return false
	}
	_, isSource := from.Loss(info)
	return isSource
}

func errLoss(name, lost string) error {
	return fault.New(fs.ErrExist, "the save would replace its own source, %s, and lose %s; save under another name", fault.Quote(name), lost)
}

// Commit has install put the new files in place and return their names, and
// then removes the older ones. Other saves in the folder wait meanwhile, unless
// this one is a single rename.
func (r *Replacement) Commit(several bool, install func() (names []string, err error)) error {
	old, err := r.older()
	if err == nil && (several || len(old) > 0) {
		unlock, lockErr := atomicfile.LockFolder(r.Scope.Context, r.folder())
		if lockErr != nil {
			return lockErr
		}
		defer unlock()
		old, err = r.older() // another save may have come first
	}
	if err != nil {
		return err
	}
	written, err := install()
	if err != nil {
		return err
	}
	for _, name := range old {
		if slices.Contains(written, name) || leadsTo(r.folder()+written[len(written)-1], r.folder()+name) {
			continue
		}
		if err := os.Remove(r.folder() + name); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("the new checkpoint is saved, but a file of the older one stays: %w", err)
		}
	}
	return nil
}

// leadsTo reports whether path is a link to file. A save goes through a link, so file then has the new contents.
func leadsTo(path, file string) bool {
	target, _ := os.Stat(path)
	info, _ := os.Lstat(file)
	return os.SameFile(target, info) // false if either is missing
}
