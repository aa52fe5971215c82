package zarr

import (
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"
	"syscall"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/nested"
)

// store finds the documents of a store's nodes. A node's path has slashes, and the root's is ".".
type store struct {
	src     *codec.Source
	version int64
	root    *node

	// Consolidated metadata is a copy, which Python leaves stale when it changes
	// an array. So it is trusted only where each document would cost a request.
	trusted  bool
	copies   map[string]*nested.Dict // by the file's name
	children map[string][]string     // of each group, as the copies say
	noCopies error                   // why they could not be read
}

// node is a group or an array.
type node struct {
	document, attributes *nested.Dict
	isArray              bool
}

func openStore(src *codec.Source) (*store, error) {
	name, file, err := rootDocument(src)
	if err != nil {
		return nil, err
	}
	local := file.IsLocal() // before a read makes a buffer of a stream
	document, err := readDocument(file)
	if err != nil {
		return nil, err
	}
	s := &store{src: src, version: 2}
	if name == nodeFile {
		s.version = 3
	}
	if name != arrayFile {
		if err := s.readCopies(document); err != nil {
			return nil, err
		}
	}
	s.trusted = s.copies != nil && !local
	s.root, err = s.nodeOf(name, document)
	return s, err
}

// jsonObject is the format of a document. As a decoder, its errors name the file and tell a failed download.
type jsonObject struct{ Codec }

func (jsonObject) Traits() codec.Traits { return codec.Traits{} }

func (jsonObject) Decode(src *codec.Source) (any, error) {
	v, err := src.ReadJSON()
	if _, ok := v.(*nested.Dict); !ok && err == nil {
		return nil, damaged("expected a JSON object, found %s", nested.Describe(v))
	}
	return v, err
}

func readDocument(file *codec.Source) (*nested.Dict, error) {
	v, err := file.DecodeWith(jsonObject{})
	document, _ := v.(*nested.Dict)
	return document, err
}

// document returns nil if there is no such file.
func (s *store) document(name string) (*nested.Dict, error) {
	const usualSize = 64 << 10
	if s.trusted {
		return s.copies[name], nil
	}
	file, err := s.src.Peek(s.src.Context(), name, 0, min(usualSize, s.src.Limits().HeaderBytes, s.src.Limits().Memory/16))
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return readDocument(file)
}

// readCopies reads the consolidated metadata, if there is any.
func (s *store) readCopies(root *nested.Dict) error {
	consolidated, err := field[*nested.Dict](root, "consolidated_metadata", nil)
	if s.version == 2 {
		consolidated, err = s.document(consolidatedFile)
	}
	if errors.Is(err, fs.ErrPermission) { // as some servers say for a missing file; a listing may do instead
		s.noCopies = err
		return nil
	}
	if consolidated == nil {
		return err
	}
	entries, ok := get(consolidated, "metadata").(*nested.Dict)
	if !ok {
		return damaged("the consolidated metadata has no documents")
	}
	s.copies, s.children = map[string]*nested.Dict{}, map[string][]string{}
	known := map[string]bool{".": true}
	for key, v := range entries.All() {
		name := key.(string)
		if s.version == 3 {
			name += "/" + nodeFile
		}
		document, ok := v.(*nested.Dict)
		if !ok || !fs.ValidPath(name) {
			return damaged("the consolidated metadata has a bad entry, %.100q", key)
		}
		s.copies[name] = document
		if err := s.src.Budget().CheckDepth(strings.Count(name, "/")); err != nil {
			return err
		}
		for at := path.Dir(name); !known[at]; at = path.Dir(at) {
			known[at] = true
			s.children[path.Dir(at)] = append(s.children[path.Dir(at)], path.Base(at))
		}
	}
	return nil
}

// node returns nil if there is none at that path.
func (s *store) node(at string) (*node, error) {
	names := []string{at + "/" + nodeFile}
	if s.version == 2 {
		names = []string{at + "/" + arrayFile, at + "/" + groupFile}
	}
	var refusal error
	for _, name := range names {
		switch document, err := s.document(name); {
		case errors.Is(err, fs.ErrPermission):
			refusal = err
		case err != nil:
			return nil, err
		case document != nil:
			return s.nodeOf(name, document)
		case s.copies[name] != nil:
			return nil, damaged("the consolidated metadata lists %s, which is missing", name)
		}
	}
	return nil, refusal
}

// nodeOf returns the node that the named document describes.
func (s *store) nodeOf(name string, document *nested.Dict) (n *node, err error) {
	switch format, ok := get(document, "zarr_format").(int64); {
	case !ok:
		return nil, badField(document, "zarr_format")
	case format != s.version:
		return nil, unsupported("%s has the zarr_format %d, and not %d", name, format, s.version)
	}
	n = &node{document: document}
	if s.version == 2 {
		n.isArray = path.Base(name) == arrayFile
		n.attributes, err = s.document(path.Join(path.Dir(name), attributesFile))
		return n, err
	}
	kind := get(document, "node_type")
	if n.isArray = kind == "array"; !n.isArray && kind != "group" {
		return nil, badField(document, "node_type")
	}
	n.attributes, err = field[*nested.Dict](document, "attributes", nil)
	return n, err
}

// list returns the sorted names in a group that may be nodes, with a slash after those known to be folders.
func (s *store) list(group string) ([]string, error) {
	if s.trusted {
		return slices.Sorted(slices.Values(s.children[group])), nil
	}
	names, err := s.src.List(group)
	if errors.Is(err, errors.ErrUnsupported) || errors.Is(err, fs.ErrNotExist) { // as a bucket says of a prefix
		if s.copies != nil {
			s.trusted = true
			return s.list(group)
		}
		return nil, errors.Join(unsupported("the group cannot be listed here, and has no consolidated metadata; "+
			"run zarr.consolidate_metadata on it, or open one array by its path or with %w", codec.Cure("codec.Member")), s.noCopies)
	}
	slices.SortFunc(names, func(a, b string) int { return strings.Compare(strings.TrimSuffix(a, "/"), strings.TrimSuffix(b, "/")) })
	return slices.DeleteFunc(names, documentName().MatchString), err
}
