package codec

import "github.com/tensorio/tensorio/internal/core/origin"

// MadeFrom tells a save that its values come from f. The save is then refused
// if it would replace f and lose part of it, and its file is open to no more
// users than f is. Tensors from a load say so themselves; this is for other values.
func MadeFrom(f *File) Option {
	return func(o *settings) { o.Origin.AddLoad(f.inner().Source().Scope().Origin) }
}

// PassOver says that the input holds something that its tree does not, such as
// "its code". A save of the tree over that file is then refused.
func (s *Source) PassOver(what string) { s.inner().Scope().Origin.PassOver(what) }

// noteUnwritable notes what a save could not write back of a file that d has read.
func (s *Source) noteUnwritable(d Decoder, tree any) {
	if _, writes := d.(Encoder); !writes {
		s.PassOver("what only the format " + d.Name() + " holds, which cannot be written")
	} else if FormatMetadata(tree, d.Name()).Len()+s.inner().Metadata().Get(d.Name()).Len() > 0 {
		s.inner().Scope().Origin.SetFormat(d.Name())
	}
}

// Replaces is for a format whose checkpoint at one path can have several sets
// of files. find returns the names of the older ones in s's folder, or an error
// that refuses the save. It is called now, and again when the save ends, which
// removes those that it has not overwritten. Call Replaces before any write.
func (s *Sink) Replaces(find func() (names []string, err error)) error {
	return s.inner().Replaces(func(*origin.Origin) ([]string, error) { return find() })
}
