package atomicfile

import (
	"io/fs"
	"os"
)

// Mode decides the permissions of new contents.
type Mode struct {
	// Inherited is for a file that overwrites none, but takes the place of others. It is 0 for a new file.
	Inherited fs.FileMode
	// Limit is what the files that the contents come from allow.
	Limit fs.FileMode
}

// allowed returns the permissions that a file may have under m. A file that
// replaces others keeps their mode, except for users who may not read its sources.
func (m Mode) allowed(replaces bool) fs.FileMode {
	allowed := m.Limit | 0o700
	for _, class := range []fs.FileMode{0o070, 0o007} {
		if replaces && m.Limit&class&0o444 != 0 {
			allowed |= class
		}
	}
	return allowed
}

// Restrict takes away the permissions that m does not allow.
func (f *File) Restrict(m Mode) error {
	if f.target == "" {
		return nil
	}
	info, err := f.Stat()
	if err != nil {
		return err
	}
	return setMode(f.File, info.Mode().Perm()&m.allowed(f.replaces))
}

// setMode asks for nothing where the mode is right, since some file systems refuse any chmod.
func setMode(f *os.File, mode fs.FileMode) error {
	info, err := f.Stat()
	if err != nil || info.Mode().Perm() == mode {
		return err
	}
	return f.Chmod(mode)
}
