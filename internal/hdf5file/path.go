package hdf5file

// maxErrorPath is far more than an error prints of a path.
const maxErrorPath = 1 << 10

// ErrorPath returns path + rest, to name an object in errors. A very long one is
// cut, since the full paths of nested groups take memory in the square of their depth.
func ErrorPath(path, rest string) string {
	switch {
	case len(path) > maxErrorPath:
		return path
	case len(path)+len(rest) > maxErrorPath:
		return path + rest[:maxErrorPath-len(path)] + "..."
	}
	return path + rest
}
