package walk

import (
	"sync"
	"sync/atomic"

	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/tensor"
)

// Unread is a dict's value that is still in its file. The dict's methods read it
// and give the result, so only Tree.ChildrenUnread yields an Unread itself.
type Unread struct {
	HasTensors bool

	read func() (any, error)
	done atomic.Bool
}

// NewUnread returns the value that read makes. That is called at most once.
func NewUnread(hasTensors bool, read func() (any, error)) *Unread {
	u := &Unread{HasTensors: hasTensors}
	u.read = sync.OnceValues(func() (any, error) {
		v, err := read()
		u.done.Store(err == nil)
		if err != nil {
			v = (*tensor.Tensor)(array.Deferred(func(*scope.Scope) (*array.Array, error) { return nil, err }).Resolve())
		}
		return v, err
	})
	return u
}

// Read returns v, or its value if it is an Unread. With an error comes a tensor whose Err it is.
func Read(v any) (any, error) {
	if u, ok := v.(*Unread); ok {
		return u.read()
	}
	return v, nil
}

// IfRead is Read for what has been read already, with no error. It leaves any other Unread as it is.
func IfRead(v any) any {
	if u, ok := v.(*Unread); ok && u.done.Load() {
		v, _ = u.read()
	}
	return v
}
