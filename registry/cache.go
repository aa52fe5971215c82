package registry

import (
	"io"
	"slices"
	"strings"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/file/checkpoint"
	"github.com/tensorio/tensorio/internal/file/source"
)

// enterSnapshot goes from an entry of Hugging Face's cache to its snapshot. Any other folder stays as it is.
func (f *folder) enterSnapshot() error {
	if entered, err := f.enter(namedSnapshot); entered || err != nil {
		return err
	}
	_, err := f.enter(onlySnapshot)
	return err
}

// enter goes to the subfolder that find returns, unless that is nil.
func (f *folder) enter(find func(*folder) (*source.Source, error)) (entered bool, err error) {
	dir, err := find(f)
	if dir == nil || err != nil {
		return false, err
	}
	f.dir, f.objects, f.rare, f.noModel = dir, nil, nil, false
	return true, nil
}

func namedSnapshot(f *folder) (*source.Source, error) {
	ref, err := f.findRare(checkpoint.CacheRef)
	if ref == nil {
		return nil, err
	}
	const maxCommit = 256
	commit, err := io.ReadAll(io.LimitReader(ref.Reader(), maxCommit))
	if err != nil {
		return nil, fault.InFile(err, ref.Name())
	}
	snapshot, err := f.dir.Subfolder("snapshots/" + strings.TrimSpace(string(commit)))
	return snapshot, fault.InFile(err, ref.Name())
}

// onlySnapshot is for a download by commit, which writes no refs.
func onlySnapshot(f *folder) (*source.Source, error) {
	snapshots, err := f.dir.Subfolder("snapshots")
	if err != nil {
		return nil, err
	}
	commits, _ := snapshots.List() // most folders have none
	commits = slices.DeleteFunc(commits, func(name string) bool { return !strings.HasSuffix(name, "/") })
	if len(commits) == 0 {
		return nil, nil
	}
	if names, _ := f.dir.List(); slices.ContainsFunc(names, isOutsideCache) { // a training run may keep snapshots too
		return nil, nil
	}
	if len(commits) > 1 {
		f.noModel = true
		return nil, fault.New(fault.ErrAmbiguous, "the cache entry has no refs/main, and several snapshots: %s; choose one with %w, as %s",
			checkpoint.QuoteSome(commits), fault.Cure("codec.Member"), fault.Quote("snapshots/"+commits[0]))
	}
	return snapshots.Subfolder(strings.TrimSuffix(commits[0], "/"))
}

func isOutsideCache(name string) bool {
	return !strings.HasPrefix(name, ".") && !slices.Contains([]string{"blobs/", "refs/", "snapshots/", "trees/"}, name)
}
