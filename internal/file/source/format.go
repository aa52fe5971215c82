package source

// NoteMore says that further values follow the one that was decoded.
func (s *Source) NoteMore() {
	s.load.mu.Lock()
	defer s.load.mu.Unlock()
	s.load.more = true
}

// HasMore reports whether NoteMore was called.
func (f *File) HasMore() bool {
	l := f.source.load
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.more
}

// NoteFormat names the codec that is about to decode s. A load's format is the
// first one noted, so a codec's siblings do not change it. Call undo if it fails.
func (s *Source) NoteFormat(name string) (undo func()) {
	s.NoteRead()
	l := s.load
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.format != "" {
		return func() {}
	}
	l.format = name
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.format = ""
	}
}

// Format returns what NoteFormat was told.
func (f *File) Format() string {
	l := f.source.load
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.format
}

// SharesStream reports whether the input is a stream whose rest the caller may
// read, so that a decoder must take no byte past its value.
func (s *Source) SharesStream() bool {
	return s.Streaming() && !s.inner && !s.scope.AllValues && (s.Eager() || s.at == nil)
}
