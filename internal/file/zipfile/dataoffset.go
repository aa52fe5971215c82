package zipfile

import (
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/engine/storage"
)

// DataOffset returns where e's bytes start in the file, for a member that is
// read at random. It reports false if they are not stored as they are.
func (a *Archive) DataOffset(e *Entry) (offset int64, stored bool, err error) {
	if _, err := a.Storage(e); err != nil || e.method != methodStore {
		return 0, false, err
	}
	offset, err = dataOffset(a.file, &storage.Member{Name: e.raw, Offset: e.offset})
	if err == nil && offset > e.end-e.stored {
		err = fault.Damaged("the member's data overlaps what follows it")
	}
	return offset, true, fault.AtKey(err, e.Name)
}
