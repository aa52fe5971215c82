// Package distcp reads the folders of torch.distributed.checkpoint.
//
// A pickle named .metadata lists each tensor's chunks, and where in the
// .distcp files they lie. Each chunk, and each other value, is a whole file of torch.save,
// or else the chunks of one .distcp file are together in safetensors. [Ranks] reads the kind with no .metadata.
package distcp

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/pickle"
)

// Codec is the format.
type Codec struct{}

const extension = ".distcp"

// Name returns "distcp".
func (Codec) Name() string { return "distcp" }

// Extensions returns that of the data files, so that one alone gets its error.
func (Codec) Extensions() []string { return []string{extension} }

// Traits implements [codec.TraitsProvider].
func (Codec) Traits() codec.Traits { return codec.Traits{ReadsFolders: true} }

// Recognize reports whether src is a folder with the metadata, or one of its data files.
func (Codec) Recognize(src *codec.Source) bool {
	if !src.IsFolder() {
		return strings.EqualFold(filepath.Ext(src.Name()), extension)
	}
	for _, name := range []string{".metadata", rankMetadata(0)} {
		if file, err := src.Sibling(name); err == nil && (pickle.Codec{}).Recognize(file) {
			return true
		}
	}
	return false
}

// rankMetadata names the file in which a rank that saved by itself lists its own chunks.
func rankMetadata(rank int) string { return fmt.Sprintf("__%d.metadata", rank) }

// Decode implements [codec.Decoder].
func (Codec) Decode(src *codec.Source) (any, error) {
	if !src.IsFolder() {
		return nil, codec.Errorf(errors.ErrUnsupported, "this is one part of a distributed checkpoint; open its folder, %q, which must also have the file .metadata",
			filepath.Base(filepath.Dir(src.Name())))
	}
	c := newCheckpoint(src)
	err := c.readMetadata(".metadata")
	if errors.Is(err, fs.ErrNotExist) {
		err = c.readRanks()
	}
	if err != nil {
		return nil, err
	}
	root := new(nested.Dict)
	made := map[*nested.Dict]bool{}
	for _, it := range c.items {
		v, err := c.value(it)
		if err == nil {
			err = place(root, it.path, v, made)
		}
		if err != nil {
			return nil, codec.AtKey(err, it.name)
		}
	}
	return root, nil
}

func (c *checkpoint) readRanks() error {
	for rank := 0; ; rank++ {
		err := c.readMetadata(rankMetadata(rank))
		if rank > 0 && errors.Is(err, fs.ErrNotExist) {
			return c.checkAbsent(rank)
		}
		if err != nil {
			return err
		}
	}
}

// checkAbsent fails if there are files of a rank whose metadata is missing. No file says how many ranks there were.
func (c *checkpoint) checkAbsent(rank int) error {
	for _, name := range []string{fmt.Sprintf("__%d_0%s", rank, extension), rankMetadata(rank + 1)} {
		if _, err := c.dir.Sibling(name); err == nil {
			return codec.Errorf(codec.ErrDamaged, "there is %q, but %q is missing", name, rankMetadata(rank))
		}
	}
	return nil
}

// place puts v where it was in the saved state. It enters only the dicts that it has made.
func place(d *nested.Dict, path []any, v any, made map[*nested.Dict]bool) error {
	for i, key := range path {
		child, taken := d.Get(key)
		if !taken && i == len(path)-1 {
			d.Set(key, v)
			return nil
		}
		inner, _ := child.(*nested.Dict)
		if !taken {
			inner = new(nested.Dict)
			made[inner] = true
			d.Set(key, inner)
		}
		if !made[inner] {
			break
		}
		d = inner
	}
	return codec.Errorf(codec.ErrDamaged, "two values are saved under the same key")
}
