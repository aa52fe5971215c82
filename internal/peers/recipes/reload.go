package recipes

import (
	"sync"
	"sync/atomic"

	"github.com/tensorio/tensorio/record"
)

// Served is a model that can be replaced while requests use it.
type Served[M any] struct {
	reloading sync.Mutex
	current   atomic.Pointer[M]
}

// Model returns the newest model. A request calls it once, and keeps that version to its end.
func (s *Served[M]) Model() *M { return s.current.Load() }

// Reload replaces the model. After an error the old one still serves.
func (s *Served[M]) Reload(path string, opts ...record.Option) error {
	s.reloading.Lock() // so that a slow load does not replace a newer one
	defer s.reloading.Unlock()
	next := new(M) // never the one in use, whose slices a load would fill in place
	if err := record.Load(path, next, opts...); err != nil {
		return err
	}
	s.current.Store(next)
	return nil
}
