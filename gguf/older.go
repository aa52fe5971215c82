package gguf

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/tensorio/tensorio/codec"
)

// replaceOlder has a save remove the other forms of the model at its path: the
// single file, and parts of any count. parts has the names of the new ones, if any.
func replaceOlder(dst *codec.Sink, parts []string) error {
	folder, name := filepath.Split(dst.Name())
	single, isPart := wholeName(name)
	if isPart && parts == nil {
		switch part, ok := partAt(folder, name); {
		case !ok:
			return nil // an ordinary file with such a name
		case part > 0:
			return codec.Errorf(fs.ErrExist, "this is a later part of a split file, which would then not open; save to its first part, or under another name")
		}
	}
	return dst.Replaces(func() (old []string, err error) {
		entries, _ := os.ReadDir(folder + ".") // without a listing no file is known, and so none is removed
		for _, e := range entries {
			whole, numbered := wholeName(e.Name())
			if whole != single || e.IsDir() || parts == nil && e.Name() == name {
				continue
			}
			own := e.Name() == name || slices.Contains(parts, e.Name())
			if !own && numbered {
				_, own = partAt(folder, e.Name())
			}
			if !own {
				return nil, codec.Errorf(fs.ErrExist, "%q is no part of the file that this save replaces, and would stop the folder from opening; "+
					"remove it, or save under another name", e.Name())
			}
			old = append(old, e.Name())
		}
		return old, nil
	})
}

// wholeName returns a name without the numbers of a part, and whether it had them.
func wholeName(name string) (whole string, isPart bool) {
	if match := partPattern().FindStringSubmatch(name); match != nil {
		return match[1] + match[2], true
	}
	return name, false
}

// partAt returns which part the named file is, if its header says what its name does.
func partAt(folder, name string) (part int64, ok bool) {
	if info, err := os.Stat(folder + name); err != nil || !info.Mode().IsRegular() {
		return 0, false
	}
	loaded, _ := codec.Load(headerOnly{}, folder+name) // a damaged file does not count as a part
	h, ok := loaded.(*header)
	if !ok {
		return 0, false
	}
	part, parts := placeOf(h.metadata)
	nameOf, _ := partNamer(name, parts)
	return part, nameOf(part) == name
}

// headerOnly is the decoder that reads one file's header, and no other part.
type headerOnly struct{ Codec }

func (headerOnly) Decode(src *codec.Source) (any, error) { return readHeader(src) }
