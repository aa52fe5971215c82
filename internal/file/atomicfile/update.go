package atomicfile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Move is how an update renames. Tests replace it, to fail a step or to look at the folder after it.
var Move = os.Rename

// Update replaces several files of a folder together, and leaves its other files alone. Abort must end it.
type Update struct {
	Path    string // a temporary folder in which to make the new files
	Target  string // with no links
	parents newFolders
}

// Change is what an update does. Names have slashes.
type Change struct {
	// Old is the files to remove, with those that are overwritten. Once the first is gone, the folder has no model.
	Old []string
	// New is the files to put in place. The folder has no model until the last is there.
	New []string
	// Stepwise says that every state is whole if New is renamed in order, and Old is removed afterwards.
	Stepwise bool
}

// StartUpdate makes the temporary folder: beside the target if files can move from there, and otherwise in it.
func StartUpdate(ctx context.Context, path string) (*Update, error) {
	target, err := realFolder(path)
	if err != nil {
		return nil, err
	}
	u := &Update{Path: temporaryBeside(target), Target: target}
	switch info, statErr := os.Stat(target); {
	case statErr != nil:
		err = cmp.Or(u.parents.make(folderOf(target)), os.Mkdir(u.Path, 0o777))
	case info.IsDir():
		err = u.startInside(ctx)
	default:
		err = fmt.Errorf("this is a file, and not a folder: %w", fs.ErrExist)
	}
	if err != nil {
		u.Abort()
		return nil, err
	}
	return u, nil
}

// realFolder returns the absolute path that the links of a folder lead to. The folder may be missing.
func realFolder(path string) (string, error) {
	path = trimSeparators(path)
	if working, err := os.Getwd(); err == nil && path != "" && filepath.VolumeName(path) == "" && !os.IsPathSeparator(path[0]) {
		path = working + string(filepath.Separator) + path // not cleaned, which would be wrong for ".." after a link
	}
	if resolved, err := filepath.EvalSymlinks(path + string(filepath.Separator)); err == nil {
		return resolved, nil
	}
	return FolderTarget(path)
}

func (u *Update) startInside(ctx context.Context) error {
	unlock, err := u.lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	inside := temporaryBeside(u.Target + string(filepath.Separator))
	if err := os.Mkdir(inside, 0o700); err != nil {
		return err
	}
	if os.Rename(inside, u.Path) != nil { // the target is a mount point, or its parent is read-only
		u.Path = inside
	}
	return nil
}

func (u *Update) lock(ctx context.Context) (unlock func(), err error) {
	return LockFolder(ctx, u.Target+string(filepath.Separator))
}

// LockFolder is Lock for the checkpoints of a folder, which ends in a separator or is empty.
func LockFolder(ctx context.Context, folder string) (unlock func(), err error) {
	return Lock(ctx, folder+"checkpoint")
}

// Commit puts the new files in place. If the target exists, it calls plan while other saves there wait.
func (u *Update) Commit(ctx context.Context, sync bool, plan func() (Change, error)) error {
	if _, err := os.Lstat(u.Target); err != nil && Move(u.Path, u.Target) == nil { // another save may come first
		if sync {
			u.parents.sync(u.Target)
		}
		u.parents = nil
		return nil
	}
	unlock, err := u.lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	change, err := plan()
	if err := cmp.Or(err, ctx.Err()); err != nil {
		return err
	}
	if change.Stepwise {
		return u.applyStepwise(change, sync)
	}
	// While a finished copy stands in its place, nobody sees the folder change.
	standIn, err := u.placeStandIn(change, sync)
	if err != nil { // as on Windows and NFS
		return u.apply(u.Target, change, sync)
	}
	return standIn.withdraw(u.apply(standIn.path, change, sync), sync)
}

func (u *Update) applyStepwise(change Change, sync bool) error {
	if err := u.apply(u.Target, Change{New: change.New}, sync); err != nil {
		return err
	}
	for _, name := range change.Old {
		if slices.Contains(change.New, name) {
			continue
		}
		if err := os.Remove(filepath.Join(u.Target, name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("the new model is saved, but a file of the older one stays: %w", err)
		}
	}
	return nil
}

// apply moves all the old files into a subfolder, and then the new ones in. An
// error undoes that, and a kill leaves the old files in the folder or that subfolder.
func (u *Update) apply(folder string, change Change, sync bool) error {
	backup := filepath.Join(folder, "replaced"+strings.TrimPrefix(filepath.Base(u.Path), ".tensorio"))
	m := mover{sync: sync}
	var err error
	if len(change.Old) > 0 {
		err = os.Mkdir(backup, 0o700)
	}
	last := len(change.New) - 1
	if err == nil {
		err = m.moveAll(change.Old, folder, backup)
	}
	if err == nil {
		err = m.moveAll(change.New[:last], u.Path, folder)
	}
	if err == nil {
		err = m.moveAll(change.New[last:], u.Path, folder)
	}
	if err != nil && !m.undo() {
		return fmt.Errorf("%w; the old files are in %s", err, backup)
	}
	if os.Rename(backup, temporaryBeside(u.Path+string(filepath.Separator))) != nil { // deleting large files is slow, so Abort does it
		_ = os.RemoveAll(backup)
	}
	return err
}

// mover renames files, and can undo that.
type mover struct {
	sync    bool
	done    [][2]string
	folders newFolders
}

// moveAll moves files between two folders, and syncs them before any later move.
func (m *mover) moveAll(names []string, from, to string) error {
	changed := map[string]bool{}
	for _, name := range names {
		source, target := filepath.Join(from, name), filepath.Join(to, name)
		var made newFolders
		err := made.make(folderOf(target))
		m.folders = append(m.folders, made...)
		if err == nil {
			err = Move(source, target)
		}
		if err != nil {
			return err
		}
		m.done = append(m.done, [2]string{source, target})
		for _, path := range append(made, source, target) {
			changed[folderOf(path)] = m.sync
		}
	}
	for folder, sync := range changed {
		if sync {
			syncFolder(folder)
		}
	}
	return nil
}

// undo stops at the first failure, so that the folder never has a mixture.
func (m *mover) undo() bool {
	for _, move := range slices.Backward(m.done) {
		if Move(move[1], move[0]) != nil {
			return false
		}
	}
	m.folders.remove()
	return true
}

// Abort removes the temporary folder, and after Commit the old files with it.
func (u *Update) Abort() {
	_ = os.RemoveAll(u.Path)
	u.parents.remove()
}
