package stored

import (
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/tree/metadata"
	"github.com/tensorio/tensorio/internal/tree/walk"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
)

// Restorer chooses, for one save, between each [Replaced] value and what was stored for it.
type Restorer struct {
	Format string
	Scope  *scope.Scope

	listed    map[*Replaced]bool    // those of the containers so far, and their parts
	byAddress map[walk.ID]*Replaced // those of them that no value carries
	unchanged map[use]bool
	compared  comparison
}

// use is a value that a Replaced describes. Many links may lead to one.
type use struct {
	of    *Replaced
	value walk.ID
}

// Root is Restore for the root of the save.
func (s *Restorer) Root(v any) (any, *Replaced, error) {
	if r := s.own(v); r != nil && r.NeedsName {
		s.list(r)
		return v, r, nil
	}
	return s.Restore(v, nil)
}

// Restore returns what to write for v, and what describes its members. place describes what was loaded where v is, and may be nil.
func (s *Restorer) Restore(v any, place *Replaced) (any, *Replaced, error) {
	r := s.own(v)
	switch {
	case r == nil && place == nil:
		return v, nil, nil
	case r == nil:
		r = place
	case r.Refusal != nil && !s.Scope.TensorsOnly:
		return nil, nil, r.Refusal
	}
	s.list(r)
	same, err := s.isUnchanged(v, r)
	if same {
		return r.Value, nil, nil
	}
	if r.Loss != "" {
		s.Scope.Origin.PassOver(r.Loss)
	}
	return v, r, err
}

// own returns what describes v itself, or nil.
func (s *Restorer) own(v any) *Replaced {
	if r, ok := Carried(v).(*Replaced); ok && r.Format == s.Format {
		return r
	}
	if len(s.byAddress) == 0 {
		return nil
	}
	return s.byAddress[addressOf(v)]
}

// addressOf returns the zero ID for a value whose address others may share.
func addressOf(v any) walk.ID {
	switch v.(type) {
	case string, *nested.List, *tensor.Tensor:
		if v != "" {
			return walk.IDOf(v)
		}
	}
	return walk.ID{}
}

// list remembers r and all its parts, since their values may have moved.
func (s *Restorer) list(r *Replaced) {
	if s.listed == nil {
		s.listed = map[*Replaced]bool{}
		s.byAddress = map[walk.ID]*Replaced{}
		s.unchanged = map[use]bool{}
		s.compared = comparison{scope: s.Scope, equal: map[valuePair]bool{}}
	}
	r.each(s.listed, func(part *Replaced) {
		if address := addressOf(walk.IfRead(part.given)); address != (walk.ID{}) {
			s.byAddress[address] = part
		}
	})
}

func (s *Restorer) isUnchanged(v any, r *Replaced) (bool, error) {
	if r.Value == nil || s.Scope.TensorsOnly { // what was stored may have more than the tensors
		return false, nil
	}
	key := use{r, walk.IDOf(v)}
	if known, ok := s.unchanged[key]; ok && key.value != (walk.ID{}) {
		return known, nil
	}
	meant, err := r.Meant()
	if err != nil {
		return false, err
	}
	s.unchanged[key] = s.compared.isUnchanged(meant, r.Value, v)
	return s.unchanged[key], s.compared.Err()
}

// Finish is called with the root of the copy that the save will write, and the value that it was made from.
func (s *Restorer) Finish(root, from any) {
	if r := s.own(from); r != nil && r.Value != nil {
		metadata.Of(from).Attach(root)
	}
}
