package matfile

import (
	"sync"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/tree/stored"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
)

// mark has a save write the opaque value o for meant, unless the caller changes that.
func (r *resolver) mark(meant any, o *nested.Object) *stored.Replaced {
	mark := &stored.Replaced{Format: Codec{}.Name(), Refusal: errVersion73, NeedsName: true}
	if again := r.again; blockOf(o) != nil {
		mark.Value, mark.Refusal = o, nil
		mark.Meant = func() (any, error) { return again.resolve(o) }
	}
	return stored.Mark(meant, mark)
}

var errVersion73 = fault.Type("this object comes from a file of version 7.3, and cannot be written as version 5; " +
	"leave it out, save it in another format, or save a copy of its contents")

// secondReading decodes a file's objects again when a save asks, since the caller may have edited the first results in place.
type secondReading struct {
	scope *scope.Scope // of the load

	mu       sync.Mutex
	resolver *resolver
}

func (s *secondReading) resolve(o *nested.Object) (any, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.resolver == nil {
		block := blockOf(o)
		d := &decoder{size: block.Len(), scope: s.scope.Detached()}
		s.resolver = newResolver(d, func() (*subsystem, error) { return d.subsystemIn(block) })
	}
	meant, _ := s.resolver.resolve(o)
	return meant, s.resolver.Err()
}

// blockOf returns the subsystem data that an opaque value of version 5 refers to, or nil.
func blockOf(v any) *tensor.Tensor {
	if o, ok := v.(*nested.Object); ok && len(o.Args) == opaqueArgs {
		block, _ := o.Args[opaqueSubsystem].(*tensor.Tensor)
		return block
	}
	return nil
}
