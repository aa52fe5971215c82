package sink

import (
	"context"
	"os"
	"path/filepath"
	"testing"

	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/file/atomicfile"
	"github.com/tensorio/tensorio/internal/test/check"
)

func TestAContextThatEndsDuringTheSyncLeavesTheOldFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "model")
	check.OK(t, os.WriteFile(path, []byte("old"), 0o600))
	ctx, cancel := context.WithCancel(t.Context())
	sync := atomicfile.Sync
	t.Cleanup(func() { atomicfile.Sync = sync })
	atomicfile.Sync = func(*os.File) error {
		cancel()
		return nil
	}
	sc := scope.Default.Fresh()
	sc.Context = ctx
	out := check.Must(Create(path, sc))
	check.Must(out.WriteString("new"))
	check.Fails(t, out.Commit(), context.Canceled)
	check.Equal(t, string(check.Must(os.ReadFile(path))), "old")
	check.Equal(t, len(check.Must(os.ReadDir(filepath.Dir(path)))), 1)
}
