package source

import (
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/internal/tree/metadata"
)

// Another decodes a further input that the caller named, under sc. It closes with the load of s,
// and counts in its budget, but gives it neither a format nor metadata. Load does not read its tensors.
func (s *Source) Another(in Input, sc *scope.Scope, decode func(*Source) error) error {
	defer s.load.format.Store(s.load.format.Load())
	sc.CountIn(&s.scope.Budget)
	s.load.mu.Lock()
	s.load.innerScopes = append(s.load.innerScopes, sc)
	s.load.mu.Unlock()

	other := &Source{scope: sc, load: s.load, tracker: new(array.Tracker), metadata: new(metadata.Table)}
	other.tracker.Stop()
	err := in(other)
	if err == nil {
		err = decode(other)
	}
	if g := other.guard; g != nil { // the end of a load checks only its first file
		g.tail = g.readTail()
		other.file.CheckAfterReads(g.check)
	}
	return fault.InFile(err, other.name)
}
