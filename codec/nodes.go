package codec

import (
	"strings"

	"github.com/tensorio/tensorio/internal/convention/datafile"
	"github.com/tensorio/tensorio/nested"
)

// Node is a group or an array in a format that gives each its own attributes, as HDF5 and Zarr do. Its fields are:
//
//	Path       string         // for errors
//	Attributes *nested.Dict   // by name; may be nil
//	Exact      map[string]any // those that Attributes has changed: a float32, or a string that goes on after a NUL
//	Children   *nested.Dict   // of a group, a *Node for each name; nil for an array
//	Partial    bool           // some children are left out; see [Only] and the method StandsAlone
//	Value      any            // of an array: a tensor, or another value of the tree
//	Shape      []int          // of an array
//	BitFields  bool           // its integers are bit fields, as PyTables stores bools
//
// Several links may lead to one node, also in a cycle.
type Node = datafile.Node

// TreeOf returns the tree of a format's root node, and makes the attributes the file's
// metadata, with paths such as group.array.attribute. Unless the load has [Stored], it
// decodes what NetCDF, pandas and AnnData mean by their attributes. It may change the nodes.
func (s *Source) TreeOf(format string, root *Node) (any, error) {
	return datafile.Tree(s.inner(), format, root)
}

// NodeForSave returns a value and its attributes as such a format must write them. Its encoder
// calls it for the root and for each member, since a save gives it what [Source.TreeOf] decoded in
// the stored form, which needs the stored attributes.
//
// A list of strings in which some are NaN or nil becomes AnnData's group of values and mask. The
// attributes of AnnData's frames come to name the columns that they have. All else stays as it is.
func NodeForSave(v any, attributes *nested.Dict) (any, *nested.Dict) {
	return datafile.ForSave(v, attributes)
}

// CutChild divides the key of an attribute, such as fc.weight.units, after the longest name that children has.
// [Source.TreeOf] and [WithMetadata] may give a child's attributes such keys in the metadata of its group.
func CutChild[T any](key string, children map[string]T) (child T, attribute string, found bool) {
	const longestName = 4 << 10 // since each dot costs a lookup
	start := key[:min(max(len(key)-1, 0), longestName)]
	for dot := strings.LastIndexByte(start, '.'); dot > 0; dot = strings.LastIndexByte(key[:dot], '.') {
		if child, found = children[key[:dot]]; found {
			return child, key[dot+1:], true
		}
	}
	return child, key, false
}
