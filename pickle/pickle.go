// Package pickle reads and writes Python's pickles, with no Python and without
// running any of their code.
//
// It reads protocols 0 to 5, from Python 2 and 3. Python's containers become
// those of package nested, and NumPy's arrays and PyTorch's tensors become
// tensors. An instance of any other class becomes an inert [nested.Object],
// which a save writes back as it came; see [Class] for another way.
//
// A save writes tensors as arrays that NumPy 1 and 2 both load.
package pickle

import (
	"bufio"
	"errors"
	"io"
	"iter"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/core/options"
	"github.com/tensorio/tensorio/internal/python"
	"github.com/tensorio/tensorio/internal/python/pickle/unpickle"
	"github.com/tensorio/tensorio/nested"
)

// Load reads the first pickle of the file at path.
func Load(path string, opts ...codec.Option) (any, error) { return codec.Load(Codec{}, path, opts...) }

// LoadBytes is [Load] for a file's contents.
func LoadBytes(data []byte, opts ...codec.Option) (any, error) {
	return codec.LoadBytes(Codec{}, data, opts...)
}

// Read reads the next pickle of a stream, and no byte past its end. That takes
// many small reads, so give it a bufio.Reader. After the last pickle the error
// matches io.EOF.
func Read(r io.Reader, opts ...codec.Option) (any, error) { return codec.Read(Codec{}, r, opts...) }

// All yields each pickle of a stream, until its end or the first error.
func All(r io.Reader, opts ...codec.Option) iter.Seq2[any, error] {
	buffered := bufio.NewReader(r)
	return func(yield func(any, error) bool) {
		for {
			v, err := Read(buffered, opts...)
			if errors.Is(err, io.EOF) || !yield(v, err) || err != nil {
				return
			}
		}
	}
}

// Open reads the first pickle of the file at path, but leaves the data of large arrays for later.
func Open(path string, opts ...codec.Option) (*codec.File, error) {
	return codec.Open(Codec{}, path, opts...)
}

// OpenReaderAt is [Open] for the size bytes of r.
func OpenReaderAt(r io.ReaderAt, size int64, opts ...codec.Option) (*codec.File, error) {
	return codec.OpenReaderAt(Codec{}, r, size, opts...)
}

// Save writes v to path; see [codec.Save].
func Save(path string, v any, opts ...codec.Option) error {
	return codec.Save(Codec{}, path, v, opts...)
}

// Write is [Save] to a stream, in which pickles may follow each other.
func Write(w io.Writer, v any, opts ...codec.Option) error {
	return codec.Write(Codec{}, w, v, opts...)
}

// Protocol has a save use a protocol from 2 to 5. The default is 4.
func Protocol(n int) codec.Option {
	rule := options.Rule{Name: "pickle.Protocol", Where: "saves to a plain pickle; a PyTorch file always has protocol 2", For: options.Save, Exempt: options.Load}
	return options.SetRequired(rule, func(p *python.Protocol) { *p = python.Protocol{Number: n, Chosen: true} })
}

// Class makes class stand for Python's module.name in every format that holds a
// pickle. It implements Callable or PyNewable of the package
// github.com/nlpodyssey/gopickle/types, and what it returns may implement
// PyStateSettable and that package's other interfaces. They get their arguments
// as gopickle's types, except that tensors stay tensors and that an object with
// a state stays a [nested.Object]. What it returns is a leaf of the tree.
func Class(module, name string, class any) codec.Option {
	return unpickle.Plug(nested.Global{Module: module, Name: name}, class)
}
