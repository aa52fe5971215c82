package npyfile

import (
	"io"

	"github.com/tensorio/tensorio/internal/fault"
	"github.com/tensorio/tensorio/internal/sink"
	"github.com/tensorio/tensorio/internal/source"
)

var errNoPickle = fault.Unsupported("arrays of Python objects need the pickle machine")

func loadPickle(*source.Source, io.Reader) (any, error) { return nil, errNoPickle }

func dumpObjectArray(*sink.Sink, io.Writer, any) error { return errNoPickle }

func objectShape(any) []int { return nil }
