// Package tensorio loads the files that Python's ML tools write into your own
// Go structs, and saves files that they open. It is pure Go, and no code from a
// file ever runs.
//
// This package is only the map. Start with one of these:
//
//   - [github.com/tensorio/tensorio/record] fills a struct from a model's folder or a file of any format, and saves one.
//   - [github.com/tensorio/tensorio/registry] loads, opens and saves a file of any format as a tree of values.
//   - [github.com/tensorio/tensorio/tensortest] checks Go's results against arrays that Python saved.
//
// They share the types of three packages:
//
//   - [github.com/tensorio/tensorio/tensor] has dtypes and tensors, which are read when you ask.
//   - [github.com/tensorio/tensorio/nested] has the tree: dicts, lists and inert Python objects.
//   - [github.com/tensorio/tensorio/codec] has the options, limits and errors, and the interfaces for a format of your own.
//
// Each format has a package with the same verbs as registry, for a program that
// needs only that one: pth, safetensors, gguf, npy, npz, pickle, matfile, hdf5, zarr, netcdf, onnx, vectors and textfile.
// Package httpfs lets any of them read from a URL.
// The command, cmd/tensorio, lists, shows, converts, compares and verifies files.
//
// Data flows one way: a file, registry, a codec, the tree, record, your struct.
// The manual is in the repository's docs folder.
package tensorio
