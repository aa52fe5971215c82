package registry

import (
	"io"
	"slices"
	"strings"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/file/checkpoint"
	"github.com/tensorio/tensorio/internal/file/source"
)

// snapshotOf returns the snapshot that an entry of Hugging Face's cache stands for. Any other folder stands for itself.
func snapshotOf(f *folder) (*source.Source, error) {
	ref, err := f.findRare("refs/main")
	if err != nil {
		return nil, err
	}
	if ref == nil {
		return onlySnapshot(f.dir)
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
func onlySnapshot(dir *source.Source) (*source.Source, error) {
	snapshots, err := dir.Subfolder("snapshots")
	if err != nil {
		return nil, err
	}
	commits, _ := snapshots.List() // most folders have none
	commits = slices.DeleteFunc(commits, func(name string) bool { return !strings.HasSuffix(name, "/") })
	if len(commits) == 0 {
		return dir, nil
	}
	if names, _ := dir.List(); slices.ContainsFunc(names, isOutsideCache) { // a training run may keep snapshots too
		return dir, nil
	}
	if len(commits) > 1 {
		return nil, fault.New(fault.ErrAmbiguous, "the cache entry has no refs/main, and several snapshots: %s; choose one with %w, as %s",
			checkpoint.QuoteSome(commits), fault.Cure("codec.Member"), fault.Quote("snapshots/"+commits[0]))
	}
	return snapshots.Subfolder(strings.TrimSuffix(commits[0], "/"))
}

func isOutsideCache(name string) bool {
	return !strings.HasPrefix(name, ".") && !slices.Contains([]string{"blobs/", "refs/", "snapshots/", "trees/"}, name)
}
