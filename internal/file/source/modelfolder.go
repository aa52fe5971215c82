package source

// NoteModelFolder says that the folder s holds the load's model.
func (s *Source) NoteModelFolder() { s.load.modelFolder.Store(s) }

// ModelFolder returns the folder that holds the model, or nil if one file was opened.
func (f *File) ModelFolder() *Source { return f.source.load.modelFolder.Load() }

// CheckInPlace returns ErrChanged if s is a file of this machine that has been replaced since it was opened.
func (s *Source) CheckInPlace() error {
	if s.version == nil || !s.OnSystem() {
		return nil
	}
	return s.version.check(s.load, s.scope)
}
