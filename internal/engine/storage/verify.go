package storage

import (
	"slices"

	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/engine/parallel"
)

// A read of part of a member cannot verify its checksum, and must stay cheap.
// So it only notes the member in its scope. A load or a save verifies the noted members when it ends.

// VerifyRead verifies each member that has been noted in sc.
func VerifyRead(sc *scope.Scope) error { return Request{Scope: sc}.VerifyRead() }

// VerifyRead is the function VerifyRead, within the call's bound on requests in flight.
func (r Request) VerifyRead() error {
	sc := r.Scope
	members := notedIn(sc)
	if len(members) == 0 {
		return nil
	}
	return parallel.Do(sc.Parallelism(), len(members), func(i int) error {
		if err := members[i].verify(r); err != nil {
			return members[i].WrapErr(err)
		}
		sc.Unverified.Delete(members[i])
		return nil
	})
}

// notedIn returns the unverified members of sc, in file order.
func notedIn(sc *scope.Scope) (members []*stretch) {
	if sc.Unverified == nil {
		return nil
	}
	for member := range sc.Unverified.Range {
		members = append(members, member.(*stretch))
	}
	slices.SortFunc(members, func(a, b *stretch) int { return a.Extent(0, 0).Compare(b.Extent(0, 0)) })
	return members
}

// NoteRead notes s for VerifyRead. It is for callers that take values from s without a pass. s may be nil.
func (s *Storage) NoteRead(sc *scope.Scope) {
	if s == nil {
		return
	}
	if member, ok := s.backing.(*stretch); ok {
		member.noteRead(sc)
	}
}

// NoteRead is [Storage.NoteRead] for a backing that reads f itself.
func (f *File) NoteRead(sc *scope.Scope) { f.within.noteRead(sc) }

// noteRead does nothing if s is nil.
func (s *stretch) noteRead(sc *scope.Scope) {
	if member := s.checksummed(); member != nil && !member.verified.Load() && sc.Unverified != nil {
		sc.Unverified.LoadOrStore(member, nil)
	}
}

// checksummed returns the innermost member whose checksum covers s, or nil.
func (s *stretch) checksummed() *stretch {
	if s == nil || s.member.hasChecksum() {
		return s
	}
	return s.file.within
}

// verify compares the checksum, unless some read has done so.
func (s *stretch) verify(r Request) error {
	if s.verified.Load() {
		return nil
	}
	r.Whole = true
	pass, err := s.Open(r)
	if err != nil {
		return err
	}
	defer pass.Release()
	if s.asFile != nil {
		s.asFile.moveSumTo(&pass.(*rawPass).sum)
	}
	return pass.Finish()
}
