package codec

import "github.com/tensorio/tensorio/internal/core/options"

// AllValues is for a file in which values follow each other, as repeated calls
// of pickle.dump, joblib.dump or np.save leave them. A load gives a list of them
// all, also if there is only one. A save to such a format takes a list or a
// tuple, and writes each item in turn.
func AllValues() Option {
	return required(options.AllValues, true, func(o *settings) *bool { return &o.AllValues })
}

// HasMore reports whether further values follow the one that was read; see [AllValues].
func (f *File) HasMore() bool { return f.inner().HasMore() }

// Format returns the name of the codec that decoded the file.
func (f *File) Format() string { return f.inner().Format() }
