package hdf5file

import (
	"errors"

	"github.com/tensorio/tensorio/codec"
)

func damaged(format string, args ...any) error {
	return codec.Errorf(codec.ErrDamaged, format, args...)
}

func truncated(format string, args ...any) error {
	return codec.Errorf(codec.ErrTruncated, "truncated: "+format, args...)
}

func unsupported(format string, args ...any) error {
	return codec.Errorf(errors.ErrUnsupported, format, args...)
}

// asDamaged blames the file for a shape or a dtype that no tensor can have.
func asDamaged(err error) error {
	if errors.Is(err, codec.ErrShape) || errors.Is(err, codec.ErrType) {
		return damaged("%v", err)
	}
	return err
}

// ErrorPath returns path + rest, to name an object in errors. A very long one is
// cut, since the full paths of nested groups take memory in the square of their depth.
func ErrorPath(path, rest string) string {
	const most = 1 << 10 // far more than an error prints
	switch {
	case len(path) > most:
		return path
	case len(path)+len(rest) > most:
		return path + rest[:most-len(path)] + "..."
	}
	return path + rest
}
