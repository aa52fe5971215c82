package array

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync/atomic"
	"weak"

	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/engine/storage"
)

// maxUnspilled is how many bytes of results a Spiller leaves in memory.
const maxUnspilled = 16 << 20

// Spiller moves the results of a caller's function from memory to a temporary
// file, so that a save does not hold them all. The function may be called only
// once, so they cannot be computed again. The file lives as long as the arrays do.
type Spiller struct {
	kept   int64
	file   *os.File
	size   int64
	failed bool
	moved  map[weak.Pointer[storage.Storage]]*storage.Storage // so that tied results stay tied
}

// Keep moves a, a result made from the inputs, to the file and returns the copy.
// It returns a itself if s is nil, if a is lazy or a view of an input, if a fits
// in maxUnspilled, or if the file cannot be written.
func (s *Spiller) Keep(a *Array, inputs []*Array) *Array {
	if s == nil || a.store == nil || !a.store.IsMemory() || slices.Contains(Sources(inputs...), a.store) {
		return a
	}
	key := weak.Make(a.store)
	if _, seen := s.moved[key]; !seen {
		if s.moved == nil {
			s.moved = map[weak.Pointer[storage.Storage]]*storage.Storage{}
		}
		s.moved[key] = s.move(a.store)
	}
	if s.moved[key] == nil {
		return a
	}
	return a.Over(s.moved[key])
}

// move returns a copy of memory in the file, or nil.
func (s *Spiller) move(memory *storage.Storage) *storage.Storage {
	size := memory.Size()
	if s.failed || s.kept+size <= maxUnspilled {
		s.kept += size
		return nil
	}
	if err := s.write(memory.Memory()); err != nil {
		s.failed = true
		return nil
	}
	s.size += size
	stretch, _ := storage.NewFile("", s.file, s.size, memory.Scope()).Stretch(s.size-size, size) // it was just written
	b := new(spilled)
	b.current.Store(stretch)
	return storage.New(b, size, memory.Scope())
}

func (s *Spiller) write(b []byte) (err error) {
	if s.file == nil {
		flags := os.O_RDWR | os.O_CREATE | os.O_EXCL
		if runtime.GOOS == "windows" { // where an open file cannot be removed
			const deleteOnClose = 0x04000000
			flags |= deleteOnClose
		}
		name := filepath.Join(os.TempDir(), "tensorio-"+rand.Text()+".tmp")
		if s.file, err = os.OpenFile(name, flags, 0o600); err != nil {
			return err
		}
		_ = os.Remove(name) // unlinked now, so nothing is left after a kill; the garbage collector closes it
	}
	_, err = s.file.Write(b)
	return err
}

// spilled is the backing of a result in the temporary file or, after Unspilled, in memory.
type spilled struct {
	current atomic.Pointer[storage.Storage]
}

func (s *spilled) Traits() storage.Traits { return s.current.Load().Backing().Traits() }

func (s *spilled) Open(r storage.Request) (storage.Pass, error) {
	return s.current.Load().Backing().Open(r)
}

// Unspilled moves a spilled array back into memory permanently, so that tensor.View
// works on it. It returns any other array unchanged.
func (a *Array) Unspilled() (*Array, error) {
	if err := a.Err(); err != nil {
		return nil, err
	}
	b, ok := a.store.Backing().(*spilled)
	if !ok {
		return a, nil
	}
	if stretch := b.current.Load(); !stretch.IsMemory() {
		all, err := BytesOf(stretch)
		if err != nil {
			return nil, err
		}
		data, err := all.Bytes(dtype.Native)
		if err != nil {
			return nil, err
		}
		b.current.CompareAndSwap(stretch, storage.InMemory(data, stretch.Scope()))
	}
	return a.Over(b.current.Load()), nil
}
